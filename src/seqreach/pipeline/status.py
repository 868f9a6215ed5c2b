"""Where a run stands. This reads files, and changes and locks nothing."""

from collections import Counter

from seqreach.libraries import DataFrame
from seqreach.pipeline import activity, machine
from seqreach.pipeline.activity import Activity
from seqreach.pipeline.forecast import Forecast
from seqreach.pipeline.plan import Plan, stage_of
from seqreach.settings import Json
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.jobs import Job


def seconds_left(forecast: Forecast, pending: list[tuple[Job, Activity]], at_once: int) -> float:
    """A running job is always taken to have a tenth of its time still ahead."""
    left = [
        max(forecast.seconds(job) - now.seconds, forecast.seconds(job) / 10) for job, now in pending
    ]
    return max(sum(left) / at_once, max(left, default=0))


def status(plan: Plan) -> Json:
    forecast = Forecast(plan)
    pending = [(job, activity.of(job)) for job in plan.pending()]
    states = Counter(now.state for _, now in pending)
    usual = machine.count_gpus() if forecast.on_gpu else machine.count_cores()
    at_once = states["running"] or usual or 1
    going = [(job, now) for job, now in pending if now.state != "failed"]

    def listed(state: str) -> list[dict[str, object]]:
        return [
            {"model": job.model.name, "stage": stage_of(job), "job": f"{job.kind}/{job.name}"}
            | ({"cause": now.cause} if now.cause else {"seconds": round(now.seconds)})
            | {"log": str(plan.log(job))}
            for job, now in pending
            if now.state == state
        ]

    done = sum(job.done for job in plan.jobs.values())
    report = plan.folder / "paper.pdf"
    return {
        "run": plan.config.run,
        "jobs": done + len(pending),
        "done": done,
        "waiting": states["waiting"],
        "running": listed("running"),
        "failed": listed("failed"),
        "hours_left": seconds_left(forecast, going, at_once) / 3600,
        "at_once": at_once,
        "n50": _n50_so_far(plan),
        "report": str(report) if report.is_file() and not pending else None,
    }


def _n50_so_far(plan: Plan) -> DataFrame:
    from seqreach.pipeline import partial
    from seqreach.stages.cramming import tidy
    from seqreach.stats.families import curve_rows, of_table

    points, reaches, _ = tidy.tables(partial.finished(plan).get("cramming", [])).values()
    cued = plan.config.section(Cramming).cued
    return curve_rows(of_table(points, cued) | of_table(reaches, cued))
