"""How a stage is declared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from seqreach.stages.frame.description import Description
from seqreach.stages.frame.jobs import Job, Measurement, Planner
from seqreach.stages.frame.settings import RunSettings, Section


@dataclass(frozen=True)
class Product:
    """A figure or table, made by the function of its name in figures.py or tables.py."""

    name: str
    caption: str  # a table adds a fuller one of its own
    needs: tuple[str, ...] | None = None  # the stages that it reads, if not just its own stage's
    uses: tuple[str, ...] = ()  # stages that it also reads where they were run
    when: Callable[[Description], bool] = lambda description: True
    each_model: bool = False  # its function also takes a model, for figures/models/
    table: str = ""  # a figure's numbers; where they are none, the report leaves the figure out


@dataclass(frozen=True)
class Stage(Generic[Section]):
    name: str
    data: tuple[str, ...]  # the tables that the function `tables` of its tidy.py returns
    gathers: tuple[type[Measurement], ...]  # from these kinds of job
    settings: type[Section] | None = None  # without any, it is on whenever those it needs are
    kinds: tuple[type[Measurement], ...] = ()
    plan: Callable[[Planner], object] = lambda planner: None
    needs: tuple[str, ...] = ()
    figures: tuple[Product, ...] = ()
    tables: tuple[Product, ...] = ()
    # What its results record of the config, besides its own section.
    describe: Callable[[RunSettings], dict[str, object]] = lambda config: {}
    reads: tuple[str, ...] = ()  # the keys of a run's description that its analysis reads
    analysis_keys: tuple[str, ...] = ()  # those of its section that decide no measurement
    # Of an unfinished run, the jobs that can be reported together.
    unit: Callable[[Job], object] = lambda job: job.model.name
    # The keys in which two runs' sections may differ, with their merged values.
    merge: Callable[[Section, Section], dict[str, object]] = lambda first, second: {}
    model_keys: tuple[str, ...] = ()  # those of them that must still agree for any one model
    row_keys: tuple[str, ...] = ()  # with the model, the columns that tell its rows apart

    @property
    def files(self) -> list[str]:
        """Its tables, and the file with their format version, settings and provenance."""
        return [*self.data, f"{self.name}.json"]
