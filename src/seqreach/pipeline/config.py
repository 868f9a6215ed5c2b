"""Merge a preset and the user's settings over the defaults, and check the result."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError, create_model

from seqreach.bundle import CONFIG
from seqreach.errors import SeqreachError, first_line
from seqreach.settings import Json, explain, suggestion
from seqreach.stages import STAGES, description, stored
from seqreach.stages.settings import RunSettings
from seqreach.store.formats import whole_numbers
from seqreach.texts import files

SECTIONS: Json = {name: (kind, kind()) for name, kind in stored.SECTIONS.items()}
Config: type[RunSettings] = create_model("Config", __base__=RunSettings, **SECTIONS)

REDRAW_KEYS = {"redraw", "run", "epsilon", "figures"}
MAX_FILE_BYTES, MAX_VALUES, MAX_DEPTH = 2**20, 100_000, 20


def resolve(user: Json) -> tuple[RunSettings, Json]:
    """The complete configuration, and the description that goes with its results."""
    if user.get("redraw"):
        return _for_redraw(user)
    preset = user.get("preset", RunSettings.model_fields["preset"].default)
    presets = sorted(file.stem for file in (CONFIG / "presets").glob("*.yaml"))
    if preset not in presets:
        raise SeqreachError(f"config preset: {preset!r} is not one of {', '.join(presets)}")
    values = merge(_shipped(f"presets/{preset}.yaml"), _as_released(user, preset))
    values["run"] = values.get("run") or preset
    sources = [
        s | {"path": str(CONFIG / s["path"])} if "path" in s else s
        for s in _shipped("sources.yaml")
    ]
    for key, known in [("models", _shipped("models.yaml")), ("sources", sources)]:
        values[key] = _look_up(key, values.get(key, RunSettings.model_fields[key].default), known)
    config = _validated(values)
    for name in config.stages:
        if name not in SECTIONS:
            raise SeqreachError(f"config stages: {name!r} is not one of {', '.join(SECTIONS)}")
        for needed in set(STAGES[name].needs) - set(config.stages):
            raise SeqreachError(f"config stages: {name} builds on {needed}, so add {needed}")
    return config, description.describe(config)


def from_arguments(configfiles: list[str | Path], config: list[str] | Json) -> Json:
    """What Snakemake makes of --configfile and --config."""
    user: Json = {}
    for path in map(Path, configfiles):
        text = files.read_text(path, MAX_FILE_BYTES)
        is_json = path.suffix.lower() == ".json"  # which is YAML, but for its tabs
        values = _parse(text.replace("\t", " ") if is_json else text, str(path)) or {}
        if not isinstance(values, dict):
            raise SeqreachError(f"{path} must hold a mapping from keys to values")
        user = merge(user, bounded(values))
    if isinstance(config, dict):
        return merge(user, bounded(config))
    for entry in config:
        key, equals, text = entry.partition("=")
        if not equals:
            raise SeqreachError(f"--config takes KEY=VALUE, not {entry!r}")
        user = merge(user, bounded({key: _parse(text, f"config {key}", yaml.BaseLoader)}))
    return user


def merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: merge(base.get(key), value) for key, value in override.items()}


def _parse(text: str, where: str, loader: Any = yaml.SafeLoader) -> Any:
    try:
        # Merge keys are expanded while loading, so a bomb of them must be found before that.
        _count_nodes(yaml.compose(text, loader), [MAX_VALUES], where)
        return yaml.load(text, loader)
    except RecursionError:
        raise SeqreachError(f"{where} is nested more than {MAX_DEPTH} levels deep") from None
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", None) or first_line(error)
        raise SeqreachError(f"{where}, line {line}: {problem}") from error


def _count_nodes(node: Any, left: list[int], where: str) -> None:
    left[0] -= 1
    if left[0] < 0:
        raise SeqreachError(f"{where} expands to more than {MAX_VALUES:,} values")
    children = node.value if isinstance(node, yaml.CollectionNode) else node
    for child in children if isinstance(children, list | tuple) else ():
        _count_nodes(child, left, where)


def bounded(user: Json) -> Json:
    """A plain copy of limited size, since aliases can be endless. The text `null` means none."""
    left = MAX_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if depth > MAX_DEPTH:
            raise SeqreachError(f"the config is nested more than {MAX_DEPTH} levels deep")
        if left < 0:
            raise SeqreachError(f"the config expands to more than {MAX_VALUES:,} values")
        if isinstance(value, dict):
            return {str(key): copy(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [copy(item, depth + 1) for item in value]
        if not isinstance(value, str | int | float | None):
            return str(value)  # a path, or what YAML took for a date
        return None if value == "null" else value

    return copy(user, 0)


def _as_released(user: Json, preset: str) -> Json:
    """Keep a config that was written for the first release measuring what it did."""
    cramming = user.get("cramming")
    if not isinstance(cramming, dict):
        return user
    cramming = cramming | {key: whole_numbers(cramming[key]) for key in cramming.keys() & {"auto"}}
    # `quick` then ran `paper` and `tuned`. Settings that only they read show that they are meant.
    mentions = [
        name for value in cramming.values() if isinstance(value, dict | list) for name in value
    ]
    named = {name for name in ("tuned", "grow", "typed") if name in mentions}
    for_fixed = named == {"tuned"} or (not named and cramming.keys() & {"lengths", "auto"})
    if preset == "quick" and for_fixed:
        cramming = {"searches": ["paper", "tuned"], "targets": 6, "m": [1, 2, 3]} | cramming
    return user | {"cramming": cramming}


def _for_redraw(user: Json) -> tuple[RunSettings, Json]:
    """The settings stored with runs' tables, which is all that drawing them needs."""
    if extra := sorted(set(user) - REDRAW_KEYS):
        raise SeqreachError(
            f"config {extra[0]}: with redraw, only epsilon and run can be set, and figures"
        )
    asked = _validated(user)
    runs = [Path(run).expanduser() for run in asked.redraw or []]
    try:
        described = stored.merged(runs, asked.model_dump(include={"epsilon"} & set(user)))
    except SeqreachError as error:
        raise SeqreachError(f"config redraw: {error}") from error
    name = asked.run or (f"{described['run'][:56]}-redrawn" if len(runs) == 1 else "merged")
    if any(Path("results", name).resolve() == run.resolve() for run in runs):
        raise SeqreachError("config run: redraw needs another name than the run that it reads")
    figures = merge(described["figures"], user.get("figures", {}))
    values = {"redraw": list(map(str, runs)), "run": name, "figures": figures}
    config = _validated(values | {key: described[key] for key in ("preset", "epsilon", "stages")})
    return config, described | {"run": name, "figures": config.figures.plain()}


def _shipped(name: str) -> Any:
    return yaml.safe_load((CONFIG / name).read_text(encoding="utf-8"))


def _look_up(key: str, entries: Any, shipped: list[Json]) -> Any:
    known = {entry["name"]: entry for entry in shipped}
    if not isinstance(entries, list):
        return entries  # validation says what is wrong
    for name in entries:
        if isinstance(name, str) and name not in known:
            raise SeqreachError(
                f"config {key}: {name!r} is not in config/{key}.yaml{suggestion(name, known)}; "
                "give your own as {name: ..., path: ...}"
            )
    return [known[entry] if isinstance(entry, str) else entry for entry in entries]


def _validated(values: Json) -> RunSettings:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise SeqreachError(explain(error, values, "config ")) from None
