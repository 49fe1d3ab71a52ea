import numpy as np
import pandas as pd
import pytest

import serjax
from serjax import InputError, extract, load_corpus

X = np.random.default_rng(0).normal(size=(30, 20)).astype(np.float32)
NAMES = [f"f{at}" for at in range(20)]
CLIPS = pd.DataFrame(
    {"file": [f"wav/c{n}.wav" for n in range(30)], "speaker": np.arange(30) // 10, "label": ["a", "b"] * 15}
)
TABLE = pd.concat([CLIPS, pd.DataFrame(X, columns=NAMES)], axis=1)


def saved(tmp_path, table, name="t.csv", **options):
    table.to_csv(tmp_path / name, index=False, **options)
    return tmp_path / name


def test_the_four_opensmile_samples_give_the_rows_of_the_audio(samples, corpora):
    emodb = load_corpus(corpora / "emodb")
    stems = ["03a01Wa", "03a01Nc", "03a02Ta", "08a01Wa", "08a01Na", "08a02Tb"]
    audio = extract(emodb.take(np.array([emodb.clips["file"].tolist().index(f"wav/{stem}.wav") for stem in stems])))
    paths = list(samples.glob("is09-*"))
    assert len(paths) == 4
    for path in paths:
        table = load_corpus(path).table
        assert table.columns == audio.columns
        np.testing.assert_allclose(table.values, audio.x, rtol=1e-5)
        np.testing.assert_allclose(extract(audio.corpus, path).x, audio.x, rtol=1e-5)


def test_numeric_annotation_is_never_a_feature(tmp_path):
    extra = [
        "fold",
        "frameTime",
        "arousal",
        "Valence",
        "dominance",
        "votes_a",
        "vote_b",
        "label_id",
        "speakerAge",
        "time",
    ]
    table = TABLE.assign(**dict.fromkeys(extra, 1), code=[4, 9] * 15, remark="fine")
    corpus = load_corpus(saved(tmp_path, table))
    np.testing.assert_array_equal(corpus.table.values, X)
    assert "20 columns are features" in corpus.notes[0]
    assert all(name in corpus.notes[0] for name in [*extra, "code", "remark"])


def test_an_embedding_is_kept_whatever_its_columns_are_called(tmp_path):
    for names in ([f"emotion_{at}" for at in range(20)], list(range(20))):
        table = TABLE.rename(columns=dict(zip(NAMES, names))).assign(label=[0, 1] * 15)
        np.testing.assert_array_equal(load_corpus(saved(tmp_path, table)).table.values, X)


def test_every_format_gives_the_same_matrix(tmp_path):
    TABLE.to_parquet(tmp_path / "t.parquet")
    TABLE.set_index("file").to_parquet(tmp_path / "indexed.parquet")
    CLIPS.assign(embedding=list(X)).to_parquet(tmp_path / "vectors.parquet")
    np.savez(
        tmp_path / "t.npz",
        X=X,
        files=CLIPS["file"].to_numpy(str),
        speakers=CLIPS["speaker"],
        labels=CLIPS["label"].to_numpy(str),
    )
    saved(tmp_path, TABLE, "german.csv", sep=";", decimal=",")
    saved(tmp_path, pd.concat([TABLE, TABLE]), "twice.csv")
    for path in tmp_path.iterdir():
        corpus = load_corpus(path)
        np.testing.assert_array_equal(corpus.table.values, X)
        assert corpus.clips[list(CLIPS)].values.tolist() == CLIPS.astype(str).values.tolist()


def test_arff_quirks(tmp_path):
    head = "% note\r\n@RELATION x\r\n@attribute name string\r\n@attribute frameIndex numeric\r\n"
    head += "@attribute 'a b' numeric\r\n"
    rows = "'one, two',0,1.5e-002,anger\r\n'it\\'s',0,2,?\r\nthree,0,3,unknown\r\n"
    (tmp_path / "t.arff").write_text(f"{head}@attribute class numeric\r\n@data\r\n{rows}{rows}")
    corpus = load_corpus(tmp_path / "t.arff")
    assert corpus.clips.values.tolist() == [["one, two", "anger"], ["it's", ""], ["three", ""]]
    assert corpus.table.columns == ("a b",)
    np.testing.assert_allclose(corpus.table.values.ravel(), [0.015, 2, 3])


def test_rows_all_named_unknown_are_kept_but_cannot_be_joined(tmp_path):
    path = saved(tmp_path, pd.concat([TABLE, TABLE]).assign(file="'unknown'"))
    assert len(load_corpus(path)) == 30
    with pytest.raises(InputError, match="no row of features for 30 clips"):
        extract(load_corpus(saved(tmp_path, CLIPS, "m.csv")), path)


@pytest.mark.parametrize("rename", ["wav/{}.wav", "C:\\data\\wav\\{}.wav", "{}", "'{}.flac'"])
def test_features_are_joined_by_file_never_by_position(tmp_path, rename):
    features = TABLE.drop(columns=["speaker", "label"]).assign(file=[rename.format(f"c{n}") for n in range(30)])
    manifest, table = saved(tmp_path, CLIPS, "m.csv"), saved(tmp_path, features.sample(frac=1, random_state=0))
    np.testing.assert_array_equal(extract(load_corpus(manifest), table).x, X)
    np.testing.assert_array_equal(load_corpus(table, labels=manifest).table.values, X)


def test_a_row_without_one_partner_is_named(tmp_path):
    corpus = load_corpus(saved(tmp_path, CLIPS, "m.csv"))
    with pytest.raises(InputError, match=r"no row of features for 1 clips: wav/c29\.wav"):
        extract(corpus, saved(tmp_path, TABLE[:29]))
    assert "wav/c29.wav" in extract(corpus.take(np.arange(29)), saved(tmp_path, TABLE)).corpus.notes[-1]
    twins = pd.concat([TABLE[1:], TABLE[:2].assign(file=["x/c0.wav", "y/c0.wav"])])
    with pytest.raises(InputError, match="could be any of the rows"):
        extract(corpus, saved(tmp_path, twins))


def test_equal_stems_in_different_folders_are_not_taken_for_each_other(tmp_path):
    corpus = load_corpus(saved(tmp_path, CLIPS[:2].assign(file=["anna/1.wav", "ben/2.wav"]), "m.csv"))
    with pytest.raises(InputError, match=r"anna/1\.wav"):
        extract(corpus, saved(tmp_path, TABLE[:2].assign(file=["ben/1.wav", "ben/2.wav"])))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.assign(file="a.wav", speaker=1, label="a"), "not one a frame"),
        (TABLE.assign(file="a.wav", start=np.arange(30) / 100, end=np.arange(30) / 100 + 0.025), "rows are frames"),
        (TABLE.assign(file="unknown", frameTime=np.arange(30) / 100), "rows are frames"),
        (TABLE.assign(f3=np.where(np.arange(30) == 4, np.nan, 1.5)), "line 6: 'f3'"),
        (TABLE.assign(f3=np.where(np.arange(30) == 4, np.inf, 1.5)), "line 6: 'f3' is not a finite number"),
        (TABLE[:0], "no rows"),
    ],
)
def test_unusable_tables_are_refused(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        load_corpus(saved(tmp_path, table))


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("serjax.corpora.sheets.MOST_VALUES", 100)
    with pytest.raises(InputError, match="past the limit"):
        load_corpus(saved(tmp_path, TABLE))


def test_ratings_are_split_at_zero_and_a_scale_without_zero_is_refused(tmp_path):
    corpus = load_corpus(saved(tmp_path, CLIPS[:4].assign(arousal=[-0.2, 0, 0.7, None], valence=[1, 2, 5, 3])))
    assert serjax.with_dimension(corpus, "arousal").labels.tolist() == ["negative", "positive", "positive", ""]
    with pytest.raises(InputError, match="subtract the middle"):
        serjax.with_dimension(corpus, "valence")
