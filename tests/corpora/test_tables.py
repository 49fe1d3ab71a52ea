import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest

import serjax
from experiments.benchmarks.peers import weka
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
    audio = extract(
        emodb.take(np.array([emodb.clips["file"].tolist().index(f"wav/{stem}.wav") for stem in stems])),
        "opensmile:is09",
    )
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
    roles = {"fold", "arousal", "valence", "votes_a", "votes_b"}
    assert set(corpus.clips) - set(CLIPS) - roles == {*extra[4:5], *extra[7:], "frameTime", "code", "remark"}


CODES = np.arange(30) % 2
NOT_FEATURES = {
    "ratings": {"EmoVal": X[:, 0] + CODES, "EmoAct": X[:, 1]},
    "grades": {f"r{n}": 1 + 3 * CODES + (X[:, n] > 0) for n in range(14)},
    "raters": {f"rater{n}": X[:, n] + CODES for n in range(20)},
    "one-hot labels": {"is_a": 1 - CODES, "is_b": CODES},
    "a code in the family": {"f20": CODES},
    "a counter in the family": {"f20": np.arange(30)},
    "numbered rows": {"frameIndex": np.arange(30)},
    "a counter": {"n": np.arange(30)},
}


@pytest.mark.parametrize("kind", NOT_FEATURES)
def test_what_gives_the_label_away_is_metadata(tmp_path, kind):
    corpus = load_corpus(saved(tmp_path, TABLE.assign(**NOT_FEATURES[kind])))
    np.testing.assert_array_equal(corpus.table.values, X)
    pd.testing.assert_frame_equal(
        corpus.clips.drop(columns=list(CLIPS)), pd.DataFrame(NOT_FEATURES[kind]), atol=1e-6, check_dtype=False
    )


@pytest.mark.parametrize("names", [("pleasure", "power"), ("V1", "V2"), ("p0", "p1")])
def test_unknown_measurements_are_asked_about(tmp_path, names):
    path = saved(tmp_path, TABLE.assign(**dict(zip(names, X.T))))
    with pytest.raises(InputError, match=rf"t\.csv.*{names[0]}, {names[1]}\. Give --feature-columns 'f\*'"):
        load_corpus(path)
    assert load_corpus(path, feature_columns=["f*"]).table.columns == tuple(NAMES)
    assert load_corpus(path, feature_columns=["f*", names[1]]).table.columns == (*NAMES, names[1])


def test_columns_without_evidence_are_features_only_when_named(tmp_path):
    path = saved(tmp_path, CLIPS.assign(pitch=X[:, 0], power=X[:, 1]))
    with pytest.raises(InputError, match=r"audio that it lists is not there.*pitch, power.*--feature-columns"):
        extract(load_corpus(path))
    np.testing.assert_array_equal(extract(load_corpus(path), path, feature_columns=["p*"]).x, X[:, :2])
    assert extract(load_corpus(path), saved(tmp_path, TABLE, "other.csv")).x.shape == X.shape


def test_a_small_family_is_a_table_and_with_its_audio_a_manifest_too(tmp_path, manifest):
    clips = load_corpus(manifest).clips[:30]
    table = clips.drop(columns="file").assign(**{f"mfcc{n}": X[:, n] for n in range(3)})
    corpus = load_corpus(saved(tmp_path, table))
    np.testing.assert_array_equal(extract(corpus).x, X[:, :3])
    np.testing.assert_array_equal(extract(corpus, "is09").x, extract(load_corpus(manifest)).x[:30])


def test_a_table_without_a_header_is_refused(tmp_path):
    with pytest.raises(InputError, match="there is no header"):
        load_corpus(saved(tmp_path, TABLE[NAMES], header=False))


def test_an_npz_that_declares_more_than_it_holds_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive, archive.open("features.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": (10**7, 999)})
    with pytest.raises(InputError, match=r"t\.npz.*declares 9,990,000,000 values"):
        load_corpus(tmp_path / "t.npz")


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
    corpus = load_corpus(tmp_path / "t.arff", feature_columns=["a b"])
    assert corpus.clips[["file", "label"]].values.tolist() == [["one, two", "anger"], ["it's", ""], ["three", ""]]
    assert corpus.table.columns == ("a b",)
    np.testing.assert_allclose(corpus.table.values.ravel(), [0.015, 2, 3])


ARFF = """% A comment
@relation 'a b'
@attribute name string % another
@attribute\t"speaker"\t{7,8}
@attribute frameLength real
@attribute f1 integer
@attribute f2 numeric
@attribute f3 {0,1}
@attribute class {"very, angry",'sad %'}
@data
"a \\"b\\"",7,1.5,1,2.5,0,"very, angry" % the first
c\t8\t1.5\t3\t4.5\t1\t'sad %'
'd' , 8 , 1.5 , 5 , 6.5 , 1 , ? , {2}
{0 e,4 7.5,6 'sad %'}
"""


@pytest.mark.parametrize("name", ["t.arff", "t.csv", "t.out"])
def test_arff_as_weka_specifies_it_under_any_suffix(tmp_path, name):
    (tmp_path / name).write_text(ARFF)
    corpus = load_corpus(tmp_path / name)
    assert corpus.table.values.tolist() == [[1, 2.5], [3, 4.5], [5, 6.5], [0, 7.5]]
    expected = [['a "b"', "7", "very, angry"], ["c", "8", "sad %"], ["d", "8", ""], ["e", "7", "sad %"]]
    assert corpus.clips[["file", "speaker", "label"]].values.tolist() == expected
    assert corpus.clips["instance_weight"][2] == 2


@pytest.mark.skipif(not weka.available(), reason="needs Java and Weka")
def test_weka_reads_that_arff_alike(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF)
    command = [
        "java",
        "-cp",
        weka.JAR,
        "weka.filters.unsupervised.instance.SparseToNonSparse",
        "-i",
        tmp_path / "t.arff",
    ]
    (tmp_path / "weka.arff").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    ours, theirs = (load_corpus(tmp_path / name) for name in ("t.arff", "weka.arff"))
    np.testing.assert_array_equal(ours.table.values, theirs.table.values)
    pd.testing.assert_frame_equal(ours.clips[list(CLIPS)], theirs.clips[list(CLIPS)])


@pytest.mark.parametrize("name", ["'unknown'", "noname", "NULL"])
def test_rows_all_named_unknown_are_kept_but_cannot_be_joined(tmp_path, name):
    path = saved(tmp_path, pd.concat([TABLE, TABLE]).assign(file=name))
    assert len(load_corpus(path)) == 30
    with pytest.raises(InputError, match="clips have no names"):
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
    with pytest.raises(InputError, match="Give --scale"):
        serjax.with_dimension(corpus, "valence")
