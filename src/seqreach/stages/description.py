"""A run's description: the settings that go with its results, and nothing about its machine."""

from seqreach.settings import Json
from seqreach.stages import STAGES, switched_on
from seqreach.stages.settings import RunSettings

PRIVATE = {"redraw", "cache_dir", "compute", "cluster"}


def describe(config: RunSettings) -> Json:
    description = config.model_dump(mode="json", exclude=PRIVATE)
    description |= {"models": [{"name": model.name} for model in config.models]}
    description |= {"sources": [], "growing": [], "typed": []}
    for name in config.stages:
        description |= STAGES[name].describe(config)
    return description


def for_analysis(description: Json, stages: list[str]) -> Json:
    """All that can change a figure or table which reads these stages."""
    keys = ["models", *(name for name in stages if STAGES[name].settings)]
    keys += [key for name in stages for key in STAGES[name].reads]
    return {"stages": stages} | {key: description[key] for key in keys}


def for_tables(description: Json, stage: str) -> Json:
    """What a stage's tidy tables were measured under. No setting of the analysis is among it."""
    kept = for_analysis(description, [stage]) | {"seed": description["seed"]}
    kept = {key: value for key, value in kept.items() if key not in ("stages", "epsilon")}
    if stage in kept:
        kept[stage] = {k: v for k, v in kept[stage].items() if k not in STAGES[stage].analysis_keys}
    if "sources" in kept:
        kept["sources"] = [{k: v for k, v in s.items() if k != "label"} for s in kept["sources"]]
    return kept


def for_report(description: Json) -> Json:
    return description | {"stages": switched_on(description["stages"])}
