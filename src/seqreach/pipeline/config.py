"""Merge the defaults, a preset and the user's settings, and check the result."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jsonschema
import yaml

from seqreach import formats
from seqreach.bundle import CONFIG
from seqreach.errors import SeqreachError
from seqreach.formats import Json

TEXT_KEYS = {
    *("run", "redraw", "cache_dir", "name", "label", "path", "revision", "column", "sha256"),
    *("split", "plane", "account", "partition", "gpu_partition", "gpu_model"),
}
SOURCE_KEYS = {
    "text": {"path", "column", "dataset", "revision", "data_files", "split"},
    "words": {"path", "url", "sha256"},
    "random": {"subset"},
}
REDRAW_KEYS = {"redraw", "run", "epsilon"}


def resolve(user: Json) -> Json:
    """The complete configuration, with models and sources spelled out."""
    user = _typed(user)
    if user.get("redraw"):
        return _for_redraw(user)
    defaults = _load("default.yaml")
    preset = user.get("preset", defaults["preset"])
    presets = sorted(file.stem for file in (CONFIG / "presets").glob("*.yaml"))
    if preset not in presets:
        raise SeqreachError(f"config preset: {preset!r} is not one of {', '.join(presets)}")
    config = _merge(_merge(defaults, _load(f"presets/{preset}.yaml")), user)

    shipped_sources = _load("sources.yaml")
    for source in shipped_sources:
        if "path" in source:
            source["path"] = str(CONFIG / source["path"])
    config["models"] = _look_up("models", config["models"], _load("models.yaml"))
    config["sources"] = _look_up("sources", config["sources"], shipped_sources)
    _validate(config)
    config["run"] = config["run"] or preset
    config["sources"] = [{"kind": "text", "label": s["name"], **s} for s in config["sources"]]
    _check_consistency(config)
    return config


def shareable(config: Json) -> Json:
    """The settings that go with the results: nothing about this machine or its folders."""
    private = ("redraw", "cache_dir", "compute", "cluster")
    return {key: value for key, value in config.items() if key not in private} | {
        "models": [{"name": model["name"]} for model in config["models"]],
        "sources": [{key: s[key] for key in ("name", "label", "kind")} for s in config["sources"]],
    }


def _for_redraw(user: Json) -> Json:
    """The settings stored with a run's tables, which is all that drawing them needs."""
    if extra := sorted(set(user) - REDRAW_KEYS):
        raise SeqreachError(f"config {extra[0]}: with redraw, only epsilon and run can be set")
    folder = Path(user["redraw"])
    if not (folder / "data/run.json").is_file():
        raise SeqreachError(f"config redraw: {folder} has no data/run.json")
    _validate(user)
    config = _merge(_load("default.yaml"), formats.read_json(folder / "data/run.json"))
    config |= {"run": f"{config['run'][:56]}-redrawn", **user}
    _validate(config | {"models": [{"path": "unused", **model} for model in config["models"]]})
    if Path("results", config["run"]).resolve() == folder.resolve():
        raise SeqreachError("config run: redraw needs another name than the run that it reads")
    return config


def _load(name: str) -> Any:
    return yaml.safe_load((CONFIG / name).read_text(encoding="utf-8"))


def _merge(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge(base.get(key), value) for key, value in override.items()}


def _typed(value: Any, key: str = "") -> Any:
    """YAML reads 1e-3 as text, and `--config` does the same to every nested value."""
    if isinstance(value, dict):
        return {str(name): _typed(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, key) for item in value]
    if value is None or value == "null":
        return None
    if key in TEXT_KEYS:
        return str(value)
    if isinstance(value, str) and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value):
        value = float(value)
    if isinstance(value, float) and not abs(value) < float("inf"):
        raise SeqreachError(f"config {key}: {value} is not a finite number")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _look_up(key: str, entries: Any, shipped: list[Json]) -> Any:
    known = {entry["name"]: entry for entry in shipped}
    if not isinstance(entries, list):
        return entries  # the schema says what is wrong
    for name in entries:
        if isinstance(name, str) and name not in known:
            raise SeqreachError(
                f"config {key}: {name!r} is not in config/{key}.yaml{_suggestion(name, known)}; "
                "give your own as {name: ..., path: ...}"
            )
    return [known[entry] if isinstance(entry, str) else entry for entry in entries]


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def _validate(config: Json) -> None:
    error = next(jsonschema.Draft202012Validator(_load("schema.yaml")).iter_errors(config), None)
    if error is None:
        return
    where = [str(part) for part in error.absolute_path]
    if error.validator == "additionalProperties":
        schema: Any = error.schema
        instance: Any = error.instance
        key = next(key for key in instance if key not in schema["properties"])
        hint = _suggestion(key, schema["properties"])
        raise SeqreachError(f"unknown config key {'.'.join([*where, key])!r}{hint}")
    if error.validator == "pattern" and where[-1] in ("name", "run"):
        error.message = f"{error.instance!r} may hold only letters, digits, '.', '_' and '-'"
    raise SeqreachError(f"config {'.'.join(where)}: {error.message}")


def _check_consistency(config: Json) -> None:
    for key in ("models", "sources"):
        names = [entry["name"] for entry in config[key]]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise SeqreachError(f"config {key}: the name {repeated[0]!r} is used twice")
    for source in config["sources"]:
        allowed, where = SOURCE_KEYS[source["kind"]], f"config sources: {source['name']}"
        if stray := sorted(set(source) - allowed - {"name", "label", "kind"}):
            raise SeqreachError(f"{where} is of kind {source['kind']}, which takes no {stray[0]}")
        origins = sorted(allowed & {"path", "dataset", "url"})
        if origins and sum(origin in source for origin in origins) != 1:
            raise SeqreachError(f"{where} needs exactly one of {' and '.join(origins)}")
    if config["run"] in ("recorded", "published"):
        raise SeqreachError(f"config run: the name {config['run']} is reserved")
    if "cells" in config["stages"] and "support" not in config["stages"]:
        raise SeqreachError("config stages: cells are measured in the support, so add support")
    copying = config["copying"]
    if copying["min_length"] > copying["max_length"]:
        raise SeqreachError("config copying: min_length exceeds max_length")
    if copying["row_tokens"] and copying["row_tokens"] < 2 * copying["max_length"] + 3:
        raise SeqreachError("config copying: row_tokens cannot hold a string of max_length twice")
