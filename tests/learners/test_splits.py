import numpy as np
import pytest

from serjax import InputError, speaker_splits
from tests.toys import toy_dataset, with_columns

DATASET = toy_dataset()
SPEAKERS = DATASET.corpus.speakers


def sides(splits):
    return [(sorted(set(SPEAKERS[split.train])), sorted(set(SPEAKERS[split.test]))) for split in splits.folds]


def test_sorted_speakers_are_dealt_into_five_folds():
    found = sides(speaker_splits(DATASET))
    assert [test for _, test in found] == [["s00", "s05"], ["s01", "s06"], ["s02", "s07"], ["s03"], ["s04"]]
    assert all(sorted(train + test) == sorted(set(SPEAKERS)) for train, test in found)
    assert len(speaker_splits(DATASET, folds="speaker").folds) == 8


@pytest.mark.parametrize("wanted", ["s05-s07", "s05-7", "s05, s06,s07", "s0[5-7]", ["s05", "s06", "s07"]])
def test_ways_to_name_test_speakers(wanted):
    assert sides(speaker_splits(DATASET, wanted))[0][1] == ["s05", "s06", "s07"]


def test_the_corpus_own_split_and_folds_are_used():
    split = np.select([SPEAKERS < "s05", SPEAKERS == "s05"], ["train", "dev"], "test")
    found = speaker_splits(with_columns(DATASET, split=split))
    assert sides(found) == [(["s00", "s01", "s02", "s03", "s04"], ["s06", "s07"])]
    assert "25 dev clips" in found.notes[0]
    by_session = speaker_splits(with_columns(DATASET, fold=np.where(SPEAKERS < "s02", "one", "two")))
    assert sides(by_session)[0][1] == ["s00", "s01"]


@pytest.mark.parametrize("column", ["split", "fold"])
def test_a_speaker_on_both_sides_is_refused(column):
    with pytest.raises(InputError, match=f"more than one {column}: s03"):
        speaker_splits(with_columns(DATASET, **{column: np.where(np.arange(200) < 80, "train", "test")}))


def test_a_recording_under_two_speakers_is_never_on_both_sides():
    dataset = DATASET.take(np.arange(200))
    dataset.audio[[30, 60]] = dataset.audio[0]
    splits = speaker_splits(dataset)
    for split in splits.folds:
        assert not np.isin(dataset.recordings[split.train], dataset.recordings[split.test]).any()
    assert sorted(np.concatenate([split.test for split in splits.folds])) == list(range(200))
    assert "kept out of training" in splits.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_speakers": "s99"}, "no speaker is 's99'"),
        ({"test_speakers": "s*"}, "no speaker to train on"),
        ({"folds": 9}, "from 2 to 8"),
        ({"folds": 2, "test_speakers": "s01"}, "not both"),
    ],
)
def test_impossible_splits_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        speaker_splits(DATASET, **options)


def test_clips_of_unknown_speakers_are_on_neither_side():
    known = np.arange(200) % 3 > 0
    dataset = with_columns(DATASET, speaker=np.where(known, SPEAKERS, ""))
    for options in ({}, {"test_speakers": "s0[01]"}):
        for split in speaker_splits(dataset, **options).folds:
            assert sorted([*np.flatnonzero(split.train), *split.test]) == np.flatnonzero(known).tolist()


def test_a_split_column_of_unknown_codes_matters_only_if_it_is_used():
    dataset = with_columns(DATASET, split=np.where(SPEAKERS < "s05", "0", "1"))
    assert len(speaker_splits(dataset, folds=4).folds) == 4
    with pytest.raises(InputError, match="'0', '1', not train, dev or test"):
        speaker_splits(dataset)
