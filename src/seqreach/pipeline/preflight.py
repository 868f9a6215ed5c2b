"""Checks that run once, on the submitting host, before any job starts."""

import shutil
from contextlib import suppress
from pathlib import Path

from seqreach.errors import ERROR_PREFIX, SeqreachError, warn
from seqreach.lm import hub
from seqreach.pipeline.costs import Costs
from seqreach.pipeline.plan import Plan
from seqreach.stages.frame import fetch
from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.stored import StageRecord

NOTABLE_CPU_HOURS = 24


def check(plan: Plan, pending: list[Job], on_gpu: bool) -> None:
    """Name every model that cannot be had, and every length or text that does not fit."""
    if not on_gpu:
        _state_cost(pending)
    _keep_older_tables(plan)
    problems, models = [], plan.of_kind("fetch")
    owners: dict[tuple[str, ...], str] = {}
    for model in models:
        try:
            if jobs := [job for job in pending if job.model.name == model.model.name]:
                _check_model(model, jobs)
            if len(models) > 1 and pending and (jobs or model.done):
                _warn_of_twin(model, owners)
        except SeqreachError as error:
            problems.append(f"{model.model.name}: {error}")
    if problems:
        if len(models) > 1:
            problems.append("To leave a model out, list only the others under `models`.")
        raise SeqreachError(f"\n{ERROR_PREFIX}".join(problems))


def _keep_older_tables(plan: Plan) -> None:
    """Tables of another version of a search cannot be made again, and this run replaces them."""
    data, searches = plan.folder / "data", plan.of_kind("cram", "reach")
    if not searches or not (data / "cramming.json").is_file():
        return
    planned = {job.settings.identity()["search"]: job.settings.identity() for job in searches}
    stored = (record.settings for record in StageRecord.read(data, "cramming").measurements)
    older = {
        f"{made['search']}-{made['search_version']}"
        for made in stored
        if made.get("search") in planned
        and made["search_version"] != planned[made["search"]]["search_version"]
    }
    kept = plan.folder / "older" / "_".join(sorted(older))
    if older and not kept.exists():
        shutil.copytree(data, kept.with_suffix(".tmp") / "data", dirs_exist_ok=True)
        kept.with_suffix(".tmp").rename(kept)
        warn(
            f"this run has results of older searches ({kept.name}), which are measured anew. "
            f"To draw the older results, redraw {kept}"
        )


def _check_model(model: Job, jobs: list[Job]) -> None:
    if model.done and not Path(model.read()[1]["files"]["folder"]).is_dir():
        fetch.record(model)  # the cache was cleared, or the folder moved
    subject = fetch.subject(model)
    _ = subject.config, subject.tokenizer  # either may be refused
    for job in jobs:
        job.settings.check(subject, job)


def _warn_of_twin(model: Job, owners: dict[tuple[str, ...], str]) -> None:
    with suppress(SeqreachError):  # a finished model need not be at hand any more
        name, weights = model.model.name, hub.weights_id(fetch.locate(model), model.model.revision)
        if weights and (first := owners.setdefault(weights, name)) != name:
            warn(f"the models {first} and {name} have the same weights")


def _state_cost(pending: list[Job]) -> None:
    cpu, gpu = (sum(map(Costs(on_gpu).seconds, pending)) / 3600 for on_gpu in (False, True))
    if cpu > NOTABLE_CPU_HOURS:
        warn(
            f"No GPU is in use. These {len(pending):,} jobs would take an estimated {cpu:,.0f} CPU "
            f"core-hours, or {gpu:,.1f} GPU-hours. Ctrl-C stops the run and keeps what is "
            "finished. `seqreach plan` prices any config."
        )
