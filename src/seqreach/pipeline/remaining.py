"""`plan` and `status`: what Snakemake has left to do, priced, and what the logs say of it."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.api import SnakemakeApi
from snakemake.settings import types as options

from seqreach import machine
from seqreach.bundle import ROOT
from seqreach.runs import costs, logs, merging, siblings, upgrading
from seqreach.runs.config import Config, resolve
from seqreach.runs.measurements import Keyed
from seqreach.runs.searches import Searching
from seqreach.settings import Json


@dataclass(frozen=True)
class Priced:
    """One of Snakemake's jobs that fetches or measures."""

    settings: Any  # its `Keyed`
    output: Path
    log: Path
    size: costs.Size
    share: float = 1  # of its work, which no other file has done

    @property
    def name(self) -> str:
        return self.output.with_suffix("").as_posix().rpartition("/measurements/")[2]

    @property
    def model(self) -> str:
        return str(self.settings.model.name)

    @property
    def cost(self) -> costs.Cost:
        whole = self.settings.cost(self.size)
        return replace(whole, operations=self.share * whole.operations)


def measuring_jobs(dag: Any) -> tuple[list[Priced], list[Priced]]:
    """Those that are done, and those that are left."""
    jobs = [job for job in dag.jobs if isinstance(job.params.get("settings"), Keyed)]
    done, left, size_of = list[Priced](), list[Priced](), dag.workflow.globals["size_of"]
    listed = cache(siblings.listed)
    for job in sorted(jobs, key=lambda job: job.output[0]):
        settings, output = job.params.settings, Path(job.output[0])
        priced = Priced(settings, output, Path(job.log[0]), size_of(settings.model))
        if dag.needrun(job):
            left.append(replace(priced, share=_share_left(settings, output, listed(output.parent))))
        else:
            done.append(priced)
    return done, left


def _share_left(settings: Keyed, output: Path, listing: siblings.Listing) -> float:
    if not output.parent.is_dir():
        return 1
    if not isinstance(settings, Searching) or settings.kind == "pilot":
        return 0 if upgrading.older_file(settings, output) else 1
    others = (each.numbers for each in siblings.of(settings, listing) if each.path != output)
    return len(set(settings.numbers).difference(*others)) / len(settings.numbers)


def dag_of(user: Json) -> Any:
    """Snakemake's own graph of jobs, from a dry run."""
    # Within the rules, bad input would end the process.
    upgrading.require_upgraded(Path("results", merging.describe(resolve(user)).run))
    quiet = options.OutputSettings(quiet={options.Quietness.ALL}, enable_file_logging=False)
    with SnakemakeApi(quiet) as api:
        workflow = api.workflow(
            options.ResourceSettings(cores=1),
            config_settings=options.ConfigSettings(config=user),
            snakefile=ROOT / "Snakefile",
        )
        dag = workflow.dag(options.DAGSettings(rerun_triggers={options.RerunTrigger.MTIME}))
        execution = options.ExecutionSettings(ignore_incomplete=True)
        dag.execute_workflow("dryrun", execution_settings=execution)
        return workflow._workflow.dag


def plan(user: Json) -> Json:
    dag, config = dag_of(user), resolve(user)
    (done, left), on_gpu = measuring_jobs(dag), _uses_gpus(config)

    def totals(jobs: list[Priced]) -> Json:
        computing = [job for job in jobs if not job.settings.is_local]
        return {
            "jobs": len(jobs),
            "gpu_hours": sum(job.cost.seconds(on_gpu=True) for job in computing) / 3600,
            "cpu_hours": sum(job.cost.seconds(on_gpu=False) for job in jobs) / 3600,
            "memory_gb": max((j.cost.host_mb(j.size, on_gpu) for j in jobs), default=0) / 1000,
            "gpu_memory_gb": max((j.cost.gpu_mb(j.size) for j in jobs), default=0) / 1000,
            "disk_gb": sum(job.cost.disk_mb for job in jobs) / 1000,
        }

    models = []
    for model in config.models:
        own = [job for job in left if job.model == model.name]
        stages = [
            {"stage": stage} | totals([job for job in own if job.settings.stage == stage])
            for stage in ("fetch", *config.stages)
        ]
        models.append({"model": model.name} | totals(own))
        models[-1]["stages"] = [stage for stage in stages if stage["jobs"]]
    about = {"run": dag.workflow.globals["DESCRIPTION"].run, "done": len(done)}
    return about | {"device": "cuda" if on_gpu else "cpu"} | totals(left) | {"models": models}


def status(user: Json) -> Json:
    from seqreach.pipeline import partial  # imports pandas

    dag, on_gpu = dag_of(user), _uses_gpus(resolve(user))
    done, left = measuring_jobs(dag)
    states = [(job, logs.state(job.log)) for job in left]
    counts = Counter(state.name for _, state in states)
    at_once = counts["running"] or (machine.count_gpus() if on_gpu else machine.count_cores()) or 1
    # A running job is always taken to have a tenth of its time still ahead.
    whole = ((job.cost.seconds(on_gpu), state) for job, state in states if state.name != "failed")
    ahead = [max(seconds - state.seconds, seconds / 10) for seconds, state in whole]

    def listed(name: str) -> list[Json]:
        return [
            {"model": job.model, "stage": job.settings.stage, "job": job.name, "log": str(job.log)}
            | ({"cause": state.cause} if state.cause else {"seconds": round(state.seconds)})
            for job, state in states
            if state.name == name
        ]

    described, planned = (dag.workflow.globals[name] for name in ("DESCRIPTION", "PLAN"))
    is_finished = not any(map(dag.needrun, dag.jobs))
    return {
        "run": described.run,
        "jobs": len(done) + len(left),
        "done": len(done),
        "waiting": counts["waiting"],
        "running": listed("running"),
        "failed": listed("failed"),
        "hours_left": max(sum(ahead) / at_once, max(ahead, default=0)) / 3600,
        "at_once": at_once,
        "n50": partial.n50_so_far(described, planned.files("cramming")),
        "report": f"results/{described.run}/paper.pdf" if is_finished else None,
    }


def _uses_gpus(config: Config) -> bool:
    """A login node has none itself."""
    if config.compute.device != "auto":
        return config.compute.device == "cuda"
    return bool(machine.count_gpus() or config.cluster.gpu_partition)
