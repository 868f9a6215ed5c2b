"""Checks that run once, on the submitting host, before any job starts."""

from contextlib import suppress
from typing import Any

from seqreach.errors import ERROR_PREFIX, SeqreachError, warn
from seqreach.lm import hub
from seqreach.measuring import fetching
from seqreach.pipeline import remaining
from seqreach.pipeline.remaining import Priced

NOTABLE_CPU_HOURS = 24


def check(workflow: Any, on_gpu: bool) -> None:
    """Name every model that cannot be had, and every length or text that does not fit."""
    done, left = remaining.measuring_jobs(workflow.dag)
    if left and workflow.non_local_exec and "\\" in str(workflow.config_settings.config_args):
        raise SeqreachError(
            "a backslash or line break in --config does not reach a compute node unchanged: "
            "put that setting in a --configfile"
        )
    if not on_gpu:
        _state_cost(left)
    problems, models = [], [job for job in done + left if job.settings.kind == "fetch"]
    owners: dict[tuple[str, ...], str] = {}
    for model in models if left else []:
        try:
            if jobs := [job for job in left if job.model == model.model]:
                _check_model(model, jobs)
            if len(models) > 1:
                _warn_of_same_weights(model, owners)
        except SeqreachError as error:
            problems.append(f"{model.model}: {error}")
    if problems:
        if len(models) > 1:
            problems.append("To leave a model out, list only the others under `models`.")
        raise SeqreachError(f"\n{ERROR_PREFIX}".join(problems))


def _check_model(model: Priced, jobs: list[Priced]) -> None:
    if model.output.is_file() and not fetching.is_at_hand(model.output):
        fetching.record(model.settings, model.output)  # the cache was cleared, or the folder moved
    handle = fetching.handle(model.settings, model.output)
    _ = handle.config, handle.tokenizer  # either may be refused
    for job in jobs:
        job.settings.check(handle)


def _warn_of_same_weights(model: Priced, owners: dict[tuple[str, ...], str]) -> None:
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
