"""`predictions.csv`: one row for each cell, seed and clip."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from serjax.corpora.cells import as_text, from_text
from serjax.studies.caveats import tags_of
from serjax.studies.measures.catalogue import measure_of
from serjax.studies.results import Cell, Results


def write_predictions(results: Results, path: Path) -> None:
    pyarrow.csv.write_csv(_predictions(results), path, pyarrow.csv.WriteOptions(batch_size=2**14))


def _predictions(results: Results) -> pa.Table:
    seeds, cells = results.run["seeds"], list(results.cells.values())
    sizes = [cell.scores[..., 0].size for cell in cells]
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
    for name, values in results.measure.truth_columns(results.classes, cells).items():
        columns[name] = text(values.categories, values.codes) if isinstance(values, pd.Categorical) else values
    for at, name in enumerate(results.measure.score_columns(results.classes)):
        columns[name] = np.concatenate([cell.scores[..., at].ravel() for cell in cells], dtype=np.float32)
    columns |= {name: text([tags], 0 * cell_of_row) for name, tags in tags_of(results.run).items()}
    return pa.table(columns)


def read_predictions(run: dict[str, Any], path: Path) -> Results:
    key_names, classes = tuple(run["keys"]), tuple(run["classes"])
    scores = measure_of(run).score_columns(classes)
    text = list(dict.fromkeys([*key_names, "corpus", "file", "speaker", "fold", "truth"]))
    types = dict.fromkeys(text, pa.dictionary(pa.int32(), pa.string())) | dict.fromkeys(scores, pa.float32())
    options = pyarrow.csv.ConvertOptions(column_types=types | dict.fromkeys(("start", "end"), pa.float64()))
    table = pyarrow.csv.read_csv(path, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options).to_pandas()
    for name in text:
        table[name] = table[name].cat.rename_categories(from_text)
    identity = [name for name in ("corpus", "file", "start", "end", "speaker", "fold") if name in table]
    if len(table) != run["prediction_rows"]:
        raise ValueError(f"it has {len(table):,} of {run['prediction_rows']:,} rows")
    clip_of_row = table.groupby(identity, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    clips = table[identity].iloc[np.unique(clip_of_row, return_index=True)[1]].reset_index(drop=True)
    truth, values = measure_of(run).read_truth(table["truth"], classes), table[scores].to_numpy()
    seed_of_row = pd.Index(run["seeds"]).get_indexer(table["seed"])
    by_cell = {
        keys if isinstance(keys, tuple) else (keys,): rows
        for keys, rows in table.groupby(list(key_names), observed=True).indices.items()
    }
    cells = {}
    # The rows may have been sorted since, so their order says nothing.
    for keys in map(tuple, run.get("cells") or sorted(by_cell, key=lambda keys: by_cell[keys][0])):
        rows = by_cell[keys][np.lexsort((clip_of_row[by_cell[keys]], seed_of_row[by_cell[keys]]))]
        rows = rows.reshape(len(run["seeds"]), -1)
        is_grid = (clip_of_row[rows] == clip_of_row[rows[0]]).all() and (range(len(rows)) == seed_of_row[rows].T).all()
        if not is_grid or np.isnan(values[rows]).any():
            raise ValueError(f"the rows of {' '.join(keys)} are not one for each seed and clip")
        cells[keys] = Cell(clip_of_row[rows[0]], truth[rows[0]], values[rows])
    means = {tuple(keys): [tuple(part) for part in parts] for keys, parts in run["means"]}
    named = [*(part for parts in means.values() for part in parts), *(tuple(k) for pair in run["claims"] for k in pair)]
    if absent := [keys for keys in named if keys not in cells and keys not in means]:
        raise ValueError(f"it has no rows of {' '.join(absent[0])}")
    return Results(
        run["study"],
        key_names,
        classes,
        clips.astype({name: str for name in identity if name in text}),
        cells,
        run,
        means,
    )
