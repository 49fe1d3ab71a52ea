"""The folder layouts of published corpora. Each reader returns None for a folder that is not its corpus."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from serjax.corpora.corpus import RATED, VOTES, Corpus
from serjax.corpora.labels import canonical, sole_winners
from serjax.errors import InputError, listing
from serjax.files import PathLike

# In order of preference, where a corpus holds the same clip in several forms.
MEDIA_SUFFIXES = (
    *(".wav", ".flac", ".aiff", ".aif", ".aifc", ".au", ".sph", ".ogg", ".oga", ".opus", ".mp3"),
    *(".m4a", ".aac", ".wma", ".mp4", ".avi", ".mov", ".mkv", ".webm", ".flv", ".mpg", ".mpeg"),
)


@dataclass(frozen=True)
class Folder:
    """A folder, with every file below it as a sorted relative path."""

    root: Path
    media: list[str]
    others: list[str]

    @staticmethod
    def here() -> "Folder":
        """The working folder, unscanned, for files that are named one by one."""
        return Folder(Path(), [], [])

    @staticmethod
    def scan(root: PathLike) -> "Folder":
        files, seen = [], set()
        for parent, folders, names in os.walk(root, followlinks=True, onerror=_refuse_unreadable):
            real = os.path.realpath(parent)
            folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
            if real not in seen:
                prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
                files += [prefix + name for name in names if not name.startswith(".")]
            seen.add(real)
        files.sort()
        media = [file.lower().endswith(MEDIA_SUFFIXES) for file in files]
        return Folder(Path(root), [f for f, m in zip(files, media) if m], [f for f, m in zip(files, media) if not m])

    def find(self, name: str) -> Path | None:
        return next((self.root / file for file in self.others if file.rpartition("/")[2] == name), None)

    def corpus(self, name: str, files: list[str], **columns: object) -> Corpus:
        root = os.path.abspath(self.root)
        paths = [os.path.join(root, file) for file in files]
        return Corpus(name, pd.DataFrame({"file": files, "path": paths, **columns}))


def _refuse_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def _stem(file: str) -> str:
    return file.rpartition("/")[2].rpartition(".")[0]


def _named_like(
    folder: Folder, name: str, pattern: str, label: Callable[[str], str], identity: Callable[[str], str] = _stem
) -> Corpus | None:
    """The clips whose path ends in `pattern`, each once, if they are most of the folder. Its groups are columns."""
    ending = re.compile(rf"(?:^|/){pattern}\.\w+$")
    matches = {file: match for file in folder.media if (match := ending.search(file))}
    if 2 * len(matches) <= len(folder.media):
        return None
    best: dict[str, str] = {}
    for file in sorted(matches, key=lambda file: MEDIA_SUFFIXES.index(os.path.splitext(file)[1].lower())):
        best.setdefault(identity(file), file)
    files = sorted(best.values())
    speakers, labels = [matches[f]["speaker"] for f in files], [label(matches[f]["label"]) for f in files]
    metadata = {
        part: [matches[f][part] for f in files] for part in ending.groupindex if part not in ("speaker", "label")
    }
    corpus = folder.corpus(name, files, speaker=speakers, label=labels, **metadata)
    if len(files) < len(matches):
        corpus = corpus.noting(
            f"{name}: {len(matches) - len(files)} files are further copies of a clip and are unused."
        )
    if strays := [file for file in folder.media if file not in matches]:
        corpus = corpus.noting(
            f"{name}: {len(strays)} files are not named like its clips and are unused: {listing(strays, 3)}."
        )
    return corpus


def _decoded(corpus: Corpus, **codes: Mapping[str, object]) -> Corpus:
    """With each column's codes spelled out. A column that is not there yet goes by the speaker."""
    clips = corpus.clips
    return replace(corpus, clips=clips.assign(**{n: clips.get(n, clips["speaker"]).map(c) for n, c in codes.items()}))


def _with_people(corpus: Corpus, path: Path | None, columns: list[str], delimiter: str) -> Corpus:
    """With the speakers' sex and age, if the corpus's table of them is there. `columns` names those three in it."""
    if path is None or not path.is_file():
        return corpus
    try:
        table = pd.read_csv(path, sep=delimiter, usecols=columns, dtype=str, encoding="utf-8-sig")
        speaker, sex, age = (table[name].str.strip() for name in columns)
        return _decoded(corpus, sex=dict(zip(speaker, sex.str.lower())), age=dict(zip(speaker, pd.to_numeric(age))))
    except ValueError:
        return corpus.noting(f"{corpus.name}: {path.name} is not as published, so sex and age are not known.")


def _crema_d_clip(file: str) -> str:
    # The published WAV folder spells one clip's level X instead of XX.
    return re.sub("_X$", "_XX", _stem(file))


def crema_d(folder: Folder, labels: str | None) -> Corpus | None:
    pattern = (
        r"(?P<speaker>\d{4})_(?P<sentence>[A-Z]{3})_(?P<label>ANG|DIS|FEA|HAP|NEU|SAD)_(?P<intensity>XX?|LO|MD|HI)"
    )
    corpus = _named_like(folder, "crema-d", pattern, canonical, _crema_d_clip)
    if corpus is None:
        return None
    people = folder.find("VideoDemographics.csv") or folder.root.absolute().parent / "VideoDemographics.csv"
    levels = {"LO": "low", "MD": "medium", "HI": "high", "XX": "unspecified", "X": "unspecified"}
    corpus = _with_people(_decoded(corpus, intensity=levels), people, ["ActorID", "Sex", "Age"], ",")
    if labels == "voice":
        return _with_listeners(corpus, folder, labels_too=True)
    with suppress(InputError):  # The acted labels do without the listeners' table.
        return _with_listeners(corpus, folder, labels_too=False)
    return corpus


def _with_listeners(corpus: Corpus, folder: Folder, labels_too: bool) -> Corpus:
    """CREMA-D with what listeners heard in the voice alone: the intensity, and each emotion's share of the votes."""
    path = folder.find("tabulatedVotes.csv") or folder.root.absolute().parent / "processedResults/tabulatedVotes.csv"
    try:
        table = pd.read_csv(path, dtype=str, encoding="utf-8-sig")
        heard = table[table.iloc[:, 0].str.startswith("1")].set_index("fileName")
        heard = heard.reindex([_crema_d_clip(file) for file in corpus.clips["file"]])
        votes, intensity = heard[list("ADFHNS")].to_numpy(float), heard.filter(["meanEmoResp"]).astype(float)
    except FileNotFoundError:
        raise InputError(f"{folder.root}: voice labels need processedResults/tabulatedVotes.csv") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"{path}: this is not CREMA-D's table of votes: {error}") from error
    classes = ["anger", "disgust", "fear", "happiness", "neutral", "sadness"]
    ratings = dict(zip(["intensity"], intensity.to_numpy().T))
    ratings |= dict(zip(classes, votes.T / votes.sum(axis=1)))
    clips = corpus.clips.assign(**{RATED + name: values for name, values in ratings.items()})
    corpus = replace(corpus, clips=clips, scales={"intensity": (0, 100), **dict.fromkeys(classes, (0, 1))})
    if not labels_too:
        return corpus
    if np.isnan(votes).any():
        raise InputError(f"{path}: no voice votes for {listing(corpus.clips['file'][np.isnan(votes).any(axis=1)])}")
    winners = sole_winners(votes, classes)
    clips = clips.assign(label=winners, **{VOTES + name: votes[:, at] for at, name in enumerate(classes)})
    note = f"crema-d: labels are what listeners heard. {(winners == '').sum()} clips with tied votes are left out."
    return replace(corpus, clips=clips).take(winners != "").noting(note)


def emodb(folder: Folder, labels: str | None) -> Corpus | None:
    codes = dict(zip("WLNFATE", ("anger", "boredom", "neutral", "happiness", "fear", "sadness", "disgust")))
    pattern = r"(?P<speaker>\d\d)(?P<sentence>[ab]\d\d)(?P<label>[WLNFATE])[a-z]"
    corpus = _named_like(folder, "emodb", pattern, codes.__getitem__)
    men, women = {"03": 31, "10": 32, "11": 26, "12": 30, "15": 25}, {"08": 34, "09": 21, "13": 32, "14": 35, "16": 31}
    sexes = dict.fromkeys(men, "male") | dict.fromkeys(women, "female")
    return None if corpus is None else _decoded(corpus, sex=sexes, age=men | women)


def ravdess(folder: Folder, labels: str | None) -> Corpus | None:
    codes = ("neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise")
    pattern = r"0[13]-0[12]-0(?P<label>[1-8])-(?P<intensity>0[12])-(?P<sentence>0[12])-0[12]-(?P<speaker>\d\d)"
    # The first field is the modality: a video holds the same take as its audio-only file.
    corpus = _named_like(folder, "ravdess", pattern, lambda code: codes[int(code) - 1], lambda file: _stem(file)[3:])
    if corpus is None:
        return None
    sexes = {speaker: "male" if int(speaker) % 2 else "female" for speaker in set(corpus.speakers)}
    corpus = _decoded(
        corpus, intensity={"01": "normal", "02": "strong"}, sentence={"01": "kids", "02": "dogs"}, sex=sexes
    )
    song = np.array([_stem(file)[3:5] == "02" for file in corpus.clips["file"]])
    if song.all():
        return corpus.noting("ravdess: every clip is song, not speech.")
    return corpus.take(~song).noting(f"ravdess: {song.sum()} clips of song are left out.") if song.any() else corpus


def nemo(folder: Folder, labels: str | None) -> Corpus | None:
    pattern = r"(?P<speaker>[A-Z]{2}\d)_(?P<label>anger|fear|happiness|sadness|surprised?|neutral)_(?P<sentence>\d+)"
    corpus = _named_like(folder, "nemo", pattern, canonical)
    people = folder.find("data.tsv") or folder.root.absolute().parent / "data.tsv"
    return None if corpus is None else _with_people(corpus, people, ["speaker_id", "gender", "age"], "\t")


def enterface(folder: Folder, labels: str | None) -> Corpus | None:
    # Folders, not file names, say who speaks: subject 11's files are named s12. Subject 6 has no sentence folders.
    pattern = (
        r"subject (?P<speaker>\d+)/(?P<label>anger|disgust|fear|happiness|sadness|surprise)/(?:sentence \d+/)?[^/]+"
    )
    corpus = _named_like(folder, "enterface", pattern, canonical, lambda file: file.rpartition(".")[0])
    if corpus is None:
        return None
    cut = corpus.clips["file"].str.contains("/sentence ").to_numpy()
    if cut.all() or not cut.any():
        return corpus
    return corpus.take(cut).noting(f"enterface: {(~cut).sum()} recordings are not cut into sentences and are left out.")


def fau_aibo(folder: Folder, labels: str | None) -> Corpus | None:
    tables = {count: folder.find(f"chunk_labels_{count}cl_corpus.txt") for count in "52"}
    if not any(tables.values()):
        return None
    count = labels[0] if labels in LABEL_SETS["fau-aibo"] else "5" if tables["5"] else "2"
    path = tables[count]
    if path is None:
        raise InputError(f"{folder.root}: there is no chunk_labels_{count}cl_corpus.txt below this folder")
    known = "AENPR" if count == "5" else ("IDL", "NEG")
    line_pattern = re.compile(rf"((Ohm|Mont)_(\d+)_\S+?)(?:\.wav)?\s+({'|'.join(known)})(?:\s+\S+)?")
    chunks: dict[str, re.Match[str]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        if match := line_pattern.fullmatch(line.strip()):
            if chunks.setdefault(match[1], match)[4] != match[4]:
                raise InputError(f"{path}, line {number}: {match[1]} already has another label")
        elif line.strip():
            raise InputError(f"{path}, line {number}: expected a line like 'Ohm_01_015_00 {known[0]} 1'")
    audio = {_stem(file): file for file in folder.media}
    if missing := [chunk for chunk in chunks if chunk not in audio]:
        raise InputError(f"{folder.root}: no audio for {len(missing)} labelled chunks: {listing(missing)}")
    rows = [chunks[chunk] for chunk in sorted(chunks)]
    return folder.corpus(
        "fau-aibo",
        [audio[row[1]] for row in rows],
        speaker=[f"{row[2]}_{row[3]}" for row in rows],
        label=[row[4] for row in rows],
        split=["train" if row[2] == "Ohm" else "test" for row in rows],
    )


LAYOUTS = (fau_aibo, crema_d, emodb, ravdess, nemo, enterface)
LABEL_SETS = {"crema-d": ("acted", "voice"), "fau-aibo": ("5", "2", "5cl", "2cl")}
