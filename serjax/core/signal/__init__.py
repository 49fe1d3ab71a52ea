"""From a waveform to frames."""

RATE = 16000
