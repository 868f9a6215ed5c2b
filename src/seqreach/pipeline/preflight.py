"""Checks that run once, on the submitting host, before any job starts."""

import sys
from pathlib import Path
from typing import Any

from seqreach import formats, hub, sources, targets
from seqreach.errors import SeqreachError
from seqreach.pipeline import costs, fetch
from seqreach.pipeline.plan import Job, Plan

NOTABLE_CPU_HOURS = 24


def check(plan: Plan, pending: list[Job], on_gpu: bool) -> None:
    """Name every model that cannot be had, and every length or text that does not fit."""
    if not on_gpu:
        _state_cost(plan, pending)
    problems = []
    for model in plan.of_kind("fetch"):
        jobs = [job for job in pending if model.path in (job.path, job.inputs.get("model"))]
        try:
            if jobs:
                _check_model(plan, model, jobs)
        except SeqreachError as error:
            problems.append(f"{model.context['model']}: {error}")
    if len(problems) == 1 and len(plan.of_kind("fetch")) == 1:
        raise SeqreachError(problems[0])
    if problems:
        advice = "To leave a model out, list only the others under `models` in your config."
        raise SeqreachError("\n".join([*problems, advice]))


def _state_cost(plan: Plan, pending: list[Job]) -> None:
    estimate = costs.Costs(plan, on_gpu=False)
    cpu_hours = estimate.hours(pending, costs.CPU_FLOPS)
    if cpu_hours > NOTABLE_CPU_HOURS:
        print(
            f"No GPU is in use. These {len(pending):,} jobs would take an estimated "
            f"{cpu_hours:,.0f} CPU core-hours, or {estimate.hours(pending, costs.GPU_FLOPS):,.1f} "
            "GPU-hours. Ctrl-C stops the run and keeps what is finished. The presets `quick` and "
            "`cpu` are made for a CPU.",
            file=sys.stderr,
        )


def _small_files(model: Job) -> hub.ModelFiles:
    if Path(model.path).is_file():
        if not Path(fetch.recorded_files(model.path).folder, "config.json").is_file():
            fetch.record_model(model)  # the cache was cleared, or the folder moved
        return fetch.recorded_files(model.path)
    path, revision = model.context["entry"]["path"], model.context["entry"].get("revision")
    hub.check_access(path, revision)
    return hub.fetch(path, revision, model.context["cache"], weights=False)


def _check_model(plan: Plan, model: Job, jobs: list[Job]) -> None:
    files = _small_files(model)
    from seqreach.measure import model as models  # imports torch, which a redraw never needs

    window = models.context_window(models.load_config(files))
    tokenizer = models.load_tokenizer(files)
    available: dict[str, int] = {}
    for job in jobs:
        if job.kind == "finetune" and 2 * job.settings["max_length"] + 3 > window:
            raise SeqreachError(f"copying.max_length is beyond the context window of {window}")
        if job.kind != "cram":
            continue
        source, settings = plan.jobs[job.inputs["targets"]], job.settings
        if source.path not in available:
            available[source.path] = _target_length(source, tokenizer)
        given = settings["first_token"] == "given"
        n = settings.get("n") or settings["cells"] + given
        if n <= given:
            raise SeqreachError("with first_token: given, a length of 1 leaves nothing to predict")
        what = f"source {job.context['source']}"
        targets.check_fits(settings["m"], n, window, available[source.path], what)


def _target_length(job: Job, tokenizer: Any) -> int:
    if Path(job.path).is_file():
        return formats.read_arrays(Path(job.path))[0]["tokens"].shape[1]
    options = {name: job.settings[name] for name in ("count", "seed", "first_token")}
    tokens, _ = sources.sample(
        job.context["entry"], tokenizer, cache=job.context["cache"], **options
    )
    return tokens.shape[1]
