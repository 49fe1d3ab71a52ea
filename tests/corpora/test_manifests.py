import numpy as np
import openpyxl
import pandas as pd
import pytest

from serjax import InputError, load_corpus

CLEAN = "file,speaker,label,start,end\na.wav,01,anger,0.5,1.25\nsub/b é.wav,NA,sadness,0,2\nc.wav,1,anger,1,3.5\n"


def load(tmp_path, text, name="m.csv", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_corpus(tmp_path / name, **options)


def test_ids_are_text_and_paths_are_relative_to_the_manifest(tmp_path, monkeypatch):
    monkeypatch.chdir("/")
    corpus = load(tmp_path, CLEAN.replace(",1,anger", ",' 7 ',anger").replace("' 7 '", " 7 ") + "d.wav,7,anger,0,1\n")
    assert corpus.speakers.tolist() == ["01", "NA", "7", "7"]
    assert corpus.clips["path"][1] == str(tmp_path / "sub" / "b é.wav")
    assert corpus.clips["end"].tolist() == [1.25, 2, 3.5, 1]


SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "header case and padding": CLEAN.replace("file,speaker,label", " File , SPEAKER,Label "),
    "other names": CLEAN.replace("file,speaker,label", "Path,Speaker ID,Emotion"),
    "empty rows": "\n" + CLEAN.replace("\nc", "\n\n,,,,\nc") + "\n\n",
    "title": "My corpus, version 2\nFile:,labels\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "backslashes": CLEAN.replace("/", "\\"),
    "quotes": CLEAN.replace("anger", '"anger"').replace("file", '"file"'),
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "clock times": CLEAN.replace("1.25", "0 days 00:00:01.250000").replace("3.5", "00:03.5"),
    "appended twice": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    pd.testing.assert_frame_equal(load(tmp_path, SAVED_AS[form]).clips, load(tmp_path, CLEAN).clips)


def test_a_workbook_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet()
    rows = [["a.wav", 1, "anger", 0.5, 1.25], ["sub/b é.wav", "NA", "sadness", 0, 2], [], ["c.wav", 1, "anger", 1, 3.5]]
    for row in [["A title"], ["file", "speaker", "label", "start", "end"], *rows]:
        sheet.append(row)
    sheet["B3"].number_format = "00"
    book.save(tmp_path / "m.xlsx")
    pd.testing.assert_frame_equal(load_corpus(tmp_path / "m.xlsx").clips, load(tmp_path, CLEAN).clips)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("file,speaker,label\n", "no rows"),
        ("a.wav,1,anger\n", "no header names a 'file' column"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN + "d,e.wav,2,anger,0,1\n", "line 5: 6 cells"),
        (CLEAN.replace("NA", ""), "line 3: the speaker is empty"),
        (CLEAN.replace("1.25", "soon"), "line 2: the end is 'soon'"),
        (CLEAN.replace("1.25", "0.25"), "line 2: the end is not after the start"),
        (CLEAN.replace("1.25", '"1,250"'), "line 2.*decimals or thousands"),
        (CLEAN + "a.wav,01,sadness,0.5,1.25\n", "line 5: a.wav is already listed at 2"),
        ("file,actor,subject,label\na.wav,1,2,anger\n", "'actor' and 'subject' could each be the speaker"),
        ("file,speaker,label,split\na.wav,1,anger,holdout\n", "not train, dev or test"),
        ('file,speaker,label\na.wav,1,"anger\nb.wav,2,sadness\n', "line 2.*quote"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"m\.csv.*{message}"):
        load(tmp_path, text)


def test_unknown_speakers_are_not_assumed(tmp_path):
    text = "file,label\na.wav,anger\nb.wav,sadness\n"
    with pytest.raises(InputError, match="speakers are unknown"):
        _ = load(tmp_path, text).speakers
    assert len(set(load(tmp_path, text, assume_speakers="each-clip").speakers)) == 2
    assert len(set(load(tmp_path, text, assume_speakers="one").speakers)) == 1


def test_iemocaps_usual_protocol_needs_only_options(tmp_path):
    rows = [
        f"{n}.wav,Ses0{n % 5}{'FM'[n % 2]},{n % 5},{label}"
        for n, label in enumerate(["ang", "hap", "exc", "neu", "sad", "fru", "xxx"])
    ]
    options = {"columns": {"fold": "session"}, "merge": {"excited": "happy"}, "keep": ["ang", "hap", "neu", "sad"]}
    corpus = load(tmp_path, "\n".join(["file,speaker,session,label", *rows]), **options)
    assert corpus.labels.tolist() == ["ang", "hap", "hap", "neu", "sad"]
    assert corpus.clips["fold"].tolist() == list("01234")


def test_spellings_become_one_class_and_unknown_labels_stay(tmp_path):
    corpus = load(tmp_path, "file,speaker,label\na.wav,1,Angry\nb.wav,1,anger\nc.wav,1,ANG\nd.wav,1,Smug\n")
    assert corpus.labels.tolist() == ["anger", "anger", "anger", "Smug"]
    assert "ANG -> anger, Angry -> anger" in corpus.notes[0]


@pytest.mark.parametrize("header", ["label,votes_anger,votes_sad", "label,Anger,sadness"])
def test_votes_are_read_and_merged_with_their_classes(tmp_path, header):
    text = f"file,speaker,{header}\na.wav,1,anger,3,1\nb.wav,1,sadness,0,4\n"
    np.testing.assert_array_equal(load(tmp_path, text).clips[["votes_anger", "votes_sadness"]], [[3, 1], [0, 4]])
    assert load(tmp_path, text, merge={"anger": "bad", "sadness": "bad"}).clips["votes_bad"].tolist() == [4, 4]


def test_votes_alone_give_labels_except_for_ties(tmp_path):
    assert load(tmp_path, "file,speaker,votes_a,votes_b\n1.wav,1,3,1\n2.wav,1,2,2\n").labels.tolist() == ["a", ""]


def test_a_segment_that_lost_its_start_is_refused_but_a_whole_file_needs_none(tmp_path):
    head = "file,speaker,label,start,end\na.wav,1,anger,2,3\n"
    (tmp_path / "m.csv").write_text(f"{head}b.wav,1,fear,,\n")
    assert load_corpus(tmp_path / "m.csv").clips["start"].tolist() == [2, 0]
    (tmp_path / "m.csv").write_text(f"{head}b.wav,1,fear,n/a,9\n")
    with pytest.raises(InputError, match="line 3: there is an end but no start"):
        load_corpus(tmp_path / "m.csv")
