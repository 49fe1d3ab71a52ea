"""A finished run on disk. `run.json` is written last, so its presence means that the run is whole."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from serjax.errors import InputError
from serjax.files import PathLike, atomic_path
from serjax.hosts import host_share
from serjax.reports.csv_files import write_csv
from serjax.reports.predictions import read_predictions, write_predictions
from serjax.reports.report import report_files
from serjax.studies.record import FORMAT, PARTS
from serjax.studies.results import Results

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
    # Arrow writes without holding the interpreter, so the figures are drawn meanwhile.
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(_write_tables, results, folder)
        contents = report_files(results) if report else {}
    for name, content in contents.items():
        with atomic_path(folder / name) as path:
            path.write_bytes(content)
    write_csv(results.table.round(4), folder / "results.csv")
    files = ["results.csv", *written.result(), *contents]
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


def _write_tables(results: Results, folder: Path) -> list[str]:
    with atomic_path(folder / "predictions.csv") as path:
        write_predictions(results, path)
    for name, build in results.details.items():
        with atomic_path(folder / f"{name}.parquet") as path:
            table = build()
            table.to_parquet(path, index=False, use_dictionary=[c for c in table if not c.startswith("score_")])
    return ["predictions.csv", *(f"{name}.parquet" for name in results.details)]


def _remove_earlier_run(folder: Path) -> None:
    """So that no table or figure of the replaced run passes for one of the new."""
    try:
        files = read_run(folder)["files"]
    except InputError:
        files = []
    for name in ["run.json", *files]:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink(missing_ok=True)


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
        return read_predictions(run, path)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: missing or damaged: {error}") from error
