"""The tiny workflow through profiles/slurm, on a real SLURM. It needs root: `make test-slurm`."""

import os
import re
import subprocess

import psutil
import pytest
import tiny

pytestmark = pytest.mark.slurm
GPU_RULES = {"pilot", "cram", "measure_support", "count_cells", "sample_cells", "cut_plane"}
GPU_RULES |= {"finetune", "evaluate_copying"}
SITE = {"partition": "main", "gpu_partition": "accelerated", "gpu_model": "fake"}
# This cluster has no accounting, and need not be polled gently.
PROFILE = ["--profile", "profiles/slurm", "--slurm-status-command", "squeue"]
PROFILE += ["--slurm-init-seconds-before-status-checks=3", "--seconds-between-status-checks=2"]


@pytest.fixture(scope="module")
def inside(tmp_path_factory):
    """The prefix that runs a command in the cluster's namespaces."""
    folder = tmp_path_factory.mktemp("slurm")
    isolate = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with subprocess.Popen([*isolate, tiny.ROOT / "tests/slurm_cluster.sh", folder]) as cluster:
        try:
            tiny.wait_for(lambda: (folder / "ready").exists() or cluster.poll(), "SLURM")
            assert cluster.poll() is None, f"SLURM did not start: see {folder}"
            (script,) = psutil.Process(cluster.pid).children()
            yield ["nsenter", f"--target={script.pid}", "--net", "--mount", "--pid"]
        finally:
            cluster.kill()


def submit(inside, folder, settings, *arguments, **env):
    command = tiny.workflow_command(folder, settings, *arguments, *PROFILE)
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
        cramming={"searches": ["tuned"]},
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
    assert {rule_of(job) for job in jobs} == GPU_RULES | {"bootstrap"}
    for job in jobs:
        on_gpu = rule_of(job) in GPU_RULES
        assert job.get("TresPerJob") == ("gres:gpu:fake:1" if on_gpu else None)
        assert job["Partition"] == ("accelerated" if on_gpu else "main")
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
