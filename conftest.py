"""Fixtures for the tests and the docstring examples. Tests use a cache of their own, and three devices."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

# Parallel workers inherit the folder, and so share compiled programs.
_OWNS_CACHE = "PYTEST_XDIST_WORKER" not in os.environ
if _OWNS_CACHE:
    os.environ["SERJAX_CACHE"] = tempfile.mkdtemp(prefix="serjax-tests-")

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin on the other worker's core.

import serjax  # noqa: E402

serjax.configure(cpu_devices=3, verbose=False)
gc.set_threshold(200_000, 20, 20)  # Tracing makes many objects, which Python would keep going over.


# These folders' tests are of logic on toy data, and spend most of their time compiling.
_UNOPTIMISED = (
    *("tests/learners", "tests/engine", "tests/models", "tests/studies"),
    *("tests/reports", "tests/cli", "tests/core/test_transformations", "serjax"),
)


@pytest.fixture(scope="module", autouse=True)
def compiled_programs(request):
    """Each module's programs are released, as Linux limits a process's memory mappings and every kernel takes some."""
    import jax

    from serjax.engine import program

    # Unoptimised features differ in their last digits from those of other processes, so they are cached apart.
    is_quick = request.node.nodeid.startswith(_UNOPTIMISED) and "test_processes" not in request.node.nodeid
    jax.config.update("jax_disable_most_optimizations", is_quick)
    with pytest.MonkeyPatch.context() as patch:
        if is_quick:
            patch.setenv("SERJAX_CACHE", str(Path(os.environ["SERJAX_CACHE"], "unoptimised")))
            patch.setattr(program, "_QUICK_TO_COMPILE", {})
        yield
    jax.clear_caches()
    gc.collect()


def pytest_unconfigure():
    if _OWNS_CACHE:
        shutil.rmtree(os.environ["SERJAX_CACHE"], ignore_errors=True)


@pytest.fixture(scope="session")
def corpora():
    folder = Path(os.environ.get("SERJAX_CORPORA", "unset"))
    if not (folder / "emodb").is_dir():
        pytest.skip("SERJAX_CORPORA does not name a folder of real corpora")
    return folder


@pytest.fixture(scope="session")
def samples(corpora):
    if not (corpora.parent / "samples").is_dir():
        pytest.skip("there is no samples folder beside SERJAX_CORPORA")
    return corpora.parent / "samples"


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Six speakers of synthesised audio, with 12 clips each. Tests must not change it."""
    clips = {"neutral": 6, "anger": 3, "sadness": 3}
    return serjax.synthesise_corpus(tmp_path_factory.mktemp("audio") / "voices", speakers=6, clips=clips)


@pytest.fixture(scope="session")
def whisper_tiny():
    try:
        return serjax.load_whisper("whisper-tiny")
    except serjax.InputError:
        pytest.skip("whisper-tiny could not be downloaded")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SERJAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
