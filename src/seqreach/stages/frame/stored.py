"""A run's description: made from its config, stored with its tables, and read back."""

from pathlib import Path

from pydantic import create_model

from seqreach.errors import SeqreachError
from seqreach.settings import Json, Settings
from seqreach.stages import STAGES
from seqreach.stages.frame import migrations
from seqreach.stages.frame.description import Description, ModelName
from seqreach.stages.frame.jobs import Provenance
from seqreach.stages.frame.settings import RunSettings
from seqreach.store import formats

SECTIONS: Json = {
    n: (stage.settings, stage.settings()) for n, stage in STAGES.items() if stage.settings
}
Described: type[Description] = create_model("Described", __base__=Description, **SECTIONS)


class StageRecord(Settings):
    """The file beside a stage's tables."""

    settings: Json = {}  # the part of the description that they were measured under
    measurements: list[Provenance]
    rows: dict[str, int] = {}  # of each table

    @classmethod
    def read(cls, data: Path, stage: str) -> "StageRecord":
        return cls(**formats.read_json(data / f"{stage}.json"))

    def write(self, data: Path, stage: str) -> None:
        content = self.model_dump(mode="json", exclude_unset=True)
        formats.write_json(data / f"{stage}.json", content)


def describe(config: RunSettings) -> Description:
    shared = {name: getattr(config, name) for name in ("preset", "run", "seed", "stages")}
    shared |= {name: getattr(config, name) for name in ("epsilon", "figures", *SECTIONS)}
    for name in config.stages:
        shared |= STAGES[name].describe(config)
    return Described(**shared, models=[ModelName(name=model.name) for model in config.models])


def for_analysis(description: Description, stages: list[str]) -> Json:
    """All that can change a figure or table which reads these stages."""
    keys = {"models", *stages, *(key for name in stages for key in STAGES[name].reads)}
    return {"stages": stages} | description.model_dump(mode="json", include=keys)


def restricted(settings: Json) -> Description:
    """Reading any setting beside these raises, so that none can decide a product unnoticed."""
    description = Described(**settings)
    for name in Described.model_fields.keys() - settings.keys():
        del vars(description)[name]
    return description


def for_tables(description: Description, stage: str) -> Json:
    """What a stage's tidy tables were measured under. No setting of the analysis is among it."""
    keys = {"models", "seed", stage, *STAGES[stage].reads} - {"epsilon"}
    unmeasured: Json = {stage: set(STAGES[stage].analysis_keys), "sources": {"__all__": {"label"}}}
    return description.model_dump(mode="json", include=keys, exclude=unmeasured)


def write(run: Path, description: Description) -> None:
    formats.write_json(run / "data/run.json", description.plain())


def read(run: Path) -> Description:
    """Where run.json is older than a stage's tables, their word holds."""
    data = run / "data"
    finished = [name for name in SECTIONS if (data / f"{name}.json").is_file()]
    found: Json = {"run": run.resolve().name, "stages": finished, "models": [], "sources": []}
    if (data / "run.json").is_file():
        found |= formats.read_json(data / "run.json")
    found["stages"] = [name for name in found["stages"] if name in finished]
    if not found["stages"]:
        raise SeqreachError(f"{run} has no data/run.json with finished tables beside it")

    labels = {source["name"]: source.get("label") for source in found["sources"]}
    for name in found["stages"]:
        record = StageRecord.read(data, name)
        models = [model["name"] for model in found["models"] + record.settings.get("models", [])]
        models += [measurement.name for measurement in record.measurements]
        found |= record.settings | {name: found.get(name, {}) | record.settings.get(name, {})}
        found["models"] = [{"name": each} for each in dict.fromkeys(models)]
    if "cramming" in found:  # before format 4 there was no other decoding
        found["cramming"].setdefault("decoding", [{"dtype": "float32"}])
    found["sources"] = [{"label": labels.get(s["name"]) or s["name"]} | s for s in found["sources"]]
    return migrations.with_unlisted_curves(Described(**found), data)
