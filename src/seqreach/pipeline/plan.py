"""Every measurement that a configuration asks for."""

from pathlib import Path

from seqreach.pipeline import config
from seqreach.settings import Json
from seqreach.stages import KINDS, STAGES, switched_on
from seqreach.stages.frame import migrations
from seqreach.stages.frame.fetch import Fetch
from seqreach.stages.frame.jobs import Job, Planner
from seqreach.stages.frame.settings import ModelEntry

STAGE_OF_KIND = {kind.kind: name for name, stage in STAGES.items() for kind in stage.kinds}


class Plan:
    def __init__(self, user: Json) -> None:
        self.user = user
        self.config, self.description = config.resolve(self.user)
        self.stages = switched_on(self.config.stages)
        self.folder = Path("results", str(self.config.run))
        self.jobs: dict[str, Job] = {}
        for model in [] if self.config.redraw else self.config.models:
            planner = Planner(self.config, model, migrations.is_outdated)
            planner.add(Fetch.of(model))
            for stage in self.stages:
                STAGES[stage].plan(planner)
            self.jobs |= planner.jobs

    def of_kind(self, *kinds: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.kind in kinds]

    def gathered(self, stage: str) -> list[Job]:
        """The jobs that a stage's tables are made from."""
        jobs = self.of_kind(*(kind.kind for kind in STAGES[stage].gathers))
        return [job for job in jobs if job.settings.is_reported]

    def pending(self) -> list[Job]:
        """What a whole run has left to measure. A deleted input of finished jobs is not missed."""
        wanted = [job for stage in self.stages for job in self.gathered(stage)]
        left: set[str] = set()
        while wanted:
            job = wanted.pop()
            if job.path not in left and not job.done:
                left.add(job.path)
                wanted += job.inputs.values()
        return [job for path, job in self.jobs.items() if path in left]

    def log(self, job: Job) -> Path:
        return self.folder / "logs" / job.kind / f"{job.name}.log"


def stage_of(job: Job) -> str:
    return STAGE_OF_KIND.get(job.kind, job.kind)


def dump(job: Job, depth: int = 1) -> Json:
    """A job as JSON, with its inputs down to `depth`."""
    inputs = {role: dump(each, depth - 1) for role, each in job.inputs.items() if depth}
    plain = {"settings": job.settings.plain(), "model": job.model.plain(), "inputs": inputs}
    return vars(job) | plain | {"kind": job.kind}


def restore(dumped: Json) -> Job:
    settings = KINDS[dumped["kind"]](**dumped["settings"])
    inputs = {role: restore(each) for role, each in dumped["inputs"].items()}
    model = ModelEntry(**dumped["model"])
    return Job(settings, dumped["path"], dumped["key"], inputs, model, dumped["cache"])
