"""A job is one measurement, stored at a path that hashes all that decides it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from pydantic import ConfigDict

from seqreach.errors import SeqreachError
from seqreach.lm.subject import Subject
from seqreach.settings import Json, Settings
from seqreach.stages.frame.settings import ModelEntry, RunSettings
from seqreach.store import formats
from seqreach.store.formats import Arrays


@dataclass(frozen=True)
class Size:
    """A model's shape, as far as costs depend on it."""

    parameters: float
    dim: float
    head: float  # parameters of the output matrix
    body: float  # parameters that each token passes through before it


@dataclass(frozen=True)
class Cost:
    """A token takes 2 operations a parameter forward, 4 with input gradients, 6 in training."""

    operations: float = 0
    weight_copies: float = 1  # in fp32
    memory_mb: float = 0  # besides those
    disk_mb: float = 0.1
    tokens: float = 0  # of the longest sequence that gets a gradient
    is_guessed: bool = False  # that length, which only the search will tell
    trained_copies: int = 0  # on the device, of a network that is cut down to a few tokens


class Provenance(Settings):
    """How a measurement was made. A run's tables add the model's `name` and the job's `key`."""

    model_config = ConfigDict(extra="allow")

    kind: str
    model: str
    revision: str
    seconds: float
    device: str
    versions: dict[str, str]
    settings: Json = {}
    asked_revision: str | None = None
    attention: str | None = None  # the kernel behind its gradients, if it took any
    name: str = ""
    key: str | None = None


class Measurement(Settings):
    """The settings of one kind of job. The function `kind` of its stage's measure.py runs it."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when a change to the code changes what is measured
    local: ClassVar[bool] = False  # it needs the network or users' files, and no GPU
    is_result: ClassVar[bool] = True  # or else it only prepares other jobs
    suffix: ClassVar[str] = "safetensors"

    @property
    def is_reported(self) -> bool:
        """Or else it is in the plan only because another job goes on from it."""
        return True

    def identity(self) -> dict[str, object]:
        """All that decides the result, apart from the inputs."""
        return formats.whole_numbers(self.plain())

    def cost(self, size: Size) -> Cost:
        return Cost()

    def check(self, subject: Subject, job: "Job") -> None:
        """Before any job starts: raise a SeqreachError if this one cannot work."""


@dataclass(frozen=True)
class Job:
    settings: Measurement
    path: str
    key: str  # hashes the kind, its version, the settings' identity and the inputs' keys
    inputs: dict[str, "Job"]
    model: ModelEntry
    cache: str | None = None

    def __hash__(self) -> int:
        return hash(self.path)

    @property
    def kind(self) -> str:
        return self.settings.kind

    @property
    def name(self) -> str:
        """The path from the kind on, without its suffix."""
        return self.path.rpartition(f"/measurements/{self.kind}/")[2].rpartition(".")[0]

    @property
    def done(self) -> bool:
        return Path(self.path).is_file()

    def read(self, only_details: bool = False) -> tuple[Arrays, Json]:
        try:
            if self.settings.suffix == "json":
                return {}, formats.read_json(Path(self.path))
            return formats.read_arrays(Path(self.path), only_details)
        except SeqreachError as error:
            raise SeqreachError(
                f"{error}. To measure it again, add to the same command: --forcerun {self.path}"
            ) from error

    def provenance(self) -> Provenance:
        return Provenance(**self.read(only_details=True)[1]["provenance"])

    def upstream(self) -> list["Job"]:
        return [each for job in self.inputs.values() for each in (job, *job.upstream())]


@dataclass
class Planner:
    """Collects the jobs of one model."""

    config: RunSettings
    model: ModelEntry
    is_outdated: Callable[[Job], bool]  # whether a stored result is known to be wrong
    jobs: dict[str, Job] = field(default_factory=dict)

    def of_kind(self, kind: str) -> Job:
        return next(job for job in self.jobs.values() if job.kind == kind)

    def folder(self, kind: str) -> Path:
        return Path(f"results/{self.config.run}/measurements/{kind}/{self.model.name}")

    def add(self, settings: Measurement, name: str = "", **inputs: Job) -> Job:
        return self.adopt(self.job(settings, name, **inputs))

    def adopt(self, job: Job) -> Job:
        for each in reversed(job.upstream()):
            self.jobs.setdefault(each.path, each)
        return self.jobs.setdefault(job.path, job)

    def job(self, settings: Measurement, name: str = "", **inputs: Job) -> Job:
        """Every job but the first has the input `model`, which is that first one."""
        inputs = ({"model": self.of_kind("fetch")} if self.jobs else {}) | inputs

        def keyed_by(decisive: list[object]) -> Job:
            key = formats.short_hash(decisive)
            path = f"{self.folder(settings.kind) / name}-{key}.{settings.suffix}"
            return Job(settings, path, key, inputs, self.model, self.config.cache)

        upstream = {role: job.key for role, job in inputs.items()}
        decisive = [settings.kind, settings.version, settings.identity(), upstream]
        job = keyed_by(decisive)
        return keyed_by([*decisive, "again"]) if job.done and self.is_outdated(job) else job
