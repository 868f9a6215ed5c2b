"""One run's tidy tables, with the settings that their analysis may read."""

from collections.abc import Callable
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from seqreach.settings import Json
from seqreach.stages import STAGES
from seqreach.stages.jobs import Job
from seqreach.stages.settings import Section
from seqreach.store import formats
from seqreach.texts.sources import SourceName

Function = TypeVar("Function", bound=Callable[..., Any])
NOT_IN_FIRST_RELEASE = ("reaches.csv", "containment.csv")


def read_table(path: Path) -> pd.DataFrame:
    if path.name in NOT_IN_FIRST_RELEASE and not path.exists():
        return stack([])
    return formats.read_table(path)


class Results:
    """`description` holds only what a product declared, so no other setting can decide it."""

    def __init__(self, folder: Path, description: Json) -> None:
        self.folder, self.description = folder, description
        self.stages: list[str] = description["stages"]
        self.remembered: dict[tuple, Any] = {}

    @property
    def epsilon(self) -> float:
        return float(self.description["epsilon"])

    @cached_property
    def sources(self) -> dict[str, SourceName]:
        known = SourceName.model_fields
        entries = ({k: v for k, v in s.items() if k in known} for s in self.description["sources"])
        return {entry["name"]: SourceName(**entry) for entry in entries}

    def section(self, kind: type[Section]) -> Section:
        name = next(name for name, stage in STAGES.items() if stage.settings is kind)
        return kind(**self.description[name])

    def models(self, *stages: str) -> list[str]:
        """Those that have results in all these stages."""
        names = [model["name"] for model in self.description["models"]]
        for stage in stages:
            tables = STAGES[stage].data if stage in self.stages else ()
            measured = {name for table in tables for name in self.table(table)["model"].unique()}
            names = [name for name in names if name in measured]
        return names

    def table(self, name: str, model: str | None = None) -> pd.DataFrame:
        if (name,) not in self.remembered:
            self.remembered[name,] = read_table(self.folder / name)
        table = self.remembered[name,]
        return table if model is None else table[table["model"] == model]

    def records(self) -> list[Json]:
        """The provenance of every measurement."""
        if () not in self.remembered:
            measuring = (stage for stage in self.stages if STAGES[stage].kinds)
            files = (formats.read_json(self.folder / f"{stage}.json") for stage in measuring)
            self.remembered[()] = [record for file in files for record in file["measurements"]]
        return self.remembered[()]


def remembered(function: Function) -> Function:
    """Compute a function of the results, and of further plain arguments, once."""

    @wraps(function)
    def once(results: Results, *arguments: Any) -> Any:
        key = (function, *arguments)
        if key not in results.remembered:
            results.remembered[key] = function(results, *arguments)
        return results.remembered[key]

    return cast(Function, once)


def stack(parts: list[tuple[Job, Json]]) -> pd.DataFrame:
    """One tidy table from each job's columns."""
    frames = [pd.DataFrame({"model": job.model.name, **columns}) for job, columns in parts]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=["model"])
