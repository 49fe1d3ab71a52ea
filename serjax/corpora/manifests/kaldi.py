"""A Kaldi data folder. The commands in its `wav.scp` are never run."""

import re
from pathlib import Path

from serjax.corpora.folders import MEDIA_SUFFIXES
from serjax.corpora.sheets import Sheet
from serjax.corpora.text_rows import open_text
from serjax.errors import InputError, listing

RECORDINGS = "wav.scp"
# What is left of a command that only decodes or resamples a file. Any other may cut it, or choose a channel.
_CONVERSION = re.compile(
    r"(\S*/)?(sox( -[tbre] \S+| -c 1| -)*|ffmpeg( -(f|ar|acodec|loglevel|v) \S+| -ac 1| -(i|vn|y|nostdin|)| pipe:1?)*"
    r"|flac( -[cds]+)*|sph2pipe( -f (wav|rif)| -p)*|cat) ?\|"
)


def kaldi_sheet(path: Path) -> Sheet:
    """A row for each utterance, with a column for each `utt2NAME` and `spk2NAME`."""
    folder = path.parent
    files = {name: _file(entry, f"{path}, {name}") for name, entry in _entries(path).items()}
    columns = _segments(folder / "segments", files) if (folder / "segments").is_file() else {"file": files}
    names = list(columns["file"])
    for table in sorted(folder.glob("utt2*")):
        if table.is_file() and not table.suffix and table.name not in ("utt2dur", "utt2num_frames"):
            columns[table.name.removeprefix("utt2")] = entries = _entries(table)
            if unknown := entries.keys() - set(names):
                raise InputError(f"{table}: these utterances have no recording: {listing(sorted(unknown), 3)}")
    speakers = columns.get("spk", {})
    # That is how Kaldi says that the speakers are unknown.
    if all(name == speaker for name, speaker in speakers.items()):
        columns.pop("spk", None)
    for table in sorted(folder.glob("spk2*")):
        if table.is_file() and not table.suffix and table.name != "spk2utt":
            entries = _entries(table)
            columns[table.name.removeprefix("spk2")] = {name: entries.get(own, "") for name, own in speakers.items()}
    columns |= {"text": _entries(folder / "text")} if (folder / "text").is_file() else {}
    cells = {name: [column.get(utterance, "") for utterance in names] for name, column in columns.items()}
    return Sheet.of(path, {"utterance": names, **cells}, names)


def _entries(path: Path) -> dict[str, str]:
    entries: dict[str, str] = {}
    with open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            name, value, *_ = (*line.strip().split(None, 1), "", "")
            if name and entries.setdefault(name, value) != value:
                raise InputError(f"{path}, line {number}: {name} already has another value")
    return entries


def _file(entry: str, place: str) -> str:
    if not entry.endswith("|"):
        return entry
    words = re.findall(r""""[^"]*"|'[^']*'|[^\s|]+|\|""", entry)
    files = [word for word in words if word.strip("'\"").lower().endswith(MEDIA_SUFFIXES)]
    if len(files) != 1 or not _CONVERSION.fullmatch(" ".join(word for word in words if word not in files)):
        raise InputError(f"{place}: commands are not run, and this one does more than decode a file. List its output")
    return files[0].strip("'\"")


def _segments(path: Path, files: dict[str, str]) -> dict[str, dict[str, str]]:
    columns: dict[str, dict[str, str]] = {"file": {}, "start": {}, "end": {}}
    for name, entry in _entries(path).items():
        if len(parts := entry.split()) != 3 or parts[0] not in files:
            raise InputError(f"{path}, {name}: expected a recording of {RECORDINGS}, a start and an end")
        columns["file"][name], columns["start"][name] = files[parts[0]], parts[1]
        columns["end"][name] = "" if re.fullmatch(r"-1(\.0*)?", parts[2]) else parts[2]
    return columns
