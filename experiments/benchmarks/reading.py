"""Reading large manifests, and the patterns that `inspect` proposes for home-made layouts of real corpora."""

import os
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import serjax
from experiments.benchmarks.measure import FOUR, SCRATCH, Table, process
from serjax.corpora.labels import canonical

ROWS = 300_000
LAYOUTS = (
    "{label}/{speaker}_{number}",
    "{speaker}/{label}/{number}",
    "{sentence}-{speaker}-{label}-{number}",
    "{sentence}/{label}/take{number} p{speaker}",
    "audio/{label}_{number}_{sentence}",
)


def manifests() -> Table:
    folder, numbers = SCRATCH / "large", np.arange(ROWS)
    (folder / "wav").mkdir(parents=True)
    table = pd.DataFrame({"wav": [f"wav/{n}.wav" for n in numbers], "speaker": numbers % 2000, "length": 2.5})
    table["emo"] = np.array(["anger", "neutral", "sadness"])[numbers % 3]
    for file in table["wav"]:
        (folder / file).touch()
    table.to_csv(folder / "m.csv", index=False)
    table.to_json(folder / "m.jsonl", orient="records", lines=True)
    table.to_json(folder / "m.json", orient="index", indent=2)
    table.to_parquet(folder / "m.parquet")
    for name, column in (("wav.scp", "wav"), ("utt2spk", "speaker"), ("utt2emo", "emo")):
        table[column].to_csv(folder / name, sep=" ", header=False)
    rng, schema = np.random.default_rng(0), pa.schema({"audio": pa.binary(), "label": pa.string()})
    with pq.ParquetWriter(folder / "inside.parquet", schema) as writer:
        for _ in range(100):
            writer.write_table(pa.table([[rng.bytes(200_000) for _ in range(100)], ["anger"] * 100], schema=schema))
    script = "import serjax, sys; serjax.load_corpus(sys.argv[1])"
    names = {"CSV": "m.csv", "JSON Lines": "m.jsonl", "JSON": "m.json", "parquet": "m.parquet", "Kaldi": "wav.scp"}
    names["2 GB of audio in parquet"] = "inside.parquet"
    runs = [process("-c", script, folder / name, SERJAX_CACHE=str(folder / "cache")) for name in names.values()]
    shutil.rmtree(folder)
    return [list(names), runs]


def proposals() -> Table:
    rows: Table = [["layout", *(folder.name for folder in FOUR)]]
    corpora = [serjax.load_corpus(folder).clips for folder in FOUR]
    for at, layout in enumerate(LAYOUTS):
        rows.append([f"`{layout}`"])
        for folder, clips in zip(FOUR, corpora):
            root, files = SCRATCH / f"{folder.name}-{at}", {}
            for number, clip in enumerate(clips.sample(frac=1, random_state=0).to_dict("records")):
                files[file := layout.format(number=number, **clip) + clip["file"][-4:]] = clip["speaker"], clip["label"]
                (root / file).parent.mkdir(parents=True, exist_ok=True)
                os.symlink(os.path.abspath(clip["path"]), root / file)
            if (proposal := serjax.inspect_corpus(serjax.load_corpus(root)).proposal) is None:
                rows[-1].append("none")
                continue
            found = proposal.corpus
            speakers, labels = zip(*map(files.get, found.clips["file"]))
            is_right = (pd.factorize(np.array(speakers))[0] == pd.factorize(found.speakers)[0]).all()
            rows[-1].append("right" if is_right and labels == tuple(map(canonical, found.labels)) else "wrong")
    return rows


GROUPS = {"manifests": manifests, "proposals": proposals}
