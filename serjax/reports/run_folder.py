"""A finished run on disk. `run.json` is written last, so its presence means that the run is whole."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from serjax.corpora.cells import as_text, from_text
from serjax.errors import InputError
from serjax.files import PathLike, atomic_path
from serjax.hosts import host_share
from serjax.reports.csv_files import write_csv
from serjax.studies.record import FORMAT, PARTS
from serjax.studies.results import Cell, Results

_RESULT_FILES = ("run.json", "results.csv", "predictions.csv", "report.html", "tables.tex")


def claim_folder(folder: PathLike, overwrite: bool = False) -> None:
    """Checks, before any work, that results can be written here without replacing others."""
    folder = Path(folder)
    # Only an interrupted run leaves its parts beside results without a run.json.
    interrupted = (folder / PARTS).is_dir() and not (folder / "run.json").exists()
    taken = [name for name in _RESULT_FILES if (folder / name).exists()]
    if taken and not interrupted and not overwrite:
        raise InputError(f"{folder} already holds {taken[0]}. Choose another folder, or give --overwrite")
    try:
        (folder / PARTS).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


def save_results(results: Results, folder: PathLike, *, overwrite: bool = False, report: bool = True) -> None:
    """Writes `results.csv`, `predictions.csv`, `run.json` and, with `report`, LaTeX tables, figures and HTML."""
    if host_share()[0]:
        return
    folder = Path(folder)
    claim_folder(folder, overwrite)
    _remove_earlier_run(folder)
    write_csv(results.table.round(4), folder / "results.csv")
    with atomic_path(folder / "predictions.csv") as path:
        pyarrow.csv.write_csv(_predictions(results), path, pyarrow.csv.WriteOptions(batch_size=2**14))
    files = ["results.csv", "predictions.csv"]
    for name, build in results.details.items():
        with atomic_path(folder / f"{name}.parquet") as path:
            table = build()
            table.to_parquet(path, index=False, use_dictionary=[c for c in table if not c.startswith("score_")])
        files.append(f"{name}.parquet")
    layout: dict[str, Any] = {
        "keys": results.key_names,
        "classes": results.classes,
        "means": list(results.means.items()),
        "files": files,
    }
    layout["prediction_rows"] = sum(cell.predicted.size for cell in results.cells.values())
    with atomic_path(folder / "run.json") as path:
        path.write_text(json.dumps(results.run | layout, indent=1), encoding="utf-8")
    shutil.rmtree(folder / PARTS, ignore_errors=True)


def _remove_earlier_run(folder: Path) -> None:
    """So that no table or figure of the replaced run passes for one of the new."""
    try:
        files = read_run(folder)["files"]
    except InputError:
        files = []
    for name in ["run.json", *files]:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)


def _predictions(results: Results) -> pa.Table:
    seeds, cells = results.run["seeds"], list(results.cells.values())
    sizes = [cell.predicted.size for cell in cells]
    cell_of_row = np.repeat(np.arange(len(cells), dtype=np.int32), sizes)
    rows = np.concatenate([np.tile(cell.rows, len(seeds)) for cell in cells])

    def text(names: Any, picks: np.ndarray) -> pa.Array:
        return pa.DictionaryArray.from_arrays(picks, pa.array([as_text(name) for name in names], pa.string()))

    columns = {name: text(values, cell_of_row) for name, values in zip(results.key_names, zip(*results.cells))}
    columns["seed"] = np.concatenate([np.repeat(seeds, len(cell.rows)) for cell in cells])
    for name in ("corpus", "file", "start", "end", "speaker", "fold"):
        if name in results.clips:
            values = results.clips[name]
            columns[name] = (
                pa.array(values.to_numpy()[rows], from_pandas=True)
                if name in ("start", "end")
                else text(values.tolist(), rows)
            )
    columns["truth"] = text(results.classes, np.concatenate([np.tile(cell.truth, len(seeds)) for cell in cells]))
    columns["label"] = text(results.classes, np.concatenate([cell.predicted.ravel() for cell in cells]))
    for at, name in enumerate(results.classes):
        columns[f"score_{name}"] = np.concatenate([cell.scores[..., at].ravel() for cell in cells], dtype=np.float32)
    if results.run["synthetic"]:
        columns["data"] = text(["synthetic"], 0 * cell_of_row)
    return pa.table(columns)


def read_run(folder: PathLike) -> dict[str, Any]:
    """The contents of a run's `run.json`."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / "run.json"
    try:
        run = json.loads(path.read_bytes())
        version = run["format"]
    except FileNotFoundError:
        raise InputError(f"{folder}: there is no run.json, so this is not a finished run") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not the record of a run") from error
    if version != FORMAT:
        raise InputError(f"{path}: its format is {version}, and this serjax reads {FORMAT}. Upgrade serjax")
    return run


def load_results(folder: PathLike) -> Results:
    """A run as `save_results` wrote it."""
    run = read_run(folder)
    path = (Path(folder).parent if Path(folder).is_file() else Path(folder)) / "predictions.csv"
    try:
        return _rebuilt(run, path)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: missing or damaged: {error}") from error


def _rebuilt(run: dict[str, Any], path: Path) -> Results:
    key_names, classes = tuple(run["keys"]), tuple(run["classes"])
    scores = [f"score_{name}" for name in classes]
    text = [*key_names, "corpus", "file", "speaker", "fold", "truth"]
    types = dict.fromkeys(text, pa.dictionary(pa.int32(), pa.string())) | dict.fromkeys(scores, pa.float32())
    options = pyarrow.csv.ConvertOptions(column_types=types | dict.fromkeys(("start", "end"), pa.float64()))
    table = pyarrow.csv.read_csv(path, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options).to_pandas()
    for name in text:
        table[name] = table[name].cat.rename_categories(from_text)
    identity = [name for name in ("corpus", "file", "start", "end", "speaker", "fold") if name in table]
    clip_of_row = table.groupby(identity, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    clips = table[identity].iloc[np.unique(clip_of_row, return_index=True)[1]].reset_index(drop=True)
    truth, values = table["truth"].cat.set_categories(classes).cat.codes.to_numpy(int), table[scores].to_numpy()
    cells = {}
    for keys, rows in sorted(
        table.groupby(list(key_names), observed=True).indices.items(), key=lambda item: item[1][0]
    ):
        rows = rows.reshape(len(run["seeds"]), -1)
        cells[keys if isinstance(keys, tuple) else (keys,)] = Cell(clip_of_row[rows[0]], truth[rows[0]], values[rows])
    if len(table) != run["prediction_rows"]:
        raise ValueError(f"it has {len(table):,} of {run['prediction_rows']:,} rows")
    means = {tuple(keys): [tuple(part) for part in parts] for keys, parts in run["means"]}
    return Results(
        run["study"],
        key_names,
        classes,
        clips.astype({name: str for name in identity if name in text}),
        cells,
        run,
        means,
    )
