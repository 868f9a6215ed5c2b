"""The report from whatever has finished. It measures nothing, and writes only its own folder."""

import shutil
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.pipeline import activity
from seqreach.pipeline.plan import Plan, stage_of
from seqreach.report import products, typeset
from seqreach.stages import STAGES, switched_on
from seqreach.stages.frame import stored, tidying
from seqreach.stages.frame.jobs import Job


def finished(plan: Plan) -> dict[str, list[Job]]:
    """By stage, the jobs that can be reported: whole units, of models that have what they need."""
    usable: dict[str, list[Job]] = {}
    for name in (name for name in plan.stages if STAGES[name].kinds):
        stage, units = STAGES[name], defaultdict(list)
        for job in plan.gathered(name):
            units[stage.unit(job)].append(job)
        jobs = [job for unit in units.values() if all(map(_is_sound, unit)) for job in unit]
        for needed in stage.needs:
            have = {job.model.name for job in usable.get(needed, [])}
            jobs = [job for job in jobs if job.model.name in have]
        if any(job.settings.is_result for job in jobs):
            usable[name] = jobs
    paths = {job.path for jobs in usable.values() for job in jobs}
    derived = (name for name in switched_on(list(usable)) if name not in usable)
    return usable | {name: [j for j in plan.gathered(name) if j.path in paths] for name in derived}


def _is_sound(job: Job) -> bool:
    try:
        return job.done and bool(job.read(only_details=True))
    except (SeqreachError, OSError):
        return False


def unfinished(plan: Plan, usable: dict[str, list[Job]]) -> list[str]:
    """One line for each model and stage with something missing."""
    used = {job.path for jobs in usable.values() for job in jobs}
    stages = [name for name in plan.stages if STAGES[name].kinds]
    causes = {j.model.name: a.cause for j in plan.pending() if (a := activity.of(j)).cause}
    lines = []
    for model in (model.name for model in plan.config.models):
        jobs = [job for name in stages for job in plan.gathered(name) if job.model.name == model]
        planned = Counter(map(stage_of, jobs))
        missing = Counter(stage_of(job) for job in jobs if job.path not in used)
        parts = [f"{name} ({count} of {planned[name]} jobs)" for name, count in missing.items()]
        if parts:
            failure = f" A job failed: {causes[model]}" if model in causes else ""
            lines.append(f"{model}: {', '.join(parts)}.{failure}")
    return lines


def build(plan: Plan) -> None:
    usable = finished(plan)
    if not usable:
        raise SeqreachError(f"nothing has finished in {plan.folder} yet: see `seqreach status`")
    measured = {j.model.name for jobs in usable.values() for j in jobs if j.settings.is_result}
    described = plan.description.changed(
        stages=[name for name in plan.config.stages if name in usable],
        models=[model for model in plan.description.models if model.name in measured],
    )
    with tempfile.TemporaryDirectory(dir=plan.folder, prefix=".partial") as scratch:
        run = Path(scratch)
        for stage, jobs in usable.items():
            tidying.gather(stage, jobs, stored.for_tables(described, stage), run / "data")
        stored.write(run, described)
        for name in products.available(described):
            listed = products.PRODUCTS[name]
            for model in [None, *listed.models(described)]:
                products.make(name, run, listed.settings(described), model)
        typeset.build(run, described, unfinished(plan, usable))
        shutil.rmtree(plan.folder / "partial", ignore_errors=True)
        shutil.copytree(run, plan.folder / "partial", copy_function=shutil.copyfile)
        shutil.copymode(plan.folder, plan.folder / "partial")
