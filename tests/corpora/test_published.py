"""Published corpora as they are downloaded, on small trees, and naming rules."""

import pytest

from serjax import InputError, load_corpus, speaker_splits, with_dimension
from tests.toys import rows, tree

EVALUATION = """% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]

[1.0000 - 2.5000]\t{0}_F000\texc\t[4.5000, 4.0000, 3.0000]
C-E1:\tExcited;\t()
C-E2:\tExcited; Happiness;\t(not; angry)
C-E4:\tOther;\t(amused)
C-F1:\tAnger;\t()
A-E3:\tval 5; act 4; dom  3;\t()

[3.0000 - 4.0000]\t{0}_M000\tang\t[1.5000, 5.5000, 4.0000]
C-E1:\tAnger;\t()

[5.0000 - 6.0000]\t{0}_M001\txxx\t[3.0000, 2.0000, 2.5000]

[7.0000 - 8.0000]\t{0}_F001\tfru\t[2.0000, 2.0000, 2.5000]
"""


@pytest.fixture
def iemocap(tmp_path):
    for dialogue in ("Ses01F_impro01", "Ses01M_script01_1b", "Ses02F_impro02"):
        session = tmp_path / f"Session{dialogue[4]}"
        turns = (f"sentences/wav/{dialogue}/{dialogue}_{turn}.wav" for turn in ("F000", "F001", "M000", "M001"))
        labels = f"dialog/EmoEvaluation/{dialogue}.txt"
        tree(session, *turns, labels, f"dialog/wav/{dialogue}.wav", f"dialog/EmoEvaluation/Attribute/{dialogue}_e3.txt")
        (session / labels).write_text(EVALUATION.format(dialogue), newline="\r\n")
    return tmp_path


def test_iemocap_has_a_speaker_for_each_session_and_sex_with_votes_and_ratings(iemocap):
    corpus = load_corpus(iemocap)
    assert corpus.speakers.tolist() == [f"Ses0{n}{sex}" for n in "112" for sex in "FFMM"]
    assert corpus.labels[:4].tolist() == ["excitement", "frustration", "anger", ""]
    first = corpus.clips.iloc[0]
    assert first.filter(like="votes_").to_dict() == {
        "votes_excitement": 1.5,
        "votes_happiness": 0.5,
        "votes_other": 1,
        "votes_anger": 0,
    }
    assert first[["valence", "arousal", "dominance", "sex", "kind"]].tolist() == [4.5, 4, 3, "female", "improvised"]
    assert with_dimension(corpus, "arousal").labels[:4].tolist() == ["positive", "negative", "positive", "negative"]
    assert "3 ratings lie outside" in corpus.notes[0]
    assert [(split.name, len(split.test)) for split in speaker_splits(corpus).folds] == [("1", 8), ("2", 4)]


def test_iemocaps_four_classes_one_dialogue_and_damage(iemocap):
    four = load_corpus(iemocap, labels="4")
    assert four.labels.tolist() == ["happiness", "anger"] * 3 and four.clips["votes_happiness"][0] == 2
    assert load_corpus(**four.origin).clips.equals(four.clips)
    assert load_corpus(iemocap, columns={"fold": "speaker"}).clips["fold"].nunique() == 4
    labels = iemocap / "Session2/dialog/EmoEvaluation/Ses02F_impro02.txt"
    assert load_corpus(labels).speakers.tolist() == ["Ses02F", "Ses02F", "Ses02M", "Ses02M"]
    labels.write_text("[1.0 - 2.0] Ses02F_impro02_F000 neu")
    with pytest.raises(InputError, match=r"Ses02F_impro02\.txt, line 1"):
        load_corpus(iemocap)


def test_msp_podcast_has_named_test_sets_ratings_votes_and_unknown_speakers(tmp_path):
    names = [f"MSP-PODCAST_0001_000{n}.wav" for n in range(6)]
    tree(tmp_path, *(f"Audios/{name}" for name in names), "Labels/labels_consensus.csv")
    facts = "A,6,2,5,1,Male,Train X,4,4,4,2,Male,Train U,5,5,3,Unknown,Unknown,Train O,3,3,3,3,Female,Development"
    facts = [*facts.split(), "S,2,2,2,4,Female,Test1", "H,5,7,4,5,Male,Test2"]
    header = "FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set\n"
    (tmp_path / "Labels/labels_consensus.csv").write_text(header + "\n".join(map(",".join, zip(names, facts))))
    heard = ("Angry; Angry,Annoyed", "Angry; ", "Other-Tired, sad; Sad")
    details = "".join(f'{names[0]},"WORKER0000{n}; {own}; A:6.0; V:2.0; D:5.0;"\n' for n, own in enumerate(heard))
    (tmp_path / "Labels/labels_detailed.csv").write_text("FileName,EmoDetail\n" + details)
    corpus = load_corpus(tmp_path)
    assert corpus.clips.equals(load_corpus(tmp_path / "Labels/labels_consensus.csv").clips)
    assert corpus.name == "msp-podcast" and corpus.clips["path"][0] == str(tmp_path / "Audios" / names[0])
    assert corpus.labels.tolist() == ["anger", "", "surprise", "other", "sadness", "happiness"]
    assert corpus.speakers.tolist() == ["1", "2", "", "3", "4", "5"]
    expected = {"arousal": 6, "valence": 2, "dominance": 5, "votes_anger": 2, "votes_other": 1}
    assert corpus.clips.loc[0, list(expected)].to_dict() == expected and corpus.scales["dominance"] == (1, 7)
    for labels, test in ((None, [4]), ("test2", [5]), ("all", [4, 5])):
        (split,) = speaker_splits(load_corpus(tmp_path, labels=labels)).folds
        assert (split.train.nonzero()[0].tolist(), split.test.tolist()) == ([0, 1], test)
    assert speaker_splits(load_corpus(tmp_path, allow_shared_speakers=True)).folds[0].train.sum() == 3
    with pytest.raises(InputError, match="Test1, Test2"):
        load_corpus(tmp_path, labels="test3")


def test_meld_finds_each_splits_own_clips_and_refuses_its_split(tmp_path):
    folders = {"train": "train/train_splits", "dev": "dev_splits_complete", "test": "test/output_repeated_splits_test"}
    header = "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,StartTime,EndTime\n"
    lines = '1,"Hi, you",Ann,joy,positive,0,0,8,21,"00:16:16,059","00:16:21,731"\n2,No,Bo,anger,negative,{},8,21,0,1\n'
    for split, folder in folders.items():
        table = f"{'train/' * (split == 'train')}{split}_sent_emo.csv"
        tree(tmp_path, f"{folder}/dia0_utt0.mp4", f"{folder}/dia125_utt3.mp4", table)
        (tmp_path / table).write_text(header + lines.format("125,3"))
    corpus = load_corpus(tmp_path)
    assert corpus.name == "meld" and "start" not in corpus.clips
    assert corpus.labels.tolist() == ["happiness", "anger", "happiness", "anger", "happiness"]
    assert all(f"/{folders[own]}/dia" in path for own, path in corpus.clips[["split", "path"]].values)
    assert corpus.clips["path"].is_unique and corpus.clips["path"][0].endswith(".mp4")
    with pytest.raises(InputError, match=r"Ann.*--allow-shared-speakers"):
        speaker_splits(corpus)
    assert len(speaker_splits(corpus, folds=2).folds) == 2


NAMED = {
    "esd": {
        "0004/Angry/train/0004_000351.wav": "0004 anger",
        "0015/Sad/0015_001051.wav": "0015 sadness",
        "0015/Surprise/evaluation/0015_001401.wav": "0015 surprise",
    },
    "tess": {
        "OAF_neutral/OA_bite_neutral.wav": "OAF neutral",
        "YAF_pleasant_surprised/YAF_back_ps.WAV": "YAF surprise",
    },
    "savee": {"DC/a01.wav": "DC anger", "DC/sa01.wav": "DC sadness", "KL_su15.wav": "KL surprise"},
    "shemo": {"female/F01W02.wav": "F01 surprise", "male/M01A01.wav": "M01 anger", "male/M02F11.wav": "M02 fear"},
}


@pytest.mark.parametrize("name", NAMED)
def test_a_corpus_that_is_a_naming_rule_is_known_with_no_option(tmp_path, name):
    corpus = load_corpus(tree(tmp_path, *NAMED[name], *(f"zzz again/{file}" for file in NAMED[name])))
    assert corpus.name == name and "split" not in corpus.clips
    assert {file: f"{speaker} {label}" for file, speaker, label in rows(corpus)} == NAMED[name]


@pytest.mark.parametrize("files", [("ang/a01.wav", "hap/h01.wav", "neu/n01.wav"), ("s1/f01.wav", "s2/f01.wav")])
def test_short_names_alone_are_not_taken_for_savees(tmp_path, files):
    assert "speaker" not in load_corpus(tree(tmp_path, *files)).clips


def test_ravdess_video_download_and_nemos_table(tmp_path):
    files = [f"Actor_02/0{modality}-01-0{label}-01-01-01-02.mp4" for modality in "12" for label in "45"]
    assert rows(load_corpus(tree(tmp_path / "a", *files))) == [[files[0], "02", "sadness"], [files[1], "02", "anger"]]
    nemo = tree(tmp_path / "nEMO", "samples/EB0_anger_1.wav", "samples/KD0_fear_2.wav")
    (nemo / "data.tsv").write_text(
        "file_id\temotion\traw_text\tnormalized_text\tspeaker_id\tgender\tage\n"
        "EB0_anger_1.wav\tanger\tIdź, już!\tidź już\tEB0   \tfemale\t24\n"
        "KD0_fear_2.wav\tfear\tNie.\tnie\t  KD0\tmale\t30\n"
    )
    corpus = load_corpus(nemo / "data.tsv")
    assert corpus.speakers.tolist() == ["EB0", "KD0"] and corpus.clips["path"].equals(load_corpus(nemo).clips["path"])


RULE = """[mine]
pattern = '{sex:[fm]}{number:\\d+}-{label:1}-{_take}'
columns = { speaker = "{sex}{number}" }
codes.label = { a = "angry", t = "tired" }
codes.town = { "f*" = "Bern", m1 = "Graz" }
leave_out = { rehearsals = { _take = "0" } }
"""


def test_a_users_own_rule(tmp_path):
    root = tree(tmp_path / "c", "f1-a-1.wav", "f1-a-1.mp3", "m1-t-0.wav", "day2/m1-t-1.wav", "m1-t-1.wav")
    (tmp_path / "rule.toml").write_text(RULE)
    corpus = load_corpus(root, pattern=str(tmp_path / "rule.toml"))
    assert corpus.clips[["file", "speaker", "label", "town"]].values.tolist() == [
        ["day2/m1-t-1.wav", "m1", "tired", "Graz"],
        ["f1-a-1.wav", "f1", "anger", "Bern"],
        ["m1-t-1.wav", "m1", "tired", "Graz"],
    ]
    for wrong, cause in (("pattern =", "patern ="), ("codes.label", "code.label"), ("_take = ", "take = "), ("]", "")):
        (tmp_path / "rule.toml").write_text(RULE.replace(wrong, cause))
        with pytest.raises(InputError, match=r"rule\.toml"):
            load_corpus(root, pattern=str(tmp_path / "rule.toml"))


def test_a_patterns_fields_are_columns(tmp_path):
    root = tree(tmp_path, "1/F_sad.wav", "2/F_angry.wav")
    corpus = load_corpus(root, pattern="{session}/{sex}_{emotion}", columns={"speaker": "{session}{sex}"})
    assert rows(corpus) == [["1/F_sad.wav", "1F", "sad"], ["2/F_angry.wav", "2F", "angry"]]
    for pattern, cause in (
        ("{speakr}/*", "Did you mean"),
        ("{label:[}", "cannot be read"),
        ("{a b}", "cannot be read"),
    ):
        with pytest.raises(InputError, match=cause):
            load_corpus(root, pattern=pattern)
