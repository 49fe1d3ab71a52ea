"""A proposed pattern gives the right speakers and labels, or there is none."""

import numpy as np
import pandas as pd
import pytest

from serjax import inspect_corpus, load_corpus
from serjax.cli import main
from serjax.corpora.folders import Folder
from serjax.corpora.proposal import propose_pattern

CLIPS = pd.DataFrame(
    [(who, label, text) for who in range(8) for label in ("angry", "sad", "neutral") for text in range(8)],
    columns=["who", "label", "text"],
)
CLIPS = CLIPS.assign(sex=np.array(["f", "m"])[CLIPS["who"] % 2], nth=CLIPS["who"] // 2, day=CLIPS["text"] % 2)
CLIPS = CLIPS.assign(row=range(len(CLIPS)), side=np.where(CLIPS["who"] < 6, "train", "test"))
_RNG = np.random.default_rng(0)
PITCHES = 0.5 * (CLIPS["sex"] == "f") + _RNG.normal(0, 0.13, 8)[CLIPS["who"]] + _RNG.normal(0, 0.1, len(CLIPS))


def proposed(layout, pitches=PITCHES):
    files = [layout.format(**row) + ".wav" for row in CLIPS.to_dict("records")]
    proposal = propose_pattern(Folder.here().corpus("c", files), np.array(pitches))
    if proposal is not None:
        assert pd.factorize(proposal.corpus.speakers)[0].tolist() == CLIPS["who"].tolist()
        assert proposal.corpus.labels.tolist() == CLIPS["label"].tolist()
    return proposal and proposal.pattern


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("{label}/{who}_{text}", "{label}/{speaker}_*"),
        ("{label}/{text}_{who}", "{label}/*_{speaker}"),
        ("s{text}/p{who}-{label}", "{speaker}-{label}"),
        ("{sex}/{who}/{label} {text}", "{speaker}/{label} *"),
        ("{who}/rec{who}{day}/{label}/{row}", "{speaker}/*/{label}/*"),
        ("{sex}_{nth}_{label}_{text}", "{speaker:[^_/]+_[^_/]+}_{label}_*"),
        ("{side}/{label}/v{who}take{row}", "{split}/{label}/{speaker:[A-Za-z]+\\d+}*"),
        ("{label}/{row}", None),
        ("{label}/{sex}_{row}", None),
        ("{label}/{text}_{row}", None),
        ("{sex}/{label}/{nth}_{row}", None),
        ("{who}/{row}", None),
    ],
)
def test_a_speaker_is_told_from_a_sentence_a_sex_and_a_session_by_pitch(layout, pattern):
    assert proposed(layout) == pattern


def test_without_voices_only_a_name_that_says_so_is_a_speaker():
    silent = np.full(len(CLIPS), np.nan)
    assert proposed("{label}/s{who}_{text}", silent) is None
    assert proposed("{label}/actor_{who}_{text}", silent) == "{label}/{speaker:[^_/]+_[^_/]+}_*"


def test_inspect_proposes_and_does_not_apply(corpora, tmp_path, capsys):
    known = load_corpus(corpora / "emodb")
    for row in known.clips.itertuples():
        (tmp_path / row.label).mkdir(exist_ok=True)
        (tmp_path / row.label / f"{row.sentence}_{row.speaker}_{row.Index}.wav").symlink_to(row.path)
    assert main(["inspect", str(tmp_path)]) == 0
    assert "  --pattern '{label}/*_{speaker}_*'\nIt gives 10 speakers: 03, 08" in capsys.readouterr().out
    assert "speaker" not in inspect_corpus(load_corpus(tmp_path)).corpus.clips
