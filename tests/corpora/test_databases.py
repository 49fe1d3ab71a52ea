import pickle
from pathlib import Path

import audformat
import numpy as np
import pytest
import soundfile

from serjax import InputError, extract, load_corpus
from serjax.corpora.several import load_corpora

FILES = ["a.wav", "b.wav"]


def database(root, segmented):
    db = audformat.Database("toy")
    db["files"] = audformat.Table(audformat.filewise_index(FILES))
    db["files"]["speaker"] = audformat.Column()
    db["files"]["speaker"].set([3, 8])
    for file, split, label in zip(FILES, ("train", "test"), ("anger", "sadness")):
        db.splits[split] = audformat.Split(split)
        index = (
            audformat.segmented_index([file] * 2, ["0s", "0.5s"], ["0.5s", "1s"])
            if segmented
            else audformat.filewise_index(file)
        )
        db[f"emotion.{split}"] = audformat.Table(index, split_id=split)
        db[f"emotion.{split}"]["emotion"] = audformat.Column()
        db[f"emotion.{split}"]["emotion"].set(label)
    db.save(str(root))
    for seed, file in enumerate(FILES):
        soundfile.write(root / file, np.random.default_rng(seed).normal(0, 0.1, 16000), 16000)
    return db


@pytest.mark.parametrize("segmented", [False, True])
def test_labels_speakers_and_splits_come_from_their_tables(tmp_path, segmented):
    database(tmp_path, segmented)
    dataset = extract(load_corpus(tmp_path))
    expected = np.repeat([["a.wav", "3", "anger", "train"], ["b.wav", "8", "sadness", "test"]], 1 + segmented, axis=0)
    assert sorted(dataset.corpus.clips[["file", "speaker", "label", "split"]].values.tolist()) == expected.tolist()
    assert set(dataset.audio["seconds"]) == {0.5 if segmented else 1}


def test_tables_that_disagree_need_a_choice(tmp_path):
    db = database(tmp_path, False)
    db["heard"] = audformat.Table(audformat.filewise_index(FILES))
    db["heard"]["emotion"] = audformat.Column()
    db["heard"]["emotion"].set("neutral")
    db.save(str(tmp_path), storage_format="csv")
    with pytest.raises(InputError, match=r"disagree.*heard"):
        load_corpus(tmp_path)
    assert load_corpus(tmp_path, labels="heard").classes == ("neutral",)


def test_a_database_published_with_audb(tmp_path, monkeypatch):
    audb = pytest.importorskip("audb", reason="needs the audb extra")
    database(tmp_path / "build", False)
    repository = audb.Repository("local", str(tmp_path / "host"), "file-system")
    (tmp_path / "host" / "local").mkdir(parents=True)
    monkeypatch.setattr(audb.config, "REPOSITORIES", [repository])
    monkeypatch.setenv("AUDB_CACHE_ROOT", str(tmp_path / "cache"))
    monkeypatch.setenv("AUDB_SHARED_CACHE_ROOT", str(tmp_path / "shared"))
    audb.publish(str(tmp_path / "build"), "1.0.0", repository, verbose=False)
    assert sorted(extract(load_corpus("audb:toy")).corpus.speakers) == ["3", "8"]
    with pytest.raises(InputError, match="audb:absent"):
        load_corpus("audb:absent")


def add_table(db, name, files, label, split=None):
    db[name] = audformat.Table(audformat.filewise_index(files), split_id=split)
    db[name]["emotion"] = audformat.Column()
    db[name]["emotion"].set(label)


def test_other_signals_are_not_pooled_and_the_published_split_is_kept(tmp_path):
    db = database(tmp_path, False)
    add_table(db, "laryngo.emotion", ["laryngo/a.wav"], "anger")
    add_table(db, "whole", FILES, ["anger", "no_agreement"])
    db.save(str(tmp_path))
    with pytest.raises(InputError, match=r"different signals.*emotion, laryngo\.emotion, whole"):
        load_corpus(tmp_path)
    for labels, second in (("emotion", "sadness"), ("emotion.train,emotion.test", "sadness"), ("whole", "")):
        found = load_corpus(tmp_path, labels=labels).clips[["file", "label", "split"]].values.tolist()
        assert sorted(found) == [["a.wav", "anger", "train"], ["b.wav", second, "test"]]


def test_each_of_several_databases_has_its_own_table(tmp_path):
    for name, table in (("one", "heard"), ("two", "seen")):
        add_table(db := database(tmp_path / name, False), table, FILES, table)
        db.save(str(tmp_path / name))
    for labels, classes in (("heard,seen", ("seen",)), ("one=heard,two=emotion", ("anger", "sadness"))):
        corpora = load_corpora([tmp_path / "one", tmp_path / "two"], labels=labels)
        assert [corpus.classes for corpus in corpora] == [("heard",), classes]
        assert load_corpus(**corpora[1].origin).classes == classes


class Marker:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_neither_pickles_nor_yaml(tmp_path):
    database(tmp_path, False)
    (tmp_path / "db.files.pkl").write_bytes(pickle.dumps(Marker(tmp_path / "ran")))
    assert sorted(load_corpus(tmp_path).speakers) == ["3", "8"]
    (tmp_path / "db.files.parquet").unlink()
    with pytest.raises(InputError, match="Pickles can run code"):
        load_corpus(tmp_path)
    with (tmp_path / "db.yaml").open("a") as header:
        header.write(f"note: !!python/object/apply:os.mkdir ['{tmp_path / 'ran'}']\n")
    with pytest.raises(InputError, match="cannot be read as an audformat database"):
        load_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()
