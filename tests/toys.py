"""Small data with known structure, for tests."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd

import serjax
from serjax.corpora.corpus import FeatureMatrix

EMOTIONS = ("anger", "happiness", "neutral", "sadness")


def blobs(counts=(90, 30, 20), features=20, seed=0, spread=1.0, speakers=7):
    """Gaussian classes in shuffled order, as NumPy `Data`."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    x = np.random.default_rng(99).normal(0, spread, (len(counts), features))[labels] + rng.normal(
        size=(len(labels), features)
    )
    targets = np.eye(len(counts), dtype=np.float32)[labels]
    return serjax.Data(
        x.astype(np.float32), targets, np.ones(len(x), bool), np.arange(len(x), dtype=np.int32) % speakers
    )


def toy_dataset(name="toy", classes=EMOTIONS[:3], counts=(5, 5, 15), speakers=8, features=20, seed=0, spread=0.6):
    """Every speaker has `counts` clips of `classes`, and an offset of their own."""
    rng = np.random.default_rng(seed)
    labels = np.tile(np.repeat(np.arange(len(counts)), counts), speakers)
    who = np.repeat(np.arange(speakers), sum(counts))
    centres = np.random.default_rng(99).normal(0, spread, (len(counts), features))
    x = centres[labels] + rng.normal(0, 0.7, (speakers, features))[who] + rng.normal(size=(len(labels), features))
    clips = pd.DataFrame(
        {
            "file": [f"{at}.wav" for at in range(len(x))],
            "speaker": [f"s{n:02}" for n in who],
            "label": np.array(classes)[labels],
        }
    )
    table = FeatureMatrix(x.astype(np.float32), tuple(f"f{at}" for at in range(features)))
    return serjax.extract(serjax.Corpus(name, clips, table))


def with_columns(dataset, **columns):
    return replace(dataset, corpus=replace(dataset.corpus, clips=dataset.corpus.clips.assign(**columns)))


def ua(results, **keys):
    (row,) = results.select(**keys)
    return results.table.set_index(list(results.key_names))["ua"][row if len(row) > 1 else row[0]]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def tree(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return root


def rows(corpus):
    return corpus.clips[["file", "speaker", "label"]].values.tolist()
