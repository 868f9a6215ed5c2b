"""Checks that run once, on the submitting host, before any job starts."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from seqreach.errors import ERROR_PREFIX, SeqreachError, warn
from seqreach.lm import hub
from seqreach.measuring import fetching
from seqreach.pipeline import outlook, upgrading
from seqreach.pipeline.outlook import Priced
from seqreach.runs.description import StageRecord

NOTABLE_CPU_HOURS = 24


def check(workflow: Any, on_gpu: bool) -> None:
    """Name every model that cannot be had, and every length or text that does not fit."""
    done, left = outlook.measuring_jobs(workflow.dag)
    if left and workflow.non_local_exec and "\\" in str(workflow.config_settings.config_args):
        raise SeqreachError(
            "a backslash or line break in --config does not reach a compute node unchanged: "
            "put that setting in a --configfile"
        )
    _keep_older_results(Path(workflow.globals["RUN"]), done + left)
    if not on_gpu:
        _state_cost(left)
    problems, models = [], [job for job in done + left if job.settings.kind == "fetch"]
    owners: dict[tuple[str, ...], str] = {}
    for model in models if left else []:
        try:
            if jobs := [job for job in left if job.model == model.model]:
                _check_model(model, jobs)
            if len(models) > 1:
                _warn_of_twin(model, owners)
        except SeqreachError as error:
            problems.append(f"{model.model}: {error}")
    if problems:
        if len(models) > 1:
            problems.append("To leave a model out, list only the others under `models`.")
        raise SeqreachError(f"\n{ERROR_PREFIX}".join(problems))


def _keep_older_results(run: Path, jobs: list[Priced]) -> None:
    """Tables of another version of a search cannot be made again, and this run replaces them."""
    if jobs and upgrading.older_files(run):
        raise SeqreachError(
            f"{run} has measurements of an earlier release. To go on from them, first run: "
            f"seqreach upgrade {run}"
        )
    searches = [job.settings for job in jobs if job.settings.kind in ("cram", "reach")]
    if not searches or not (run / "data/cramming.json").is_file():
        return
    versions = {each.variant.name: each.recipe.search_version for each in searches}
    stored = (record.settings for record in StageRecord.read(run / "data", "cramming").measurements)
    older = {
        f"{made['search']}-{made['search_version']}"
        for made in stored
        if made.get("search") in versions and made["search_version"] != versions[made["search"]]
    }
    if older and (kept := upgrading.keep_tables(run, "_".join(sorted(older)))):
        warn(
            f"this run has results of older searches ({kept.name}), which are measured anew. "
            f"To draw the older results, redraw {kept}"
        )


def _check_model(model: Priced, jobs: list[Priced]) -> None:
    if model.output.is_file() and not fetching.is_at_hand(model.output):
        fetching.record(model.settings, model.output)  # the cache was cleared, or the folder moved
    subject = fetching.subject(model.settings, model.output)
    _ = subject.config, subject.tokenizer  # either may be refused
    for job in jobs:
        job.settings.check(subject)


def _warn_of_twin(model: Priced, owners: dict[tuple[str, ...], str]) -> None:
    with suppress(SeqreachError):  # a finished model need not be at hand any more
        files = fetching.locate(model.settings, model.output)
        weights = hub.weights_id(files, model.settings.entry.revision)
        if weights and (first := owners.setdefault(weights, model.model)) != model.model:
            warn(f"the models {first} and {model.model} have the same weights")


def _state_cost(jobs: list[Priced]) -> None:
    cpu, gpu = (sum(job.cost.seconds(on_gpu) for job in jobs) / 3600 for on_gpu in (False, True))
    if cpu > NOTABLE_CPU_HOURS:
        warn(
            f"No GPU is in use. These {len(jobs):,} jobs would take an estimated {cpu:,.0f} CPU "
            f"core-hours, or {gpu:,.1f} GPU-hours. Ctrl-C stops the run and keeps what is "
            "finished. `seqreach plan` prices any config."
        )
