"""A run's description: the settings that go with its tables, and nothing about its machine."""

from pathlib import Path
from typing import Self

from pydantic import ConfigDict

from seqreach.errors import SeqreachError
from seqreach.runs.config import Config, ModelName, Shared
from seqreach.runs.stages import STAGES, switched_on
from seqreach.settings import Json, Settings
from seqreach.store import formats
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
            values["growing"] = [w.name for w in cramming.ways if searches[w.variant.name].grows]
            values["typed"] = [w.name for w in cramming.ways if searches[w.variant.name].types]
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
        return cls(**formats.read_json(data / f"{stage}.json"))

    def write(self, data: Path, stage: str) -> None:
        content = self.model_dump(mode="json", exclude_unset=True)
        formats.write_json(data / f"{stage}.json", content)


def read(run: Path) -> Description:
    """Each stage's own settings override run.json, which a later, failed run may have written."""
    data = run / "data"
    finished = [name for name in STAGES if (data / f"{name}.json").is_file()]
    found: Json = {"run": run.resolve().name, "stages": finished, "models": [], "sources": []}
    if (data / "run.json").is_file():
        found |= formats.read_json(data / "run.json")
    found.pop("key", None)
    found["stages"] = [name for name in found["stages"] if name in finished]
    if not found["stages"]:
        raise SeqreachError(f"{run} has no data/run.json with finished tables beside it")

    labels = {source["name"]: source.get("label") for source in found["sources"]}
    models = {model["name"]: model for model in found["models"]}
    for name in found["stages"]:
        record = StageRecord.read(data, name)
        found |= record.settings | {name: found.get(name, {}) | record.settings.get(name, {})}
        for model in record.settings.get("models", []):
            models.setdefault(model["name"], model)
        for measurement in record.measurements:
            models.setdefault(measurement.name, {"name": measurement.name})
        if name == "cramming":
            found[name].setdefault("decoding", [{"dtype": "float32"}])  # before format 4
            if not record.settings:
                _add_unlisted_curves(found, data)
    found.pop("proofs", None)  # it has no settings
    found["sources"] = [{"label": labels.get(s["name"]) or s["name"]} | s for s in found["sources"]]
    return Description(**found | {"models": list(models.values())})


def _add_unlisted_curves(found: Json, data: Path) -> None:
    """In format 1 a failure could leave a run.json that does not fit its tables."""
    from seqreach.texts import tidy  # imports pandas, which planning does not need

    sources, searches = found["sources"], found["cramming"].setdefault("searches", [])
    for row in tidy.read(data / "cramming.csv").itertuples():
        if row.source not in [source["name"] for source in sources]:
            sources.append({"name": row.source, "kind": "random" if row.choices > 0 else "text"})
        name = str(row.search).partition("@")[0]
        if name not in [each if isinstance(each, str) else each["name"] for each in searches]:
            searches.append(name)
