"""Feature tables as CSV, parquet or ARFF, each of which is valid input again."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from serjax.corpora.cells import as_text
from serjax.corpora.columns import could_be
from serjax.corpora.corpus import COPY_OF, FEATURE_SET, clip_names
from serjax.errors import InputError
from serjax.features.extract import Dataset
from serjax.files import PathLike, atomic_path

FORMATS = (".csv", ".parquet", ".arff")

_VALUES_AT_ONCE = 2**20


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}")


def save_features(dataset: Dataset, path: PathLike) -> None:
    """Writes the features with each clip's file, speaker, label and other annotation. The suffix is the format."""
    check_format(path)
    suffix, clips = Path(path).suffix.lower(), _with_copies_marked(dataset).drop(columns="path", errors="ignore")
    if dataset.extractors:
        clips = clips.assign(**{FEATURE_SET: dataset.set_name})
    with atomic_path(path) as partial:
        if suffix == ".parquet":
            _parquet(dataset, clips, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as stream:
                (_csv if suffix == ".csv" else _arff)(dataset, clips, stream)


def _with_copies_marked(dataset: Dataset) -> pd.DataFrame:
    """Features do not show a copy at another gain, so a column marks those that a split could part."""
    clips = dataset.corpus.clips
    by_recording = pd.Series(clip_names(clips), clips.index).groupby(dataset.recordings.tolist())
    speakers = clips.get("speaker", clips["file"]).groupby(dataset.recordings.tolist()).transform("nunique")
    return (
        clips.assign(**{COPY_OF: by_recording.transform("first").where(speakers > 1, "")})
        if speakers.max() > 1
        else clips
    )


def _parquet(dataset: Dataset, clips: pd.DataFrame, path: Path) -> None:
    annotation = pa.Table.from_pandas(clips, preserve_index=False)
    schema = pa.schema([*annotation.schema, *((name, pa.float32()) for name in dataset.columns)])
    step = max(1024, 8 * _VALUES_AT_ONCE // dataset.x.shape[1])
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False, compression="none") as writer:
        for start in range(0, len(clips), step):
            features = np.ascontiguousarray(dataset.x[start : start + step].T)
            writer.write_table(pa.table([*annotation.slice(start, step).columns, *features], schema=schema))


def _number_rows(x: np.ndarray) -> Iterator[str]:
    """Each row with commas between the shortest decimals that read back as the same float32."""
    step = max(1, _VALUES_AT_ONCE // x.shape[1])
    for start in range(0, len(x), step):
        text = pa.array(x[start : start + step].ravel()).cast(pa.string())
        yield from pc.binary_join(pa.ListArray.from_arrays(range(0, len(text) + 1, x.shape[1]), text), ",").to_pylist()


def _csv(dataset: Dataset, clips: pd.DataFrame, stream: TextIO) -> None:
    def line(cells: list[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(
            [as_text(cell) if isinstance(cell, str) else "" if pd.isna(cell) else cell for cell in cells]
        )
        return text.getvalue().removesuffix("\r\n")

    stream.write(line([*clips, *dataset.columns]) + "\n")
    for annotation, numbers in zip(clips.itertuples(index=False), _number_rows(dataset.x)):
        stream.write(f"{line(list(annotation))},{numbers}\n")


def _quoted(cell: object) -> str:
    if isinstance(cell, str) and cell:
        return "'" + re.sub(r"([\\'\"%])", r"\\\1", " ".join(cell.splitlines())) + "'"
    return "?" if cell == "" or pd.isna(cell) else str(cell)


def _arff(dataset: Dataset, clips: pd.DataFrame, stream: TextIO) -> None:
    """The label comes last, as `class`, which is where Weka looks for it."""
    labels = clips.get("label")
    before = clips.drop(columns="label", errors="ignore")
    kinds = [(name, "numeric" if pd.api.types.is_numeric_dtype(before[name]) else "string") for name in before]
    kinds += [(name, "numeric") for name in dataset.columns]
    if labels is not None:
        is_free = not any(could_be("label", name) for name in before)
        kinds.append(("class" if is_free else "label", "{" + ",".join(map(_quoted, dataset.corpus.classes)) + "}"))
    stream.write(f"@relation {_quoted(dataset.corpus.name or 'features')}\n\n")
    stream.writelines(f"@attribute {_quoted(name)} {kind}\n" for name, kind in kinds)
    stream.write("\n@data\n")
    for row, (annotation, numbers) in enumerate(zip(before.itertuples(index=False), _number_rows(dataset.x))):
        label = [] if labels is None else [_quoted(labels.iat[row])]
        stream.write(",".join([*map(_quoted, annotation), numbers, *label]) + "\n")
