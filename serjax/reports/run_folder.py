"""A finished run on disk. It is written whole in a hidden folder, and only then takes the place of an earlier one."""

import json
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from serjax.errors import InputError
from serjax.files import PathLike
from serjax.hosts import from_first_host, host_share
from serjax.reports.csv_files import csv_text
from serjax.reports.predictions import read_predictions, write_predictions
from serjax.reports.report import report_files
from serjax.studies.catalogue import study_named
from serjax.studies.record import PARTS, check_record
from serjax.studies.results import Results

_ALWAYS_WRITTEN = ("run.json", "results.csv", "predictions.csv")
# Within PARTS. A run is renamed from the second to the third once it is complete.
_LOCK, _UNFINISHED, _WHOLE = "lock", "unfinished", "whole"


@contextmanager
def claimed(folder: PathLike, overwrite: bool = False) -> Iterator[None]:
    """Holds the folder against other runs, having checked that results can be written without replacing any."""
    with ExitStack() as held:
        refusal = ""
        try:
            if host_share()[0] == 0:
                held.enter_context(_locked(Path(folder)))
                _refuse_to_replace(Path(folder), _ALWAYS_WRITTEN, overwrite)
        except InputError as error:
            refusal = str(error)
        if refusal := from_first_host(refusal.encode()).decode():
            raise InputError(refusal)
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    parts = folder / PARTS
    lock = filelock.FileLock(parts.absolute() / _LOCK, blocking=False, is_singleton=True)
    try:
        parts.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another run. Choose another folder") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        _move_into_place(folder)
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                (parts / _LOCK).unlink()
                parts.rmdir()
        lock.release()


def _refuse_to_replace(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    taken = [name for name in names if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(f"{folder} already holds {taken[0]}. Choose another folder, or give --overwrite")
    if folders := [name for name in taken if (folder / name).is_dir()]:
        raise InputError(f"cannot write {folder / folders[0]}: it is a folder")


def save_results(results: Results, folder: PathLike, *, overwrite: bool = False, report: bool = True) -> None:
    """Writes `results.csv`, `predictions.csv`, `run.json` and, with `report`, LaTeX tables, figures and HTML."""
    if host_share()[0]:
        return
    folder, unfinished = Path(folder), Path(folder, PARTS, _UNFINISHED)
    with _locked(folder):
        _refuse_to_replace(folder, _ALWAYS_WRITTEN, overwrite)
        try:
            files = _write_run(results, unfinished, report)
            _refuse_to_replace(folder, files, overwrite)
            for name in files:
                (folder / name).parent.mkdir(exist_ok=True)
            unfinished.rename(folder / PARTS / _WHOLE)
            _move_into_place(folder)
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror or error}") from error
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


def _write_run(results: Results, folder: Path, report: bool) -> list[str]:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "tables").mkdir(parents=True)
    # Arrow writes without holding the interpreter, so the figures are drawn meanwhile.
    with ThreadPoolExecutor(1) as writer:
        written = writer.submit(_write_tables, results, folder)
        contents = {
            "results.csv": csv_text(results.table.round(4)).encode(),
            **(report_files(results) if report else {}),
        }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    layout: dict[str, Any] = {
        "keys": results.key_names,
        "classes": results.classes,
        "cells": list(results.cells),
        "means": list(results.means.items()),
        "files": [*written.result(), *contents],
        "prediction_rows": sum(cell.scores[..., 0].size for cell in results.cells.values()),
    }
    (folder / "run.json").write_text(json.dumps(results.run | layout, indent=1), encoding="utf-8")
    return layout["files"]


def _write_tables(results: Results, folder: Path) -> list[str]:
    write_predictions(results, folder / "predictions.csv")
    for name, build in results.details.items():
        table = build()
        text = [column for column in table if not column.startswith("score_")]
        table.to_parquet(folder / f"{name}.parquet", index=False, use_dictionary=text)
    return ["predictions.csv", *(f"{name}.parquet" for name in results.details)]


def _move_into_place(folder: Path) -> None:
    """Replaces the earlier run by a whole new one, if there is one. After a crash, calling it again completes it."""
    whole = folder / PARTS / _WHOLE
    if not (whole / "run.json").is_file():
        shutil.rmtree(whole, ignore_errors=True)
        return
    # So that no table or figure of the replaced run passes for one of the new.
    with suppress(InputError):
        for name in _read_record(folder / "run.json")["files"]:
            if (folder / name).resolve().is_relative_to(folder.resolve()) and (folder / name).is_file():
                (folder / name).unlink()
    (folder / "run.json").unlink(missing_ok=True)
    for name in [*_read_record(whole / "run.json")["files"], "run.json"]:
        if (whole / name).exists() and (folder / name).resolve().is_relative_to(folder.resolve()):
            (whole / name).replace(folder / name)
    shutil.rmtree(whole)
    for fits in (folder / PARTS).glob("*.npz"):
        fits.unlink()


def _read_record(path: Path) -> dict[str, Any]:
    try:
        run = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path.parent}: there is no run.json, so this is not a finished run") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not the record of a run") from error
    check_record(run, str(path), lambda study: study_named(study).facts)
    return run


def _record_path(source: PathLike) -> Path:
    path = Path(source) if Path(source).is_file() else Path(source, "run.json")
    if (path.parent / PARTS / _WHOLE).is_dir():
        with _locked(path.parent):
            pass
    return path


def read_run(folder: PathLike) -> dict[str, Any]:
    """The contents of a run's `run.json`."""
    return _read_record(_record_path(folder))


def load_results(folder: PathLike) -> Results:
    """A run as `save_results` wrote it."""
    run, path = read_run(folder), _record_path(folder).with_name("predictions.csv")
    try:
        return read_predictions(run, path)
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: missing or damaged: {error}") from error
