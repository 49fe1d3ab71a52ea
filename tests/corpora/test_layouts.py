from collections import Counter

import pytest

from serjax import InputError, load_corpus, with_dimension
from serjax.corpora.dimensions import parse_label_map
from serjax.corpora.several import load_corpora
from tests.toys import rows, tree


def test_the_real_corpora(corpora):
    sizes = {"crema-d": (7442, 91, 6), "emodb": (535, 10, 7), "ravdess": (1440, 24, 8), "nemo": (1493, 9, 6)}
    for name, size in sizes.items():
        corpus = load_corpus(corpora / name)
        assert (len(corpus), len(set(corpus.speakers)), len(corpus.classes)) == size
    voice = load_corpus(corpora / "crema-d", labels="voice")
    assert [count for _, count in sorted(Counter(voice.labels[voice.speakers > "1050"]).items())] == [
        423,
        235,
        285,
        159,
        1840,
        135,
    ]


def test_crema_d_takes_each_clip_once_and_reads_voice_votes(tmp_path):
    files = ["AudioWAV/1040_ITH_SAD_X.wav", "AudioMP3/1040_ITH_SAD_XX.mp3", "AudioMP3/1001_IEO_ANG_HI.mp3"]
    tree(tmp_path, *files, "processedResults/tabulatedVotes.csv", "AudioWAV/._1040_ITH_SAD_X.wav")
    assert rows(load_corpus(tmp_path)) == [[files[2], "1001", "anger"], [files[0], "1040", "sadness"]]
    (tmp_path / "processedResults/tabulatedVotes.csv").write_text(
        '"",A,D,F,H,N,S,fileName\n100001,0,0,0,0,7,2,1040_ITH_SAD_XX\n100002,4,4,0,0,1,0,1001_IEO_ANG_HI\n'
        "200001,0,0,0,0,0,9,1040_ITH_SAD_XX\n"
    )
    assert rows(load_corpus(tmp_path, labels="voice")) == [[files[0], "1040", "neutral"]]
    with pytest.raises(InputError, match="acted, voice"):
        load_corpus(tmp_path, labels="face")


def test_ravdess_leaves_out_song_and_second_copies(tmp_path):
    speech = "Actor_07/03-01-02-01-01-01-07.wav"
    tree(tmp_path, speech, f"again/{speech}", "Actor_07/03-02-02-01-01-01-07.wav", "Actor_07/01-01-02-01-01-01-07.mp4")
    assert rows(load_corpus(tmp_path)) == [[speech, "07", "calm"]]


def test_nemo_and_emodb(tmp_path):
    nemo = tree(tmp_path / "a", "samples/EB0_surprised_12.wav", "data.tsv")
    assert rows(load_corpus(nemo)) == [["samples/EB0_surprised_12.wav", "EB0", "surprise"]]
    assert rows(load_corpus(tree(tmp_path / "b", "wav/03a01Fa.wav"))) == [["wav/03a01Fa.wav", "03", "happiness"]]


def test_enterface_trusts_folders_and_leaves_out_uncut_recordings(tmp_path):
    cut = "subject 11/fear/sentence 1/s12_fe_1.avi"
    assert rows(load_corpus(tree(tmp_path, cut, "subject 6/fear/s6_fe.avi"))) == [[cut, "11", "fear"]]


def test_fau_aibo(tmp_path):
    tree(tmp_path, "wav/Ohm_01_015_00.wav", "wav/Mont_01_000_00.wav", "labels/IS2009/chunk_labels_5cl_corpus.txt")
    (tmp_path / "labels/IS2009/chunk_labels_5cl_corpus.txt").write_text(
        "Ohm_01_015_00 N 1\r\nMont_01_000_00 A 0.6\r\n\r\n"
    )
    (tmp_path / "chunk_labels_2cl_corpus.txt").write_text("Ohm_01_015_00 IDL 1\nMont_01_000_00 NEG 0.6\n")
    found = load_corpus(tmp_path).clips[["speaker", "label", "split"]].values.tolist()
    assert found == [["Mont_01", "A", "test"], ["Ohm_01", "N", "train"]]
    assert load_corpus(tmp_path, labels="2").labels.tolist() == ["NEG", "IDL"]
    (tmp_path / "wav/Ohm_01_015_00.wav").unlink()
    with pytest.raises(InputError, match="no audio for 1 labelled chunks: Ohm_01_015_00"):
        load_corpus(tmp_path)


def test_a_folder_per_emotion(tmp_path):
    tree(tmp_path, "Angry/anna_1_b.WAV", "sad/ben_2.flac")
    assert load_corpus(tmp_path).labels.tolist() == ["Angry", "sad"]
    assert "speaker" not in load_corpus(tmp_path).clips
    assert load_corpus(tmp_path, pattern="{label}/{speaker}_*").speakers.tolist() == ["anna", "ben"]
    assert rows(load_corpus(tmp_path, pattern="{speaker:2}*"))[0][1:] == ["an", "Angry"]
    with pytest.raises(InputError, match=r"1 files do not fit.*ben_2"):
        load_corpus(tmp_path, pattern="{speaker}_*_b")


def test_the_papers_map_gives_the_counts_of_its_table_1(tmp_path):
    abc = {"aggressive": 95, "cheerful": 105, "intoxicated": 33, "nervous": 93, "neutral": 79, "tired": 25}
    lines = [f"{label}{n}.wav,1,{label}" for label, count in abc.items() for n in range(count)]
    (tmp_path / "abc.csv").write_text("\n".join(["file,speaker,label", *lines]))
    counts = [
        Counter(with_dimension(load_corpus(tmp_path / "abc.csv"), name).labels) for name in ("arousal", "valence")
    ]
    assert [(count["negative"], count["positive"]) for count in counts] == [(104, 326), (213, 217)]


def test_an_unmapped_label_is_named_and_can_be_mapped(tmp_path):
    corpus = load_corpus(tree(tmp_path / "c", "Angry/1.wav", "smug/2.wav"))
    with pytest.raises(InputError, match="'smug'"):
        with_dimension(corpus, "valence")
    (tmp_path / "map.csv").write_text("Label;Arousal;Valence\nsmug;-;+\n")
    for text in ("smug=-+", str(tmp_path / "map.csv")):
        assert with_dimension(corpus, "valence", parse_label_map(text)).labels.tolist() == ["negative", "positive"]


def test_options_apply_to_the_corpora_that_they_fit(tmp_path):
    known, own = tree(tmp_path / "e", "03a01Fa.wav", "03a01La.wav"), tree(tmp_path / "own", "happy/anna_1.wav")
    first, second = load_corpora([known, own], pattern="{speaker}_*", drop=["bored"])
    assert (rows(first), rows(second)) == (
        [["03a01Fa.wav", "03", "happiness"]],
        [["happy/anna_1.wav", "anna", "happy"]],
    )
    with pytest.raises(InputError, match="no corpus has the class 'smug'"):
        load_corpora([known, own], drop=["smug"])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("tense,+,-\nTense,+,+\n", "line 3"),
        (",+,-\n", "line 2"),
        ("tense,+,nan\n", "'nan' is neither"),
        ("", "no rows"),
    ],
)
def test_a_label_map_that_is_empty_or_contradicts_itself_is_refused(tmp_path, rows, cause):
    (tmp_path / "map.csv").write_text(f"label,arousal,valence\n{rows}")
    with pytest.raises(InputError, match=cause):
        parse_label_map(str(tmp_path / "map.csv"))
