"""Real processes, really killed."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
import tiny
import torch

from seqreach import formats
from seqreach.measure import devices, jobs
from seqreach.measure.checkpoint import Checkpoint
from seqreach.pipeline import config, fetch
from seqreach.pipeline.plan import Plan

LONG_JOBS = {
    "cramming": {
        "targets": 3,
        "steps": {"paper": 100, "tuned": 100},
        "lengths": {"paper": [12], "tuned": ["auto", 12]},
    },
    "cells": {"points": 1_500_000},
    "copying": {"steps": 150},
}
BATCH_TOKENS = 30  # two targets, so that a cell takes more than one batch


@pytest.fixture(autouse=True)
def keep_sigterm():
    before = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, before)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tiny.save(tmp_path / "model", tiny.network("gpt2"))  # it has dropout
    plan = Plan(config.resolve(tiny.config(folder, **LONG_JOBS)))
    fetch.record_model(*plan.of_kind("fetch"))
    for job in plan.of_kind("targets", "support"):
        jobs.run(job)
    return plan


def take_result(job):
    arrays, details = formats.read_arrays(Path(job.path))
    Path(job.path).unlink()
    return arrays, {name: value for name, value in details.items() if name != "provenance"}


@pytest.mark.parametrize(
    ("kind", "index", "stop"),
    [
        ("cram", 0, signal.SIGKILL),
        ("cram", -1, signal.SIGTERM),
        ("pilot", 0, signal.SIGKILL),
        ("count", 0, signal.SIGKILL),
        ("finetune", 0, signal.SIGKILL),
    ],
)
def test_a_killed_job_resumes_to_the_unbroken_result(plan, capsys, kind, index, stop):
    job = plan.of_kind(kind)[index]
    jobs.run(job, batch_tokens=BATCH_TOKENS)
    unbroken, progress = take_result(job), Path(job.path).with_suffix(".progress")

    script = tiny.ROOT / "workflow/scripts/measure.py"
    arguments = [sys.executable, script, job.to_json(), "--batch-tokens", str(BATCH_TOKENS)]
    saves = set()
    with subprocess.Popen(arguments, env=os.environ | {"SEQREACH_SAVE_SECONDS": "0"}) as process:

        def saved_often():
            with contextlib.suppress(FileNotFoundError):
                saves.add(progress.stat().st_mtime_ns)
            return len(saves) >= 8

        tiny.wait_for(saved_often, "saved progress")
        process.send_signal(stop)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert not Path(job.path).exists()

    jobs.run(job, batch_tokens=BATCH_TOKENS)
    assert "Resuming" in capsys.readouterr().err
    np.testing.assert_equal(take_result(job), unbroken)
    assert not list(progress.parent.glob("*.progress*"))


def test_sigterm_saves_although_no_save_is_due(tmp_path):
    checkpoint = Checkpoint(tmp_path / "progress", "key")
    checkpoint.restore()
    checkpoint.offer(lambda: pytest.fail("no save is due"))
    signal.raise_signal(signal.SIGTERM)
    with pytest.raises(SystemExit):
        checkpoint.offer(lambda: ({}, {"step": 7}))
    assert Checkpoint(tmp_path / "progress", "key").restore() == ({}, {"step": 7})


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("other settings", lambda data: data),
        ("key", lambda data: data[:-9]),
        ("key", lambda data: data[:-1] + b"\x01"),
        ("key", lambda data: data.replace(b"777", b"778")),
    ],
)
def test_foreign_or_damaged_progress_is_never_used(tmp_path, key, damage):
    path = tmp_path / "progress"
    checkpoint = Checkpoint(path, "key")
    checkpoint.interval = 0
    checkpoint.offer(lambda: ({"values": torch.ones(5)}, {"step": 777}))
    assert Checkpoint(path, "key").restore() is not None
    path.write_bytes(damage(path.read_bytes()))
    assert Checkpoint(path, key).restore() is None


def test_a_failed_write_keeps_the_old_file(tmp_path):
    formats.write_text(tmp_path / "file", "old")
    with pytest.raises(OSError, match="full"), formats.atomic(tmp_path / "file") as scratch:
        scratch.write_text("half of the n")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_each_job_locks_a_device_of_its_own(tmp_path):
    slots = [f"{tmp_path.name}-{os.getpid()}-{index}" for index in range(2)]
    with devices.lock_one_of(slots) as first, devices.lock_one_of(slots) as second:
        assert (first, second) == (0, 1)
    with devices.lock_one_of(slots) as again:
        assert again == 0


def test_after_snakemake_is_killed_it_names_the_unlock_and_then_resumes(model_folder, tmp_path):
    settings = tiny.config(model_folder, stages=["copying"], copying={"steps": 300})
    command = tiny.workflow_command(tmp_path, settings, "copying")
    env = os.environ | {"SEQREACH_SAVE_SECONDS": "0.1"}
    with subprocess.Popen(command, cwd=tmp_path, env=env) as snakemake:
        tiny.wait_for(lambda: list(tmp_path.glob("results/**/*.progress")), "saved progress")
        children = psutil.Process(snakemake.pid).children(recursive=True)
        for process in [snakemake, *children]:
            process.kill()
    assert "--unlock" in tiny.run_workflow(tmp_path, settings, "copying", status=1)
    tiny.run_workflow(tmp_path, settings, "--unlock")
    tiny.run_workflow(tmp_path, settings, "copying")
    assert "Resuming" in next(tmp_path.glob("results/tiny/logs/finetune/*")).read_text()
