"""Whether an audio file holds as many bytes as its header declares. Decoders read a shorter one without a word."""

import os
import re
from typing import BinaryIO, Literal

# Writers that cannot seek leave a size of about 2 or 4 GiB in the header, or of petabytes in a wider field.
_PLACEHOLDERS = (range(0x7F000000, 0x80100000), range(0xFF000000, 2**32 + 2**20))
# Some writers count the header, or a byte of padding, as audio.
_SLACK_BYTES = 128
_LONGEST_OGG_PAGE = 65307


def is_cut_short(stream: BinaryIO) -> bool:
    """For WAV, RF64, Wave64, AIFF, CAF, AU, SPHERE, Ogg, AVI and Matroska."""
    size, end = os.fstat(stream.fileno()).st_size, _declared_end(stream)
    return size + _SLACK_BYTES < end < 2**50 and not any(end in sizes for sizes in _PLACEHOLDERS)


def mp3_states_its_length(stream: BinaryIO) -> bool:
    """Whether the first frame, after any ID3 tag, is a Xing or Info header."""
    head = _read(stream, 0, 10)
    tag = 10 + sum(byte << shift for byte, shift in zip(head[6:], (21, 14, 7, 0))) if head[:3] == b"ID3" else 0
    return bool(re.search(b"Xing|Info", _read(stream, tag, 64)))


def _read(stream: BinaryIO, at: int, count: int) -> bytes:
    stream.seek(at)
    return stream.read(count)


def _declared_end(stream: BinaryIO) -> int:
    """The position at which the samples should end, or 0 if the format does not say."""
    head = _read(stream, 0, 1024)
    match head[:4]:
        case b"RIFF" if head[8:12] == b"AVI ":
            return int.from_bytes(head[4:8], "little")
        case b"RIFF" | b"RIFX":
            return _chunk_end(stream, b"data", 12, "little" if head[:4] == b"RIFF" else "big")
        case b"FORM":
            return _chunk_end(stream, b"SSND", 12, "big")
        case b"RF64" | b"BW64":
            return int.from_bytes(head[20:28], "little")
        case b"riff":
            return int.from_bytes(head[16:24], "little")
        case b"caff":
            return _chunk_end(stream, b"data", 8, "big", size_bytes=8)
        case b".snd" | b"dns.":
            order: Literal["big", "little"] = "big" if head[:4] == b".snd" else "little"
            return int.from_bytes(head[4:8], order) + int.from_bytes(head[8:12], order)
        case b"NIST" if b"embedded" not in head:
            fields = {name: int(value) for name, value in re.findall(rb"(\w+) -(?:i|s\d) (\d+)\n", head)}
            samples = fields.get(b"sample_count", 0) * fields.get(b"channel_count", 1)
            return len(head) + samples * fields.get(b"sample_n_bytes", 1)
        case b"\x1aE\xdf\xa3" if segment := re.search(rb"(?s)\x18S\x80g\x01(.{7})", head):
            return segment.end() + int.from_bytes(segment[1])
        case b"OggS":
            return _last_ogg_page_end(stream)
    return 0


def _chunk_end(stream: BinaryIO, name: bytes, at: int, order: Literal["big", "little"], size_bytes: int = 4) -> int:
    while len(header := _read(stream, at, 4 + size_bytes)) == 4 + size_bytes and header[:4].isascii() and header[0]:
        size = int.from_bytes(header[4:], order)
        if header[:4] == name or size >= 2**50:
            return at + len(header) + size
        at += len(header) + size + size % 2 * (size_bytes == 4)
    return 0


def _last_ogg_page_end(stream: BinaryIO) -> int:
    start = max(0, stream.seek(0, os.SEEK_END) - _LONGEST_OGG_PAGE)
    tail = _read(stream, start, _LONGEST_OGG_PAGE)
    page = tail.rfind(b"OggS\0")
    segments = int.from_bytes(tail[page + 26 : page + 27])
    return start + page + 27 + segments + sum(tail[page + 27 : page + 27 + segments])
