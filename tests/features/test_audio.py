import shutil
import subprocess

import av
import numpy as np
import pytest
import soundfile

from serjax import InputError, prepare_signal, read_audio
from serjax.features import audio

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def tone(rate=16000, seconds=2.0):
    time = np.arange(int(rate * seconds)) / rate
    return 0.3 * np.sin(2 * np.pi * (220 + 40 * time) * time) * np.sin(np.pi * time / seconds)


def written(path, samples=None, rate=16000, **options):
    soundfile.write(path, tone(rate) if samples is None else samples, rate, **options)
    return str(path)


@pytest.mark.parametrize(
    ("name", "rate", "options", "error"),
    [
        ("a.wav", 8000, {"subtype": "PCM_U8"}, 0.02),
        ("a.wav", 96000, {"subtype": "PCM_24"}, 1e-3),
        ("a.wav", 44100, {"subtype": "PCM_32"}, 1e-3),
        ("a.wav", 22050, {"subtype": "DOUBLE"}, 1e-3),
        ("aiff.wav", 16000, {"format": "AIFF"}, 1e-4),
        ("é ü.flac", 48000, {}, 1e-3),
        ("a.mp3", 44100, {}, 0.02),
        ("a.ogg", 32000, {}, 0.03),
    ],
)
def test_every_form_gives_the_clean_signal(tmp_path, name, rate, options, error):
    path = written(tmp_path / name, rate=rate, **options)
    signal, stored = read_audio(path)
    assert (stored, signal.dtype) == (rate, np.float32)
    np.testing.assert_allclose(signal, tone(), atol=error)
    np.testing.assert_allclose(read_audio(path, 1.0, 1.5).signal[50:-50], signal[16050:23950], atol=2e-3)


@pytest.mark.parametrize("gains", [(0, 1), (1, 1), (0.001, 1), (1, -1), (0, 0, 1, 0, 0, 0)])
def test_silent_or_opposed_channels_do_not_weaken_the_speech(tmp_path, gains):
    path = written(tmp_path / "a.wav", np.outer(tone(), gains), subtype="FLOAT")
    np.testing.assert_allclose(read_audio(path).signal, tone(), atol=1e-6)


def test_floats_above_full_scale_are_turned_down_not_clipped(tmp_path):
    signal = read_audio(written(tmp_path / "a.wav", 9 * tone(), subtype="FLOAT")).signal
    assert abs(signal).max() < 1
    np.testing.assert_allclose(signal, tone() / abs(tone()).max(), atol=1e-4)


@pytest.mark.parametrize(("kind", "scale", "zero"), [(np.int16, 2**15, 0), (np.int32, 2**31, 0), (np.uint8, 128, 128)])
def test_integers_are_scaled_by_their_type(kind, scale, zero):
    np.testing.assert_allclose(
        prepare_signal(np.rint(tone() * scale + zero).astype(kind), 16000), tone(), atol=0.5 / scale + 1e-7
    )


def test_a_long_file_is_resampled_in_blocks_to_the_same_signal(tmp_path, monkeypatch):
    path = written(tmp_path / "a.wav", np.outer(tone(44100), (1, 1)), 44100)
    whole = read_audio(path).signal
    monkeypatch.setattr(audio, "_BLOCK_FRAMES", 10000)
    np.testing.assert_allclose(read_audio(path).signal, whole, atol=1e-6)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "aiff", "nist", "au", "rf64", "w64", "caf"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    written(path, np.random.default_rng(0).normal(0, 0.1, 80000))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="truncated"):
        read_audio(str(path))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="too short: 10 ms"):
        read_audio(written(tmp_path / "a.wav", np.zeros(160)))
    with pytest.raises(InputError, match="not finite"):
        read_audio(written(tmp_path / "a.wav", np.full(1600, np.nan), subtype="FLOAT"))
    with pytest.raises(InputError, match="past the end"):
        read_audio(written(tmp_path / "a.wav"), 1, 3)
    monkeypatch.setattr(audio, "LONGEST_SECONDS", 1)
    with pytest.raises(InputError, match="longer than the limit"):
        read_audio(str(tmp_path / "a.wav"))


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a:b.m4a", ""),
        ("a.avi", "-f lavfi -i color=size=16x16:duration=2 -c:a pcm_s16le"),
        ("no-index.mp3", "-q:a 4 -write_xing 0"),
        ("piped.wav", "-seekable 0"),
        ("piped.flac", "-seekable 0"),
    ],
)
def test_what_ffmpeg_writes_is_read_whole(tmp_path, name, options):
    loud_start = tone() + np.random.default_rng(0).normal(0, 0.05, 32000) * (np.arange(32000) < 2000)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", written(tmp_path / "in.wav", loud_start), *options.split(), tmp_path / name],
        check=True,
    )
    signal = read_audio(str(tmp_path / name)).signal
    assert 32000 <= len(signal) < 34500
    assert (signal**2).sum() == pytest.approx((loud_start**2).sum(), rel=0.05)
    assert len(read_audio(str(tmp_path / name), 0.5, 1.5).signal) == pytest.approx(16000, abs=20)


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.avi", "pcm_s16le"), ("a.mkv", "flac")])
def test_video_containers_need_no_installed_program_and_are_cut_where_asked(tmp_path, monkeypatch, name, codec):
    monkeypatch.setenv("PATH", str(tmp_path))
    path, signal = tmp_path / name, tone(seconds=8.0)
    with av.open(path, "w") as container:
        track = container.add_stream(codec, 16000, layout="mono")
        for at in range(0, len(signal), 1000):
            frame = av.AudioFrame.from_ndarray(signal[None, at : at + 1000].astype("f"), "flt", "mono")
            frame.rate, frame.pts = 16000, at
            container.mux(track.encode(frame))
        container.mux(track.encode())
    np.testing.assert_allclose(read_audio(str(path)).signal[: len(signal)], signal, atol=0.05)
    np.testing.assert_allclose(read_audio(str(path), 5, 6).signal, signal[80000:96000], atol=0.05)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        read_audio(str(path))


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32"])
def test_a_segment_of_a_file_that_cannot_be_searched(tmp_path, subtype):
    path = written(tmp_path / "a.wav", subtype=subtype)
    np.testing.assert_array_equal(read_audio(path, 1, 1.5).signal, soundfile.read(path, dtype="f4")[0][16000:24000])


@pytest.mark.parametrize(("riff", "data"), [(64044, 64000), (64036, 64004), (64036, 64044), (2**32 - 1,) * 2, (36, 0)])
def test_a_wav_with_slightly_wrong_or_unfinished_sizes_is_read_whole(tmp_path, riff, data):
    expected, content = read_audio(written(tmp_path / "a.wav")).signal, bytearray((tmp_path / "a.wav").read_bytes())
    content[4:8], content[40:44] = riff.to_bytes(4, "little"), data.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(content)
    np.testing.assert_array_equal(read_audio(str(tmp_path / "a.wav")).signal, expected)


def test_a_pointer_or_a_playlist_is_not_audio(tmp_path):
    written(tmp_path / "other.wav")
    for text, message in (
        ("version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("ffconcat version 1.0\nfile other.wav", "not audio"),
    ):
        (tmp_path / "a.wav").write_text(f"{text}\n")
        with pytest.raises(InputError, match=message):
            read_audio(str(tmp_path / "a.wav"))
