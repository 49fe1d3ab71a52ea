"""Manifests as other tools write them. Each must give what the same rows give as CSV."""

import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pympi
import pytest
from praatio import textgrid

import serjax
from serjax import InputError, load_corpus, speaker_splits
from serjax.features.cache import cache_sizes, clear_cache
from tests.toys import tree

CLIPS = [("wav/a.wav", "01", "anger"), ("wav/é b.wav", "1", "sadness"), ("wav/c.wav", "NA", "anger")]
TABLE = pd.DataFrame(CLIPS, columns=["file", "speaker", "label"])


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def found(corpus, root, *more):
    clips = corpus.clips.assign(path=corpus.clips["path"].str.removeprefix(f"{root}/"))
    return [tuple(row) for row in clips[["path", "speaker", "label", *more]].values]


@pytest.fixture
def root(tmp_path):
    return tree(tmp_path, *TABLE["file"])


WRITTEN_BY = {
    "SpeechBrain": json.dumps(
        {f[4:-4]: {"wav": f"{{data_root}}/{f}", "length": 2.5, "spk_id": s, "emo": c} for f, s, c in CLIPS}, indent=2
    ),
    "EmoBox": lines({"key": f[4:], "wav": f, "num_frame": 8.0, "emo": c, "spk": s} for f, s, c in CLIPS),
    "NeMo": lines({"audio_filepath": f, "duration": 2, "label": c, "speaker": s} for f, s, c in CLIPS),
    "Hugging Face": lines({"audio": {"path": f, "bytes": None}, "label": c, "speaker_id": s} for f, s, c in CLIPS),
    "a list": TABLE.to_json(orient="records", force_ascii=False),
    "a list under a key": TABLE.to_json(orient="table"),
    "pandas": TABLE.to_json(),
    "columns": json.dumps(TABLE.to_dict("list")),
    "Notepad": "\ufeff" + lines(TABLE.to_dict("records")).replace("\n", "\r\n\r\n"),
    "PowerShell": TABLE.to_json(orient="records", indent=4, force_ascii=False).encode("utf-16"),
}


@pytest.mark.parametrize("tool", WRITTEN_BY)
def test_json_gives_the_rows_of_the_csv(root, tool):
    text = WRITTEN_BY[tool]
    (root / "m.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert found(load_corpus(root / "m.json"), root) == CLIPS


def test_segments_of_nemo_and_speechbrain(root):
    nemo = [
        {"audio_filepath": "wav/a.wav", "duration": 0.5},
        {"audio_filepath": "wav/a.wav", "offset": 1, "duration": 2},
    ]
    spans = {"x": (0, 8000), "y": (16000, 48000)}
    brain = {
        k: {"wav": {"file": "wav/a.wav", "start": a, "stop": b}, "length": (b - a) / 16000}
        for k, (a, b) in spans.items()
    }
    for text in (lines(nemo), json.dumps(brain)):
        (root / "m.json").write_text(text)
        assert load_corpus(root / "m.json").clips[["start", "end"]].values.tolist() == [[0, 0.5], [1, 3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"wav": "a.wav"}\n{"wav": "b.w', "line 2: not valid JSON"),
        ('{"a": {"wav": "a.wav"}, "a": {"wav": "b.wav"}}', "given twice"),
        ('[{"wav": "a.wav"}, 3]', "record 2: expected an object"),
        ('[{"wav": "a.wav", "start": "soon", "end": 1}]', "record 1: the start is 'soon'"),
        ("[]", "no rows"),
    ],
)
def test_wrong_json_is_named(tmp_path, text, cause):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(InputError, match=rf"m\.json.*{cause}"):
        load_corpus(tmp_path / "m.json")


def emobox(root, folds):
    files = [f"downloads/emodb/wav/{name}.wav" for name in ("03a01Fa", "03a02Wa", "08a01Fa", "08a02Wa")]
    tree(root, *files, *(f"data/emodb/fold_{fold}/.keep" for fold in folds))
    (root / "data/emodb/label_map.json").write_text('{"F": "Happy", "W": "Angry"}')
    for fold, tested in folds.items():
        for split, suffix in ((split, suffix) for split in ("train", "test") for suffix in ("json", "jsonl")):
            own = [file for at, file in enumerate(files) if (at in tested) == (split == "test")]
            text = lines({"key": file[-11:], "wav": file, "emo": file[-6]} for file in own)
            (root / f"data/emodb/fold_{fold}/emodb_{split}_fold_{fold}.{suffix}").write_text(text)
    return root / "data/emodb"


def test_emoboxs_folds_and_a_split_that_shares_speakers(tmp_path):
    corpus = load_corpus(emobox(tmp_path / "a", {1: (0, 1), 2: (2, 3)}), pattern="emodb")
    assert corpus.clips[["speaker", "label", "fold"]].values.tolist()[1:3] == [
        ["03", "Angry", "1"],
        ["08", "Happy", "2"],
    ]
    assert corpus.clips["path"][0] == str(tmp_path / "a/downloads/emodb/wav/03a01Fa.wav")
    shared = emobox(tmp_path / "b", {1: (0, 3)})
    for pattern, cause in (("emodb", "in more than one split"), (None, "speakers are unknown")):
        with pytest.raises(InputError, match=cause):
            speaker_splits(load_corpus(shared, pattern=pattern))
        allowed = load_corpus(shared, pattern=pattern, allow_shared_speakers=True)
        assert "not speaker-independent" in speaker_splits(allowed).description
    with pytest.raises(InputError, match="does not train on the other folds"):
        load_corpus(emobox(tmp_path / "c", {1: (0, 1), 2: (1, 2)}))


def test_a_hugging_face_audio_folder_with_and_without_metadata(tmp_path):
    for split, (file, speaker, label) in zip(("train", "validation", "test"), CLIPS):
        tree(tmp_path / "a" / split, file)
        (tmp_path / "a" / split / "metadata.csv").write_text(f"file_name,speaker,label\n{file},{speaker},{label}\n")
        tree(tmp_path / "b" / split, f"{label}/1.wav")
    assert sorted(found(load_corpus(tmp_path / "a"), tmp_path / "a", "split")) == [
        ("test/wav/c.wav", "NA", "anger", "test"),
        ("train/wav/a.wav", "01", "anger", "train"),
        ("validation/wav/é b.wav", "1", "sadness", "dev"),
    ]
    (tmp_path / "b/metadata.csv").write_text("speaker,age\nann,30\n")
    assert load_corpus(tmp_path / "b").clips[["label", "split"]].values.tolist()[2] == ["sadness", "dev"]


def test_manifests_by_split_must_be_one_for_each(root):
    for split, at in (("train", 0), ("test", 1), ("test2", 2)):
        TABLE[at : at + 1].to_json(root / f"{split}.json", orient="records")
    with pytest.raises(InputError, match="could each be the test set"):
        load_corpus(root)
    (root / "test2.json").unlink()
    assert found(load_corpus(root), root, "split") == [(*CLIPS[1], "test"), (*CLIPS[0], "train")]


def test_audio_inside_parquet_gives_the_features_of_the_files(manifest, tmp_path):
    plain = serjax.extract(load_corpus(manifest))
    clips, classes = plain.corpus.clips, ["sadness", "anger", "neutral"]
    described = {"info": {"features": {"label": {"names": classes, "_type": "ClassLabel"}}}}
    (tmp_path / "data").mkdir()
    for name, part in {
        "test-00000-of-00001": clips[:24],
        "train-00000-of-00002": clips[24:40],
        "train-00001-of-00002": clips[40:],
    }.items():
        audio = [{"bytes": (manifest.parent / file).read_bytes(), "path": None} for file in part["file"]]
        table = pa.table(
            {"audio": audio, "speaker_id": list(part["speaker"]), "label": list(map(classes.index, part["label"]))}
        )
        pq.write_table(
            table.replace_schema_metadata({"huggingface": json.dumps(described)}), tmp_path / f"data/{name}.parquet"
        )
    packed = serjax.extract(load_corpus(tmp_path))
    np.testing.assert_array_equal(packed.x, plain.x)
    assert packed.corpus.clips[["speaker", "label"]].equals(clips[["speaker", "label"]])
    assert packed.corpus.clips["split"].tolist() == ["test"] * 24 + ["train"] * 48


def test_audio_inside_parquet_is_streamed_and_cleared_with_the_cache(tmp_path, empty_cache):
    audio = [{"bytes": bytes([n // 2]) * 2**18, "path": "same.wav"} for n in range(128)]
    pq.write_table(pa.table({"audio": audio, "label": ["a", "b"] * 64}), tmp_path / "t.parquet", write_batch_size=4)
    tracemalloc.start()
    corpus = load_corpus(tmp_path / "t.parquet")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(corpus) == 128 and peak < 2**25 / 3 and cache_sizes()["audio"] == 2**25
    clear_cache()
    assert cache_sizes()["audio"] == 0


def kaldi(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text, newline="\r\n")
    return folder


def test_a_kaldi_folder_whose_commands_are_never_run(root):
    folder = kaldi(
        root / "data/all",
        wav_scp="r1 wav/a.wav\nr2\tsox 'wav/é b.wav' -t wav -r 16000 - |\n",
        segments="u1 r1 0 1.5\nu2 r1 2 -1\nu3 r2 0.5 1\n",
        utt2spk="u3 1\nu1 01\nu2 01\n",
        utt2emo="u1 anger\nu3 sadness\n",
        spk2gender="01 f\n1 m\n",
    )
    expected = [(*CLIPS[0], "f", 0), ("wav/a.wav", "01", "", "f", 2), (*CLIPS[1], "m", 0.5)]
    assert found(load_corpus(folder), root, "gender", "start") == expected
    assert np.isnan(load_corpus(folder / "wav.scp").clips["end"][1])
    assert "speaker" not in load_corpus(kaldi(folder, utt2spk="u1 u1\nu2 u2\nu3 u3\n")).clips
    for command in ("sox wav/a.wav -t wav - trim 1 |", "sph2pipe -f wav -c 2 a.sph |", f"touch {root}/ran |"):
        with pytest.raises(InputError, match=r"wav\.scp, r1: commands are not run"):
            load_corpus(kaldi(folder, wav_scp=f"r1 {command}\n"))
    assert not (root / "ran").exists()


TURNS = [(0.5, 1.25, "anger"), (2.0, 3.0, "sadness")]


def praat(path, form="long_textgrid", **tiers):
    grid = textgrid.Textgrid()
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 4))
    grid.save(str(path), form, includeBlankSpaces=True)
    return path


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_praat_tiers(root, form, encoding):
    path = praat(root / "wav/a.TextGrid", form, Speaker=[(0, 1.5, "Zoë"), (1.9, 4, "Bo")], Emotion=TURNS)
    path.write_text(path.read_text(), encoding, newline="\r\n")
    expected = [("wav/a.wav", "Zoë", "anger", 0.5, 1.25), ("wav/a.wav", "Bo", "sadness", 2, 3)]
    assert found(load_corpus(path), root, "start", "end") == found(load_corpus(root), root, "start", "end") == expected


def test_tiers_of_unknown_meaning_are_named_by_the_user(root):
    path = praat(root / "wav/a.TextGrid", ann=TURNS[:1], bo=TURNS[1:])
    assert len(load_corpus(root)) == 3
    with pytest.raises(InputError, match=r"'ann', 'bo'.*--column label=TIER"):
        load_corpus(path)
    corpus = load_corpus(root, columns={"label": "*", "speaker": "tier"})
    assert found(corpus, root) == [("wav/a.wav", "ann", "anger"), ("wav/a.wav", "bo", "sadness")]
    path.write_text(path.read_text()[:-110])
    with pytest.raises(InputError, match=r"a\.TextGrid: (truncated|damaged)"):
        load_corpus(path, columns={"label": "*"})


def test_elan_tiers_have_participants_and_a_linked_recording(root):
    document = pympi.Eaf()
    document.add_linked_file("file:///C:/old/place/c.wav", "./wav/c.wav", "audio/x-wav", time_origin="1000")
    document.add_linguistic_type("note", "Symbolic_Association", timealignable=False)
    for name, (start, end, label) in zip(("ann", "bo"), TURNS):
        document.add_tier(f"words@{name}", part=name)
        document.add_annotation(f"words@{name}", int(1000 * start), int(1000 * end), f"I am {name}")
        document.add_tier(f"emotion@{name}", "note", f"words@{name}", part=name)
        document.add_ref_annotation(f"emotion@{name}", f"words@{name}", int(1000 * start) + 1, label)
    document.to_file(root / "talk.eaf")
    assert found(load_corpus(root / "talk.eaf"), root, "start", "end", "words") == [
        ("wav/c.wav", "ann", "anger", 1.5, 2.25, "I am ann"),
        ("wav/c.wav", "bo", "sadness", 3, 4, "I am bo"),
    ]


def test_a_file_and_a_speaker_are_built_from_columns(root):
    (root / "m.csv").write_text("Folder,take,Session,sex,emotion\nwav,a,1,F,anger\nwav,c,,M,anger\n")
    corpus = load_corpus(root / "m.csv", columns={"file": "{folder}/{take}.wav", "speaker": "s{session}{sex}"})
    assert found(corpus, root, "sex") == [("wav/a.wav", "s1F", "anger", "F"), ("wav/c.wav", "", "anger", "M")]
    with pytest.raises(InputError, match="no column 'day'"):
        load_corpus(root / "m.csv", columns={"file": "take", "speaker": "{day}{sex}"})


def test_every_output_says_that_a_split_shares_speakers(manifest, tmp_path, capsys):
    from serjax.cli import main

    table = pd.read_csv(manifest).assign(split=["train", "train", "test"] * 24)
    shutil.copytree(manifest.parent, tmp_path / "c", ignore=shutil.ignore_patterns(".*"))
    table.to_csv(tmp_path / "c/manifest.csv", index=False)
    command = [
        "evaluate",
        str(tmp_path / "c"),
        "--features",
        "is09",
        "--learners",
        "nb",
        "--out",
        str(tmp_path / "run"),
    ]
    assert main(command) == main([*command, "--allow-shared-speakers", "--folds", "2"]) == 2
    capsys.readouterr()
    for arguments in (
        [*command, "--allow-shared-speakers"],
        ["compare", str(tmp_path / "run"), "--out", str(tmp_path / "run/compared.csv")],
        ["repeat", str(tmp_path / "run")],
    ):
        assert main(arguments) == 0
        assert (shown := capsys.readouterr().out).startswith("NOT SPEAKER-INDEPENDENT") and "unseen" not in shown
    texts = [path for path in (tmp_path / "run").rglob("*") if path.suffix in (".csv", ".tex", ".html", ".json")]
    assert len(texts) > 6 and all("not speaker-independent" in path.read_text().lower() for path in texts)
