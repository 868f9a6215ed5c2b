"""A job is one measurement, stored at a path that hashes all that decides it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from seqreach.errors import SeqreachError
from seqreach.settings import Json, Settings
from seqreach.stages.settings import ModelEntry, RunSettings
from seqreach.store import formats
from seqreach.store.formats import Arrays

if TYPE_CHECKING:
    from seqreach.stages.inputs import Inputs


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


class Measurement(Settings):
    """The settings of one kind of job. The function `kind` of its stage's measure.py runs it."""

    kind: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when a change to the code changes what is measured
    local: ClassVar[bool] = False  # it needs the network or users' files, and no GPU
    is_result: ClassVar[bool] = True  # or else it only prepares other jobs
    suffix: ClassVar[str] = "safetensors"

    @classmethod
    def function(cls) -> str:
        return f"{'.'.join(cls.__module__.split('.')[:3])}.measure:{cls.kind}"

    def identity(self) -> Json:
        """All that decides the result, apart from the inputs."""
        return formats.whole_numbers(self.plain())

    def cost(self, size: Size) -> Cost:
        return Cost()

    def check(self, inputs: Inputs) -> None:
        """Before any job starts: raise a SeqreachError if this one cannot work."""

    def is_outdated(self, job: Job) -> bool:
        """Whether the stored result was made by a release that got this case wrong."""
        return False


@dataclass(frozen=True)
class Job:
    settings: Measurement
    path: str
    key: str  # hashes the kind, its version, the settings' identity and the inputs' keys
    inputs: dict[str, Job]
    model: ModelEntry
    cache: str | None = None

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

    def upstream(self) -> list[Job]:
        return [each for job in self.inputs.values() for each in (job, *job.upstream())]


@dataclass
class Planner:
    """Collects the jobs of one model."""

    config: RunSettings
    model: ModelEntry
    shared: dict[str, Any] = field(default_factory=dict)  # between the planners of one run
    jobs: dict[str, Job] = field(default_factory=dict)

    def once(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self.shared:
            self.shared[name] = compute()
        return self.shared[name]

    def of_kind(self, kind: str) -> Job:
        return next(job for job in self.jobs.values() if job.kind == kind)

    def add(self, settings: Measurement, name: str = "", **inputs: Job) -> Job:
        """Every job but the first has the input `model`, which is that first one."""
        inputs = ({"model": self.of_kind("fetch")} if self.jobs else {}) | inputs
        upstream = {role: job.key for role, job in inputs.items()}
        decisive = [settings.kind, settings.version, settings.identity(), upstream]
        job = self._job(settings, name, formats.short_hash(decisive), inputs)
        if job.done and settings.is_outdated(job):
            job = self._job(settings, name, formats.short_hash([*decisive, "again"]), inputs)
        return self.jobs.setdefault(job.path, job)

    def _job(self, settings: Measurement, name: str, key: str, inputs: dict[str, Job]) -> Job:
        stem = "/".join(filter(None, [self.model.name, name]))
        folder = f"results/{self.config.run}/measurements/{settings.kind}"
        path = f"{folder}/{stem}-{key}.{settings.suffix}"
        return Job(settings, path, key, inputs, self.model, self.config.cache)
