"""The docs' examples and the experiment scripts run, and the docs' links lead somewhere."""

import inspect
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import serjax
from serjax.cli import main
from tests.toys import python

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
SLOW = ("README.md", "recognizer.md", "python.md", "experiments.md")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))


@pytest.fixture
def speech(manifest, tmp_path, monkeypatch):
    """The folder that the docs' examples read, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for clip in manifest.parent.glob("*.wav"):
        (folder := tmp_path / "speech" / clip.name.split("_")[1]).mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder)


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run python docs/make_api.py"
    assert set(re.findall(r"(?m)^### (\w+)", script["reference"]())) == set(serjax.__all__) - {"core"}


def test_links_lead_to_files_and_headings_that_exist():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-").lower() for text in headings]


def test_no_table_stands_twice():
    for page in PAGES:
        for table in re.findall(r"(?m)(?:^\|.*\n)+", page.read_text(encoding="utf-8")):
            rows = table.splitlines()
            assert len(set(rows)) == len(rows), page.name


def test_the_build_notes_name_functions_and_tests_that_exist():
    code = "".join(
        path.read_text(encoding="utf-8") for top in ("serjax", "tests") for path in ROOT.glob(f"{top}/**/*.py")
    )
    rows = re.findall(r"(?m)^\|[^|]*\|(.*`test_.*)", (ROOT / "BUILD_NOTES.md").read_text(encoding="utf-8"))
    names = set(re.findall(r"`(\w+)`", "".join(rows)))
    assert len(names) > 30
    assert not names - set(re.findall(r"(?:def|class) (\w+)", code))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW))
        for page in sorted(PAGES)
        if blocks(page, "python")
    ],
)
def test_python_examples_run(page, speech, request):
    for example in blocks(page, "python"):
        if "whisper" in example:
            request.getfixturevalue("whisper_tiny")
        exec(example, {})


@pytest.mark.slow
def test_the_tutorial_ends_in_a_paper_with_its_table(speech, capsys):
    for clip in Path("speech").glob("*/*.wav"):
        (folder := Path("calls", clip.parent.name)).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / clip.name, soundfile.read(clip)[0][::-1], 16000)
    for line in "".join(blocks(ROOT / "docs/tutorial.md", "sh")).splitlines():
        assert main([*shlex.split(line)[1:], "--quiet"]) == 0, line
    assert re.search(r"speech +calls +mean", capsys.readouterr().out)
    (paper,) = blocks(ROOT / "docs/tutorial.md", "latex")
    assert all(Path(file).is_file() for file in re.findall(r"{(runs/.*)}", paper))
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed, so the paper was not typeset")
    Path("paper.tex").write_text(paper)
    done = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "rows"),
    [("extend", ["centroids", "ensemble-median"]), ("sweep", ["tuned"]), ("fine_tune", ["frozen", "fine-tuned"])],
)
def test_experiment_scripts_run(script, rows, manifest, monkeypatch, capsys, request):
    _ = script == "fine_tune" and request.getfixturevalue("whisper_tiny")
    monkeypatch.setattr(sys, "argv", [script, str(manifest)])
    monkeypatch.setattr(serjax, "configure", lambda: None)
    runpy.run_path(str(ROOT / f"experiments/{script}.py"))
    output = capsys.readouterr().out
    assert all(float(re.search(rf"(?m)^{row} +([\d.]+)", output)[1]) > 50 for row in rows)


@pytest.mark.slow
def test_a_study_of_ones_own_is_cached_printed_saved_loaded_and_compared(manifest, tmp_path, empty_cache):
    done = python(ROOT / "experiments/own_study.py", manifest, tmp_path / "run")
    assert float(re.search(r"(?m)^cshe +1.0 +([\d.]+)", done.stdout)[1]) > 50, done.stderr
    assert "1.0: cshe - plain" in (tmp_path / "run/report.html").read_text()
    assert re.search(r"cshe 0.01 +cshe 1.0", done.stdout)
    assert list(empty_cache.glob("features/*/*.npz"))
    # Without the script's classes, the run still opens.
    assert main(["compare", str(tmp_path / "run")]) == 0
    assert "normalizer" in serjax.format_results(serjax.load_results(tmp_path / "run"))


def test_every_core_function_documents_its_arguments_its_result_and_an_example():
    for function in (getattr(serjax.core, name) for name in serjax.core.__all__ if name.islower()):
        parts = ["Returns:", ">>>", *(f" {name}: " for name in inspect.signature(function).parameters)]
        assert [part for part in parts if part not in function.__doc__] == [], function.__name__
