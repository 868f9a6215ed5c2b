"""From a config to every file that it asks for. Nothing on disk has a say in that."""

from dataclasses import dataclass
from functools import cached_property

from seqreach.errors import SeqreachError
from seqreach.runs import measurements, searches, stages
from seqreach.runs.config import Config
from seqreach.runs.measurements import Fetch, Keyed, Measurement
from seqreach.settings import Json
from seqreach.store.formats import Arrays

KINDS: list[type[Measurement]] = [
    each
    for module in (measurements, searches)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Measurement) and "kind" in vars(each)
]
# Each stage's tidy tables.
TABLES = {"comparison": ("containment.csv",)} | {
    stage: tuple(name for kind in KINDS if kind.stage == stage for name in kind.tables)
    for stage in stages.STAGES
}


def files_of(stage: str) -> list[str]:
    """Its tables, and the file with their format version, settings and provenance."""
    return [*TABLES[stage], f"{stage}.json"]


@dataclass(frozen=True)
class MeasurementFile:
    path: str
    settings: Measurement

    @property
    def model(self) -> str:
        return self.settings.model.name

    def read(self, only_details: bool = False) -> tuple[Arrays, Json]:
        return measurements.read(self.path, only_details)


class Plan:
    def __init__(self, config: Config, run: str) -> None:
        self.config, self.run = config, run
        self.models = [Fetch.of(entry, config.cache) for entry in config.models]
        self._by_stage: dict[str, list[MeasurementFile]] = {}

    def path(self, settings: Keyed) -> str:
        name = f"{settings.stem}-{settings.key}.{settings.suffix}"
        return f"results/{self.run}/measurements/{settings.kind}/{name}"

    def files(self, stage: str) -> list[MeasurementFile]:
        """Those that a stage's tables are made from."""
        if stage not in stages.switched_on(self.config.stages):
            return []
        if stage == "comparison":
            return self.files("cramming") + self.files("support")
        if stage not in self._by_stage:
            self._by_stage[stage] = [
                MeasurementFile(self.path(settings), settings)
                for model in self.models
                for kind in KINDS
                if kind.stage == stage
                for settings in kind.asked_by(self.config, model)
            ]
        return self._by_stage[stage]

    @property
    def every_file(self) -> list[MeasurementFile]:
        return [file for stage in stages.STAGES for file in self.files(stage)]

    def settings(self, stem: str, key: str) -> Keyed:
        """Of the file with this name. A compute node reads the config, models and texts again."""
        if (stem, key) not in self._by_name:
            raise SeqreachError(
                f"this run has no measurement {stem}-{key}: if the config, a model or a text "
                "changed after the run was planned, start the run again"
            )
        return self._by_name[stem, key]

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], Keyed]:
        found: dict[tuple[str, str], Keyed] = {}
        left: list[Keyed] = [*self.models, *(file.settings for file in self.every_file)]
        while left:
            settings = left.pop()
            if found.setdefault((settings.stem, settings.key), settings) is settings:
                left += settings.inputs.values()
        return found
