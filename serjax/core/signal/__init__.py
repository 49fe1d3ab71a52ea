"""From a waveform to frames."""
