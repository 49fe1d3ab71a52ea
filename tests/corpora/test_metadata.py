import numpy as np
import pytest

import serjax
from serjax import InputError, load_corpus
from serjax.corpora.metadata import groups_of
from serjax.corpora.several import load_corpora

CLIPS = "file,speaker,label\n" + "".join(f"w/{s}_{n}.wav,{s},{'ab'[n]}\n" for s in ("03", "04", "ann") for n in (0, 1))


@pytest.fixture
def joined(tmp_path):
    (tmp_path / "m.csv").write_text(CLIPS)

    def load(table, **options):
        (tmp_path / "people.csv").write_text(table)
        return load_corpus(tmp_path / "m.csv", metadata=tmp_path / "people.csv", **options)

    return load


def test_speakers_are_joined_as_a_spreadsheet_spells_them(joined):
    corpus = joined("Name;Speaker;Age;Sex\nBo;3;41,5;m\nAnn;ANN;20;f\nZed;9;30;f\n")
    np.testing.assert_array_equal(corpus.clips["Age"], [41.5, 41.5, np.nan, np.nan, 20, 20])
    assert corpus.clips["Sex"].tolist() == ["m", "m", "", "", "f", "f"]
    assert "2 clips have no row" in corpus.notes[-1]
    assert {name: mask.sum() for name, mask in groups_of(corpus, "sex").items()} == {"f": 2, "m": 2}


def test_files_are_joined_by_name_and_never_change_a_role(joined):
    corpus = joined("file,label,room\n04_1,x,hall\n03_0.wav,y,lab\n03_0.wav,y,lab\n")
    assert corpus.clips["room"].tolist() == ["lab", "", "", "hall", "", ""]
    assert corpus.classes == ("a", "b")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("speaker,age\n03,1\n3,2\n", "rows of 03, 3 differ"),
        ("speaker,age\nx,1\n", "none of"),
        ("who,age\n03,1\n", "whose"),
    ],
)
def test_a_table_that_cannot_be_joined_is_refused(joined, table, message):
    with pytest.raises(InputError, match=message):
        joined(table)


def test_one_id_in_two_corpora_is_not_taken_for_one_person(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(CLIPS)
    sources, people = [tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "people.csv"
    people.write_text("speaker,age\n03,50\n")
    with pytest.raises(InputError, match="column named corpus"):
        load_corpora(sources, metadata=people)
    people.write_text("corpus,speaker,age\nb,03,50\n")
    assert ["age" in corpus.clips for corpus in load_corpora(sources, metadata=people)] == [False, True]


@pytest.mark.parametrize(
    ("where", "speakers"),
    [
        ("age>=30", {"03"}),
        ("sex=F", {"ann"}),
        ("sex!=f", {"03"}),
        (["age<99", "speaker=03,04"], {"03"}),
        ("age=20", {"ann"}),
    ],
)
def test_filters(joined, where, speakers):
    assert set(joined("speaker,age,sex\n03,41,m\nann,20,f\n", where=where).speakers) == speakers


@pytest.mark.parametrize("where", ["sex=femal", "sex>3", "height=2", "age>99", "sex"])
def test_a_filter_that_cannot_be_meant_is_refused(joined, where):
    with pytest.raises(InputError, match=r"sex|height|age"):
        joined("speaker,age,sex\n03,41,m\nann,20,f\n", where=where)


def test_the_published_corpora_carry_their_metadata(corpora):
    def first(name):
        return load_corpus(corpora / name).clips.iloc[0].drop(["file", "path", "speaker", "label"]).to_dict()

    assert first("crema-d").items() >= {"sentence": "DFA", "intensity": "unspecified", "sex": "male", "age": 51}.items()
    assert first("emodb") == {"sentence": "a01", "sex": "male", "age": 31}
    assert first("ravdess") == {"intensity": "normal", "sentence": "kids", "sex": "male"}
    assert serjax.load_corpus(corpora / "nemo").clips["sentence"].nunique() > 20
