"""Merge a preset and the user's settings over the defaults, and check the result."""

from pathlib import Path

import yaml
from pydantic import ValidationError, create_model

from seqreach.bundle import CONFIG
from seqreach.errors import SeqreachError
from seqreach.pipeline.config_files import merge
from seqreach.settings import Json, Settings, explain, suggestion
from seqreach.stages import STAGES
from seqreach.stages.frame import merging, migrations, stored
from seqreach.stages.frame.description import Description
from seqreach.stages.frame.settings import RunSettings

Config: type[RunSettings] = create_model("Config", __base__=RunSettings, **stored.SECTIONS)
REDRAW_KEYS = {"redraw", "run", "epsilon", "figures"}


def resolve(user: Json) -> tuple[RunSettings, Description]:
    """The complete configuration, and the description that goes with its results."""
    user = _without_empty_sections(user, Config.model_construct())
    if user.get("redraw"):
        return _for_redraw(user)
    preset = user.get("preset", RunSettings.model_fields["preset"].default)
    presets = sorted(file.stem for file in (CONFIG / "presets").glob("*.yaml"))
    if preset not in presets:
        raise SeqreachError(f"config preset: {preset!r} is not one of {', '.join(presets)}")
    shipped = yaml.safe_load((CONFIG / f"presets/{preset}.yaml").read_bytes())
    models = user.get("models")
    has_own_model = isinstance(models, list) and any(isinstance(each, dict) for each in models)
    if has_own_model and "preset" not in user:  # it is measured as its user loads it
        del shipped["cramming"]["decoding"]
    values = merge(shipped, migrations.config_of_format_1(user, preset))
    values["run"] = values.get("run") or preset
    for key in ("models", "sources"):
        entries = values.get(key, RunSettings.model_fields[key].default)
        if isinstance(entries, list):  # otherwise validation says what is wrong
            values[key] = [_look_up(key, e) if isinstance(e, str) else e for e in entries]
    config = _validated(values)
    for name in config.stages:
        if name not in stored.SECTIONS:
            known = ", ".join(stored.SECTIONS)
            raise SeqreachError(f"config stages: {name!r} is not one of {known}")
        for needed in set(STAGES[name].needs) - set(config.stages):
            raise SeqreachError(f"config stages: {name} builds on {needed}, so add {needed}")
    return config, stored.describe(config)


def _without_empty_sections(user: Json, defaults: Settings) -> Json:
    """A section whose keys are all commented out changes nothing."""
    kept = {}
    for key, value in user.items():
        section = vars(defaults).get(key)
        if isinstance(section, Settings) and isinstance(value, dict):
            kept[key] = _without_empty_sections(value, section)
        elif value is not None or not isinstance(section, Settings | dict):
            kept[key] = value
    return kept


def _for_redraw(user: Json) -> tuple[RunSettings, Description]:
    """The settings stored with runs' tables, which is all that drawing them needs."""
    if extra := sorted(set(user) - REDRAW_KEYS):
        raise SeqreachError(
            f"config {extra[0]}: with redraw, only epsilon and run can be set, and figures"
        )
    asked = _validated(user)
    runs = [Path(run).expanduser() for run in asked.redraw or []]
    try:
        described = merging.merged(runs, asked.epsilon if "epsilon" in user else None)
    except SeqreachError as error:
        raise SeqreachError(f"config redraw: {error}") from error
    name = asked.run or (f"{described.run[:56]}-redrawn" if len(runs) == 1 else "merged")
    if any(Path("results", name).resolve() == run.resolve() for run in runs):
        raise SeqreachError("config run: redraw needs another name than the run that it reads")
    if _holds_own_results(Path("results", name)):
        raise SeqreachError(f"config run: results/{name} holds a run's data, so give another name")
    kept = described.model_dump(include={"preset", "epsilon", "stages", "figures"})
    config = _validated(merge(kept, user) | {"redraw": list(map(str, runs)), "run": name})
    return config, described.changed(run=name, figures=config.figures)


def _holds_own_results(folder: Path) -> bool:
    """A redraw's folder has logs and no measurements. A copy of someone's data/ has neither."""
    is_redrawn = (folder / "logs").is_dir() and not (folder / "measurements").is_dir()
    return any(folder.glob("data/*.json")) and not is_redrawn


def _look_up(key: str, name: str) -> Json:
    known = {
        entry["name"]: entry for entry in yaml.safe_load((CONFIG / f"{key}.yaml").read_bytes())
    }
    if name not in known:
        raise SeqreachError(
            f"config {key}: {name!r} is not in config/{key}.yaml{suggestion(name, known)}; "
            "give your own as {name: ..., path: ...}"
        )
    if key == "sources" and "path" in known[name]:
        return known[name] | {"path": str(CONFIG / known[name]["path"])}
    return known[name]


def _validated(values: Json) -> RunSettings:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise SeqreachError(explain(error, values, "config ")) from None
