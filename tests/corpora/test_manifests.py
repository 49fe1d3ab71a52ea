import gzip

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
    "Excel's CSV": CLEAN.encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "plural headers": CLEAN.replace("file,speaker,label", "Files,Speakers,Emotions"),
    "comments": CLEAN.replace("\nc", "\n# checked, once\n# twice,,,,\nc"),
    "R's write.table": '"file" "speaker" "label" "start" "end"\n"1" "a.wav" "01" "anger" 0.5 1.25\n'
    '"2" "sub/b é.wav" "NA" "sadness" 0 2\n"3" "c.wav" "1" "anger" 1 3.5\n',
    "R's write.table without quotes": "".join(
        f"{n}\t" * bool(n) + line.replace(",", "\t") + "\n" for n, line in enumerate(CLEAN.splitlines())
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "files as row names": CLEAN.replace("file", ""),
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
        ("a.wav,1,anger\n", "there is no header"),
        ("who,what\na,anger\n", "no header names a 'file' column"),
        (bytes(range(256)) * 4, "not a recording, or a table"),
        (CLEAN + "d,e.wav,2,anger,0,1\n", "line 5: 6 cells"),
        (CLEAN.replace("1.25", "soon"), "line 2: the end is 'soon'"),
        (CLEAN.replace("1.25", "0.25"), "line 2: the end is not after the start"),
        (CLEAN.replace("1.25", '"1,250"'), "line 2.*decimals or thousands"),
        (CLEAN + "a.wav,01,sadness,0.5,1.25\n", "line 5: a.wav is already listed at 2"),
        ("file,actor,subject,label\na.wav,1,2,anger\n", "'actor' and 'subject' could each be the speaker"),
        ("file,label,Anfang,Ende\na.wav,anger,0,1\na.wav,anger,1,2\n", "already listed at 2 with another 'Anfang'"),
        ("file,label,start_frame,end_frame\na.wav,anger,0,100\n", "'start_frame' is not in seconds"),
        ("file,label,word_start,word_end\na.wav,anger,0,1\n", "'word_start' and 'word_end' may be the times"),
        ("file,start,Schluss\na.wav,0,1\na.wav,1,2\n", "no column is known to be their end"),
        ("file,start,word_end\na.wav,1,2\n", "no column is known to be their end"),
        ("file,label,offset\na.wav,anger,1\n", "could be the start or the end"),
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
    assert "ANG -> anger, Angry -> anger" in corpus.notes[-1]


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


MISSING = ["", "?", "NA", "N/A", "n/a", "nan", "NaN", "None", "NULL", "#N/A", "<NA>", "-", "Unknown"]


@pytest.mark.parametrize("blank", MISSING)
def test_a_missing_cell_is_no_class_and_no_speaker(tmp_path, blank):
    corpus = load(tmp_path, f"file,speaker,label\na.wav,1,anger\nb.wav,2,{blank}\nc.wav,{blank},fear\n")
    assert corpus.labels.tolist() == ["anger", "", "fear"]
    assert corpus.speakers.tolist() == ["1", "2", "NA" if blank == "NA" else ""]


def test_what_r_and_pandas_write_for_a_missing_speaker(tmp_path):
    assert load(tmp_path, '"","file","speaker"\n"1","a.wav",3\n"2","b.wav",NA\n').speakers.tolist() == ["3", ""]
    text = pd.DataFrame({"file": ["a.wav", "b.wav"], "speaker": [3, None]}).to_csv()
    assert load(tmp_path, text).speakers.tolist() == ["3", ""]
    assert load(tmp_path, text, assume_speakers="each-clip").speakers.tolist() == ["3", "b.wav"]


def test_a_class_that_reads_as_missing_can_be_asked_for(tmp_path):
    text = "file,label\na.wav,none\nb.wav,anger\n"
    assert load(tmp_path, text, keep=["none", "anger"]).labels.tolist() == ["none", "anger"]
    assert load(tmp_path, text, merge={"None": "neutral"}).labels.tolist() == ["neutral", "anger"]
    assert load(tmp_path, "file,label\na.wav,-\nb.wav,+\n").classes == ("+", "-")


def test_ids_that_differ_in_case_or_unicode_form_are_one_speaker(tmp_path):
    ids = ["Zoë", "Zoë", "ZOË", "Zoe\u0308", "Zoë\u200b", "Zoe"]
    corpus = load(tmp_path, "file,speaker\n" + "".join(f"{n}.wav,{name}\n" for n, name in enumerate(ids)))
    assert corpus.speakers.tolist() == ["Zoë"] * 5 + ["Zoe"]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("start,duration", "0.5,0.75"),
        ("offset,duration", "0.5,0.75"),
        ("onset,offset", "0.5,1.25"),
        ("tmin,tmax", "0.5,1.25"),
        ("segment_start,segment_end", "0.5,1.25"),
        ("start_ms,dur_ms", "500,750"),
        ("Begin Time (s),End Time (s)", "0.5,1.25"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - msec,End Time - hh:mm:ss.ms", "00:00:00.500,500,00:00:01.250"),
        ("duration,start,stop", "0.75,8000,20000"),
        ("start,end,duration", "0.5,1.25,60"),
    ],
)
def test_segment_times_under_other_tools_headers(tmp_path, header, times):
    assert load(tmp_path, f"file,{header}\na.wav,{times}\n").clips[["start", "end"]].values.tolist() == [[0.5, 1.25]]


@pytest.mark.parametrize("nothing", ["", "none"])
def test_a_role_can_be_given_to_no_column(tmp_path, nothing):
    clips = load(tmp_path, CLEAN, columns={"start": nothing, "end": nothing}).clips
    assert ("start" in clips, clips["original_end"].tolist()) == (False, [1.25, 2, 3.5])


def test_a_row_may_start_with_a_hash(tmp_path):
    corpus = load(tmp_path, "note,file,label\n# 1 take,a.wav,anger\nfine,b.wav,fear\n")
    assert corpus.clips["note"].tolist() == ["# 1 take", "fine"]


def test_every_other_column_is_metadata(tmp_path):
    (tmp_path / "a.wav").touch()
    clips = load(tmp_path, "file,label,val,age,room,text\na.wav,anger,1.5,31,007,hi\nb.wav,fear,NA,40,012,\n").clips
    expected = pd.DataFrame({"val": [1.5, np.nan], "age": [31, 40], "room": ["007", "012"], "text": ["hi", ""]})
    pd.testing.assert_frame_equal(clips.drop(columns=["file", "label", "path"]), expected)


def test_scores_named_after_the_classes_are_not_votes(tmp_path):
    (tmp_path / "a.wav").touch()
    clips = load(tmp_path, "file,label,anger,fear\na.wav,anger,0.9,0.1\nb.wav,fear,0.6,0.4\n").clips
    assert list(clips) == ["file", "label", "path", "anger", "fear"]


@pytest.mark.parametrize("listed", ["wav/Zoë", "Zoë", "WAV/zoë.WAV", "wav/Zoe\u0308.wav"])
def test_a_recording_is_found_under_another_spelling(tmp_path, listed):
    (tmp_path / "wav").mkdir()
    (tmp_path / "wav/Zoë.wav").touch()
    assert load(tmp_path, f"name,label\n{listed},anger\n").clips["path"].tolist() == [str(tmp_path / "wav/Zoë.wav")]


def test_of_a_name_and_a_path_the_path_is_the_file(tmp_path):
    clips = load(tmp_path, "name,path\na,wav/a.wav\n").clips
    assert clips[["file", "name"]].values.tolist() == [["wav/a.wav", "a"]]


def test_a_class_can_be_renamed_to_another_spelling_and_joy_is_happiness(tmp_path):
    text = "file,label\na.wav,Angry\nb.wav,joy\nc.wav,happiness\n"
    assert load(tmp_path, text, merge={"Angry": "anger"}).labels.tolist() == ["anger", "happiness", "happiness"]


@pytest.mark.parametrize("above", ["// by hand", "```json"])
def test_a_line_above_the_json_is_named(tmp_path, above):
    (tmp_path / "m.jsonl").write_text(f'{above}\n{{"wav": "a.wav", "emo": "anger"}}\n')
    with pytest.raises(InputError, match="line 1: not valid JSON"):
        load_corpus(tmp_path / "m.jsonl")
