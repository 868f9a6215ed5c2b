"""What a run has left to do, and how long that will take."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from seqreach.errors import SeqreachError
from seqreach.pipeline import machine
from seqreach.pipeline.costs import Costs
from seqreach.pipeline.plan import Plan, stage_of
from seqreach.settings import Json
from seqreach.stages.frame.jobs import Job


class Forecast:
    """The formula's seconds, corrected by how far it was off for the most similar finished jobs."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.costs = {on_gpu: Costs(on_gpu) for on_gpu in (False, True)}
        self._totals: dict[tuple, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._seen: set[str] = set()
        self.learn()

    def learn(self) -> None:
        """From the jobs that have finished since the last call."""
        for job in self.plan.jobs.values():
            if job.path in self._seen or job.settings.local or not job.done:
                continue
            self._seen.add(job.path)
            with suppress(SeqreachError, OSError):
                record = job.provenance()
                on_gpu = not record.device.startswith("CPU")
                for likeness in _likenesses(job, on_gpu):
                    self._totals[likeness][0] += record.seconds
                    self._totals[likeness][1] += self.costs[on_gpu].seconds(job)

    @cached_property
    def on_gpu(self) -> bool:
        """On a login node, the finished jobs tell what the machine cannot."""
        device = self.plan.config.compute.device
        if device != "auto":
            return device == "cuda"
        if (True,) in self._totals or (False,) in self._totals:
            return (True,) in self._totals
        return bool(machine.count_gpus() or self.plan.config.cluster.gpu_partition)

    def seconds(self, job: Job, on_gpu: bool | None = None) -> float:
        on_gpu = self.on_gpu if on_gpu is None else on_gpu
        known = (self._totals[key] for key in _likenesses(job, on_gpu) if key in self._totals)
        measured, predicted = (1, 1) if job.settings.local else next(known, (1, 1))
        return self.costs[on_gpu].seconds(job) * measured / predicted

    def summary(self) -> Json:
        pending, models = self.plan.pending(), []
        for model in [] if self.plan.config.redraw else self.plan.config.models:
            own = [job for job in pending if job.model == model]
            stages = [
                {"stage": stage} | self._totals_of([job for job in own if stage_of(job) == stage])
                for stage in dict.fromkeys(map(stage_of, own))
            ]
            models.append({"model": model.name} | self._totals_of(own) | {"stages": stages})
        about: Json = {"run": self.plan.config.run, "device": "cuda" if self.on_gpu else "cpu"}
        about |= {"done": sum(job.done for job in self.plan.jobs.values())}
        rates = "finished jobs" if (self.on_gpu,) in self._totals else "formula"
        return about | {"rates": rates} | self._totals_of(pending) | {"models": models}

    def _totals_of(self, jobs: list[Job]) -> Json:
        costs = self.costs[self.on_gpu]
        computing = [job for job in jobs if not job.settings.local]
        return {
            "jobs": len(jobs),
            "gpu_hours": sum(self.seconds(job, on_gpu=True) for job in computing) / 3600,
            "cpu_hours": sum(self.seconds(job, on_gpu=False) for job in jobs) / 3600,
            "memory_gb": max(map(costs.memory, jobs), default=0) / 1000,
            "gpu_memory_gb": max((costs.gpu_need(job).peak for job in jobs), default=0),
            "disk_gb": sum(costs.cost(job).disk_mb for job in jobs) / 1000,
        }


def _likenesses(job: Job, on_gpu: bool) -> list[tuple]:
    """From the closest to the loosest."""
    work = job.kind, job.settings.identity().get("search")
    keys = [(*work, job.model.name), work, (stage_of(job), job.model.name), (job.model.name,), ()]
    return [(on_gpu, *key) for key in keys]
