"""Real processes, really killed."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import tiny
import torch

from seqreach.errors import SeqreachError
from seqreach.lm import devices
from seqreach.runs import logs
from seqreach.runs.config import resolve
from seqreach.runs.measurements import read
from seqreach.runs.plan import Plan
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint

LONG_JOBS = {
    "cramming": {
        "targets": 3,
        "searches": ["paper", "tuned", "grow", "typed"],
        "m": [2],
        "steps": {"paper": 100, "tuned": 100, "grow": 150, "typed": 40},
        "lengths": {"paper": [12], "tuned": ["auto", 12]},
    },
    "cells": {"points": 1_500_000},
    "copying": {"steps": 150},
}
BATCH_TOKENS = 30  # two targets, so that a cell takes more than one batch


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tiny.save(tmp_path / "model", tiny.network("gpt2"))  # it has dropout
    settings = tiny.config(folder, **LONG_JOBS)
    for job in tiny.jobs_of(settings, "fetch_model", "sample_targets", "measure_support"):
        tiny.run_job(job)
    return settings


def take_result(job):
    arrays, details = formats.read_arrays(Path(job.output[0]))
    Path(job.output[0]).unlink()
    return arrays, {name: value for name, value in details.items() if name != "provenance"}


@pytest.mark.parametrize(
    ("kind", "index", "stop"),
    [
        ("reach", 0, signal.SIGKILL),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("cram", 1, signal.SIGINT),
                ("reach", 1, signal.SIGTERM),
                ("cram", 0, signal.SIGKILL),
                ("pilot", 0, signal.SIGKILL),
                ("count_cells", 0, signal.SIGKILL),
                ("finetune", 0, signal.SIGKILL),
            ]
        ),
    ],
)
def test_a_killed_job_resumes_to_the_unbroken_result(settings, kind, index, stop):
    job = tiny.jobs_of(settings, kind)[index]
    tiny.run_job(job, batch_tokens=BATCH_TOKENS)
    unbroken, folder = take_result(job), Path(job.output[0]).parent

    Path("handed").write_bytes(pickle.dumps(tiny.handed(job, batch_tokens=BATCH_TOKENS)))
    preamble = "import pickle; snakemake = pickle.load(open('handed', 'rb'))\n"
    arguments = [sys.executable, "-c", preamble + tiny.script_of(job).read_text()]
    saves = set()
    with subprocess.Popen(arguments, env=os.environ | {"SEQREACH_SAVE_SECONDS": "0"}) as process:

        def saved_often():
            with contextlib.suppress(FileNotFoundError):
                saves.update(file.stat().st_mtime_ns for file in folder.rglob("*.progress"))
            return len(saves) >= 8

        tiny.wait_for(saved_often, "saved progress")
        assert logs.state(Path(job.log[0])).name == "running"
        process.send_signal(stop)
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    assert logs.state(Path(job.log[0])).name == ("failed" if stop == signal.SIGKILL else "waiting")

    tiny.run_job(job, batch_tokens=BATCH_TOKENS)
    assert "Resuming" in tiny.log_of(job)
    np.testing.assert_equal(take_result(job), unbroken)
    assert not [*folder.rglob("*.progress*"), *folder.glob("*.unfinished")]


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


def test_what_a_kill_during_a_save_left_is_swept_on_resume(tmp_path):
    write = (
        "with formats.atomic(Path('progress')) as f: f.with_name('.tmpXXXXXX').touch(); os._exit(1)"
    )
    imports = "import os; from pathlib import Path; from seqreach.store import formats\n"
    subprocess.run([sys.executable, "-c", imports + write], cwd=tmp_path)
    assert list(tmp_path.rglob(".tmpXXXXXX"))
    assert Checkpoint(tmp_path / "progress", "key").restore() is None
    assert not list(tmp_path.iterdir())


def test_slow_saves_come_less_often(tmp_path, monkeypatch):
    clock, saves = [0.0], []
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    checkpoint = Checkpoint(tmp_path / "progress", "key")

    def slow_snapshot():
        saves.append(clock[0])
        clock[0] += 60
        return {}, {}

    while clock[0] < 2000:
        clock[0] += 10
        checkpoint.offer(slow_snapshot)
    assert saves == [120, 120 + 60 + 20 * 60]


def test_a_truncated_measurement_names_the_command_that_repairs_it(settings):
    (job,) = tiny.jobs_of(settings, "measure_support")
    Path(job.output[0]).write_bytes(Path(job.output[0]).read_bytes()[:-9])
    with pytest.raises(SeqreachError, match=f"damaged.* --forcerun {job.output[0]}"):
        read(job.output[0])


def test_a_job_refuses_a_text_or_model_that_is_not_the_planned_one(model_folder, here, monkeypatch):
    shutil.copytree(model_folder, "model")
    text, original = here / "text.txt", tiny.PROSE[0].read_text()
    text.write_text(original)
    settings = tiny.config(
        "model",
        sources=[{"name": "mine", "path": "text.txt"}],
        cramming={"targets": 1, "lengths": [2]},
    )
    rules = ("fetch_model", "sample_targets", "measure_support")
    fetch, draw, support = (tiny.jobs_of(settings, rule)[0] for rule in rules)
    tiny.run_job(fetch)
    text.write_text("Another text.")
    with pytest.raises(SeqreachError, match="changed after the run was planned"):
        tiny.run_job(draw)

    def swap_and_restore(*_):
        time.sleep(0.02)  # the file system's clock is coarse
        text.write_text(original)
        return ["Another text."]

    text.write_text(original)
    monkeypatch.setattr("seqreach.texts.sources.read_documents", swap_and_restore)
    with pytest.raises(SeqreachError, match="changed while it was read"):
        tiny.run_job(draw)
    tiny.save("model", tiny.network(initializer_range=0.1))
    with pytest.raises(SeqreachError, match="changed after the run was planned"):
        tiny.run_job(support)
    assert not any(Path(job.output[0]).exists() for job in (draw, support))


def test_a_copied_project_measures_its_own_model(model_folder, here, monkeypatch):
    original = shutil.copytree(model_folder, here / "original/model")
    monkeypatch.chdir(original.parent)
    fetch, support = tiny.jobs_of(tiny.config("model"), "fetch_model", "measure_support")
    tiny.run_job(fetch)
    shutil.copytree(original.parent, here / "copy")
    tiny.run_job(support)
    expected = read(support.output[0])[0]
    tiny.save(original, tiny.network(initializer_range=0.1))
    monkeypatch.chdir(here / "copy")
    tiny.run_job(support)
    np.testing.assert_equal(read(support.output[0])[0], expected)


def test_a_gpu_that_is_counted_but_cannot_compute_names_the_torch_to_install(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(SeqreachError, match=r"no kernel image.*CUDA 12\.6 build of torch"):
        devices.choose("cuda")


def test_each_job_locks_a_device_of_its_own(tmp_path):
    slots = [f"{tmp_path.name}-{os.getpid()}-{index}" for index in range(2)]
    with devices.lock_one_of(slots) as first, devices.lock_one_of(slots) as second:
        assert (first, second) == (0, 1)
    with devices.lock_one_of(slots) as again:
        assert again == 0


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("send", "stop"),
    [
        (os.killpg, signal.SIGINT),  # Ctrl-C in a terminal
        (os.kill, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
    ],
)
def test_a_stopped_run_saves_its_progress_and_leaves_no_process(model_folder, tmp_path, send, stop):
    settings = tiny.config(model_folder, stages=["copying"], copying={"steps": 10**5})
    settings["copying"]["check_every"] = 10**5
    command = tiny.workflow_command(tmp_path, settings, "copying", plain=False)
    options = {"stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **options) as run:
        logs = tmp_path / "results/tiny/logs/finetune"
        tiny.wait_for(
            lambda: any("fine-tuning" in f.read_text() for f in logs.glob("*")), "training"
        )
        family = psutil.Process(run.pid).children(recursive=True)
        send(run.pid, stop)
        said = run.communicate(timeout=120)[1]
    if stop != signal.SIGKILL:
        assert said == "Stopping. Run the same command again to go on from here.\n"
    tiny.wait_for(
        lambda: not any(p.is_running() and p.status() != "zombie" for p in family), "the end"
    )
    assert list(tmp_path.glob("results/**/*.progress"))
    assert "progress is saved" in next(logs.glob("*")).read_text()


@pytest.mark.slow
def test_a_job_that_finished_as_its_run_was_stopped_is_kept(model_folder, tmp_path):
    settings = tiny.config(model_folder, stages=["copying"], copying={"steps": 300})
    command = tiny.workflow_command(tmp_path, settings, "copying")
    logs = tmp_path / "results/tiny/logs/finetune"
    with subprocess.Popen(command, cwd=tmp_path) as snakemake:
        tiny.wait_for(lambda: list(logs.glob("*")), "the job")
        snakemake.send_signal(signal.SIGSTOP)  # so that it never hears of the job's end
        finished = tmp_path / "results/tiny/measurements/finetune"
        tiny.wait_for(lambda: list(finished.glob("[!.]*.safetensors")), "its end")
        snakemake.kill()
    tiny.run_workflow(tmp_path, settings, "--unlock")
    planned = tiny.run_workflow(tmp_path, settings, "copying", "--dry-run")
    assert "rule finetune" not in planned and "copying" in planned


def test_a_job_whose_settings_do_not_give_its_key_is_refused(model_folder, monkeypatch):
    """As on a compute node that reads edited code or an edited config."""
    (job,) = tiny.jobs_of(tiny.config(model_folder), "measure_support")
    monkeypatch.setattr(type(job.params.settings), "version", 2)
    with pytest.raises(SeqreachError, match="changed after the run was planned"):
        Plan(resolve(tiny.config(model_folder)), "tiny").settings(
            job.wildcards.name, job.wildcards.key
        )
