"""The tiny workflow through profiles/slurm, on a real SLURM. It needs root: `make test-slurm`."""

import os
import re
import subprocess

import psutil
import pytest
import tiny

pytestmark = pytest.mark.slurm
GPU_RULES = {
    "reach",
    "pilot",
    "cram",
    "measure_support",
    "count_cells",
    "sample_cells",
    "cut_plane",
}
GPU_RULES |= {"finetune", "evaluate_copying"}
SITE = {"partition": "main", "gpu_partition": "accelerated", "gpu_model": "a100-80gb"}
# This cluster has no accounting, and need not be polled gently.
PROFILE = ["--profile", str(tiny.ROOT / "profiles/slurm")]
PROFILE += ["--slurm-init-seconds-before-status-checks=3", "--seconds-between-status-checks=2"]


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """The prefix that runs a command in the cluster's namespaces."""
    folder = tmp_path_factory.mktemp("slurm")
    isolate = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with subprocess.Popen(
        [*isolate, tiny.ROOT / "tests/pipeline/slurm_cluster.sh", folder]
    ) as cluster:
        try:
            tiny.wait_for(lambda: (folder / "ready").exists() or cluster.poll(), "SLURM")
            assert cluster.poll() is None, f"SLURM did not start: see {folder}"
            (script,) = psutil.Process(cluster.pid).children()
            yield ["nsenter", f"--target={script.pid}", "--net", "--mount", "--pid"]
        finally:
            cluster.kill()


def submit(inside, folder, settings, *arguments, status_command="squeue", **env):
    command = tiny.workflow_command(folder, settings, *arguments, *PROFILE)
    command += ["--slurm-status-command", status_command]
    command[command.index("--cores") + 1] = "3"
    (folder / "home").mkdir()
    with (folder / "printed").open("w") as printed:
        return subprocess.Popen(
            [*inside, "env", f"--chdir={folder}", *command],
            env=os.environ | {"HOME": str(folder / "home")} | env,
            stdout=printed,
            stderr=subprocess.STDOUT,
        )


def submitted(inside):
    """Each job's fields, by `scontrol`."""
    listing = subprocess.check_output([*inside, "scontrol", "-o", "show", "job"], text=True)
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in listing.splitlines() if "=" in line]


def rule_of(job):
    return re.match(r"rule_(.+?)(_wildcards|$)", job["Comment"])[1]


def test_the_workflow_runs_and_a_requeued_job_resumes(inside, model_folder, tmp_path):
    settings = tiny.config(
        model_folder,
        cramming={"searches": ["tuned", "grow"], "steps": {"tuned": 60, "grow": 20}},
        copying={"steps": 1500, "check_every": 500},
        compute={"device": "auto"},
        cluster=SITE,
    )
    # The fake GPUs can be handed out, but not computed on.
    snakemake = submit(inside, tmp_path, settings, SEQREACH_DEVICE="cpu", SEQREACH_SAVE_SECONDS="1")
    progress = "results/tiny/measurements/finetune/*.progress"
    tiny.wait_for(lambda: list(tmp_path.glob(progress)) or snakemake.poll(), "fine-tuning", 300)
    (training,) = [job["JobId"] for job in submitted(inside) if rule_of(job) == "finetune"]
    subprocess.run([*inside, "scontrol", "requeue", training], check=True)

    assert snakemake.wait(timeout=1200) == 0, (tmp_path / "printed").read_text()
    assert (tmp_path / "results/tiny/paper.pdf").is_file()
    assert "Resuming" in next(tmp_path.glob("results/tiny/logs/finetune/*")).read_text()
    jobs = submitted(inside)
    assert {rule_of(job) for job in jobs} == GPU_RULES
    for job in jobs:
        assert (job["TresPerJob"], job["Partition"]) == ("gres:gpu:a100-80gb:1", "accelerated")
        assert (job["JobState"], job["Restarts"]) == (
            "COMPLETED",
            str(int(job["JobId"] == training)),
        )


def test_a_job_without_its_gpu_fails_clearly_and_its_retry_asks_for_more(
    inside, model_folder, tmp_path
):
    settings = tiny.config(
        model_folder, stages=["support"], compute={"device": "auto"}, cluster=SITE
    )
    assert submit(inside, tmp_path, settings, "table2", "--retries=1").wait(timeout=600) == 1
    assert "promised a GPU" in (tmp_path / "printed").read_text()
    first, retry = [job for job in submitted(inside) if job["WorkDir"] == str(tmp_path)]
    assert retry["TimeLimit"] > first["TimeLimit"]
    assert int(retry["MinMemoryNode"][:-1]) > int(first["MinMemoryNode"][:-1])


# The cluster has no accounting, so this reports squeue's states as sacct words them.
SACCT = """#!/bin/sh
case "$*" in *JobIdRaw,State*)
    squeue --states=all --noheader --format='%i|%T' | sed 's/CANCELLED/CANCELLED by 1000/' ;;
esac
"""


def test_a_cancelled_job_is_tried_again_and_resumes(inside, model_folder, tmp_path):
    (tmp_path / "sacct").write_text(SACCT)
    (tmp_path / "sacct").chmod(0o755)
    steps = {"steps": 1500, "check_every": 500}
    settings = tiny.config(model_folder, stages=["copying"], copying=steps)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SEQREACH_SAVE_SECONDS": "1"}
    snakemake = submit(inside, tmp_path, settings, "copying", status_command="sacct", **env)
    progress = "results/tiny/measurements/finetune/*.progress"
    tiny.wait_for(lambda: list(tmp_path.glob(progress)) or snakemake.poll(), "fine-tuning", 300)
    (training,) = [job["JobId"] for job in submitted(inside) if job["WorkDir"] == str(tmp_path)]
    subprocess.run([*inside, "scancel", training], check=True)

    assert snakemake.wait(timeout=400) == 0, (tmp_path / "printed").read_text()
    states = [job["JobState"] for job in submitted(inside) if job["WorkDir"] == str(tmp_path)]
    assert states == ["CANCELLED", "COMPLETED", "COMPLETED"]
    assert "Resuming" in next(tmp_path.glob("results/tiny/logs/finetune/*")).read_text()


def test_a_backslash_in_the_config_is_refused_before_anything_is_submitted(
    inside, model_folder, tmp_path
):
    settings, words = tiny.config(model_folder), ["--config", r'cramming={after: "\nReply:"}']
    assert submit(inside, tmp_path, settings, "n50", *words).wait(timeout=120) == 2
    assert "put that setting in a --configfile" in (tmp_path / "printed").read_text()
    assert not [job for job in submitted(inside) if job["WorkDir"] == str(tmp_path)]


@pytest.mark.parametrize("gpu", [[], ["measure_support:gpu=0"]])
def test_a_site_that_refuses_gpus_gets_only_gres_and_the_job_wants_its_gpu(
    inside, model_folder, tmp_path, gpu
):
    settings = tiny.config(
        model_folder, stages=["support"], compute={"device": "auto"}, cluster=SITE
    )
    own = ["--retries=0", "--set-resources", "measure_support:gres='gpu:1'", *gpu]
    assert submit(inside, tmp_path, settings, "table2", *own).wait(timeout=600) == 1
    assert "promised a GPU" in (tmp_path / "printed").read_text()  # the fake ones cannot compute
    (job,) = [job for job in submitted(inside) if job["WorkDir"] == str(tmp_path)]
    assert job["TresPerNode"] == "gres:gpu:1" and "TresPerJob" not in job
