"""A run's description: the settings that go with its tables, and nothing about its machine."""

from pathlib import Path
from typing import Self

from pydantic import ConfigDict

from seqreach.errors import SeqreachError
from seqreach.runs.config import Config, ModelName, Shared
from seqreach.runs.stages import STAGES, switched_on
from seqreach.settings import Json, Settings
from seqreach.store import formats, older
from seqreach.texts.sources import SourceName

# What a stage's tables were measured under, besides the models, the seed and its own section.
DESCRIBING = {"cramming": ("sources", "growing", "typed"), "law": ("sources",)}


class SourceRecord(SourceName):
    content: str | None = None  # the hash of its identity


class Description(Shared):
    run: str = ""
    models: list[ModelName] = []
    sources: list[SourceRecord] = []
    growing: list[str] = []  # the names of the searches that find reaches
    typed: list[str] = []  # and of those whose prompts are tokens

    @classmethod
    def of(cls, config: Config) -> Self:
        """Of what the config itself measures."""
        values = {name: getattr(config, name) for name in (*Shared.model_fields, "run")}
        values["models"] = [ModelName(name=model.name, x=model.x) for model in config.models]
        if "cramming" in config.stages:
            cramming = config.cramming
            searches = {variant.name: cramming.search(variant) for variant in cramming.searches}
            values["cramming"] = cramming.changed(steps={n: s.effort for n, s in searches.items()})
            by_name = {n: searches[each.variant.name] for n, each in cramming.conditions.items()}
            values["growing"] = [name for name, search in by_name.items() if search.grows]
            values["typed"] = [name for name, search in by_name.items() if search.types]
            values["sources"] = [
                source.model_dump(include={"name", "kind", "subset"})
                | {"label": source.title, "content": formats.short_hash(source.content)}
                for source in config.sources
            ]
        return cls(**values)

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    @property
    def on(self) -> list[str]:
        """Its stages, with the one that compares two of them."""
        return switched_on(self.stages)

    def stored(self) -> Json:
        """A stage that did not run has no settings."""
        return self.model_dump(mode="json", exclude=set(STAGES) - set(self.stages))

    def of_stage(self, stage: str) -> Json:
        """What its tables were measured under. No setting of the analysis is among it."""
        keys = {"models", "seed", stage, *DESCRIBING.get(stage, ())}
        unmeasured: Json = {"cells": {"floor"}, "sources": {"__all__": {"label"}}}
        return self.model_dump(mode="json", include=keys, exclude=unmeasured)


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


class StageRecord(Settings):
    """The file beside a stage's tables."""

    settings: Json = {}  # the part of the description that they were measured under
    measurements: list[Provenance]
    rows: dict[str, int] = {}  # of each table

    @classmethod
    def read(cls, data: Path, stage: str) -> Self:
        return cls(**formats.read_json(data / f"{stage}.json", formats.MADE_AGAIN))

    def shared_facts(self) -> Json:
        """What its tables must have in common with those of any stage that they are joined with."""
        facts = {f"the weights of {each.name}": each.revision for each in self.measurements}
        for source in (each for each in self.settings.get("sources", []) if each.get("content")):
            facts[f"the texts of {source['name']}"] = source["content"]
        for made in (each.settings for each in self.measurements if "context" in each.settings):
            if "search" not in made or "cramming" in self.settings:  # the knobs have no context
                facts["the context"] = made["context"]
        return facts | ({"the seed": self.settings["seed"]} if "seed" in self.settings else {})

    def write(self, data: Path, stage: str) -> None:
        content = self.model_dump(mode="json", exclude_unset=True)
        formats.write_json(data / f"{stage}.json", content)


def read(run: Path) -> Description:
    """Each stage's own settings override run.json, which a later, failed run may have written."""
    data = run / "data"
    finished = [name for name in STAGES if (data / f"{name}.json").is_file()]
    found: Json = {"run": run.resolve().name, "stages": finished, "models": [], "sources": []}
    if (data / "run.json").is_file():
        found |= formats.read_json(data / "run.json", formats.MADE_AGAIN)
    found.pop("key", None)
    found["stages"] = [name for name in found["stages"] if name in finished]
    if not found["stages"]:
        raise SeqreachError(f"{run} has no data/run.json with finished tables beside it")

    labels = {source["name"]: source.get("label") for source in found["sources"]}
    models = {model["name"]: model for model in found["models"]}
    records = {name: StageRecord.read(data, name) for name in found["stages"]}
    _require_one_run(run, records)
    for name, record in records.items():
        found |= record.settings | {name: found.get(name, {}) | record.settings.get(name, {})}
        for model in record.settings.get("models", []):
            models.setdefault(model["name"], model)
        for measurement in record.measurements:
            models.setdefault(measurement.name, {"name": measurement.name})
    if "cramming" in records:
        older.cramming(found, records["cramming"].settings, data)
    found.pop("proofs", None)  # it has no settings
    found["sources"] = [{"label": labels.get(s["name"]) or s["name"]} | s for s in found["sources"]]
    return Description(**found | {"models": list(models.values())})


def _require_one_run(run: Path, records: dict[str, StageRecord]) -> None:
    """A rerun of one figure leaves the other stages as they were, whatever has changed since."""
    known: dict[str, tuple[str, object]] = {}
    for stage, record in records.items():
        for fact, value in record.shared_facts().items():
            first, stated = known.setdefault(fact, (stage, value))
            if stated != value:
                raise SeqreachError(
                    f"in {run}, the stages {first} and {stage} differ in {fact}: run the whole "
                    f"workflow again, or delete the older stage's JSON file in {run / 'data'}"
                )
