"""Studies that are killed, or shared between processes, give the results of one undisturbed process."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest

from tests.toys import python


def command(manifest, out):
    return ["-m", "serjax", "ensemble", manifest, "--folds", "2", "--seeds", "2", "--no-report", "--out", out]


def devices(count):
    return os.environ | {"JAX_NUM_CPU_DEVICES": str(count)}


@pytest.fixture(scope="module")
def undisturbed(manifest, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    assert python(*command(manifest, out), env=devices(2)).returncode == 0
    return out


def kill_half_way(manifest, out):
    with subprocess.Popen([sys.executable, *command(manifest, out)], env=devices(2)) as process:
        while not list(out.glob(".parts/*.npz")) and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (out / "run.json").exists()


@pytest.mark.slow
def test_a_study_killed_half_way_resumes(manifest, undisturbed, tmp_path):
    kill_half_way(manifest, tmp_path)
    resumed = python(*command(manifest, tmp_path), env=devices(2))
    assert "of 56" not in resumed.stderr, "the finished fits are not run again"
    assert (tmp_path / "predictions.csv").read_bytes() == (undisturbed / "predictions.csv").read_bytes()
    assert not (tmp_path / ".parts").exists()


@pytest.mark.slow
def test_two_processes_on_loopback_share_the_work_and_resume_without_sharing_a_folder(manifest, undisturbed, tmp_path):
    kill_half_way(manifest, tmp_path / "run0")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {
        "JAX_COORDINATOR_ADDRESS": address,
        "JAX_COORDINATOR_BIND_ADDRESS": address,
        "SERJAX_PROCESSES": "2",
        "SERJAX_CACHE": str(tmp_path / "cache"),
    }
    processes = [
        subprocess.Popen(
            [sys.executable, *command(manifest, tmp_path / f"run{number}"), "--distributed"],
            env=devices(1) | shared | {"SERJAX_PROCESS": str(number)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for number in range(2)
    ]
    try:
        (first, first_log), (second, second_log) = (process.communicate(timeout=240) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], first_log + second_log
    assert "Table 2" in first
    assert "Table 2" not in second
    assert "of 56" not in second_log, "the finished fits are not run again"
    assert all("is09 for" in log and "of 72" not in log for log in (first_log, second_log))
    found, expected = (pd.read_csv(out / "predictions.csv") for out in (tmp_path / "run0", undisturbed))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)
