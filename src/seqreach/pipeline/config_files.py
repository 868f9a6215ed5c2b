"""From --configfile and --config to plain values, as they were typed.

YAML reads 0123 as 83, 2.10 as 2.1 and 12:00:00 as 43200. Here such a value stays text, and the
setting that gets it decides what it means.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path

import yaml

from seqreach.errors import SeqreachError, first_line
from seqreach.settings import Json
from seqreach.texts import files

MAX_FILE_BYTES, MAX_VALUES, MAX_DEPTH = 2**20, 100_000, 20


def from_arguments(configfiles: Iterable[str | Path], config: Iterable[str] | Json) -> Json:
    user: Json = {}
    for path in map(Path, configfiles):
        text = files.read_text(path, MAX_FILE_BYTES)
        is_json = path.suffix.lower() == ".json"  # which is YAML, but for its tabs
        values = _parse(text.replace("\t", " ") if is_json else text, str(path)) or {}
        if not isinstance(values, dict):
            raise SeqreachError(f"{path} must hold a mapping from keys to values")
        user = merge(user, values)
    if isinstance(config, dict):
        return merge(user, json.loads(json.dumps(config, default=str)))
    for entry in config:
        key, equals, text = entry.partition("=")
        if not equals:
            raise SeqreachError(f"--config takes KEY=VALUE, not {entry!r}")
        user = merge(user, {key: _parse(text, f"config {key}", yaml.BaseLoader)})
    return user


def is_template(configfile: str | Path) -> bool:
    """Only Snakemake can fill those in."""
    return b"__use_yte__" in files.read_bytes(Path(configfile), MAX_FILE_BYTES)


def merge(base: Json, override: Json) -> Json:
    """Mappings merge, and all else replaces."""
    merged = dict(base)
    for key, value in override.items():
        are_mappings = isinstance(base.get(key), dict) and isinstance(value, dict)
        merged[key] = merge(base[key], value) if are_mappings else value
    return merged


def _parse(text: str, where: str, loader: type = yaml.SafeLoader) -> object:
    try:
        node = yaml.compose(text, loader)
        return node and _value(node, where, count(), depth=0)
    except RecursionError:
        raise SeqreachError(f"{where} is nested more than {MAX_DEPTH} levels deep") from None
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = getattr(error, "problem", None) or first_line(error)
        raise SeqreachError(f"{where}, line {line}: {problem}") from error


def _value(node: yaml.Node, where: str, seen: Iterator[int], depth: int) -> object:
    """Aliases can make a short text endless, so the values are counted."""
    if depth > MAX_DEPTH:
        raise RecursionError
    if next(seen) > MAX_VALUES:
        raise SeqreachError(f"{where} expands to more than {MAX_VALUES:,} values")
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, where, seen, depth + 1) for item in node.value]
    own: Json = {}
    for key, item in node.value:
        if (name := str(key.value)) in own:
            line = key.start_mark.line + 1
            raise SeqreachError(f"{where}, line {line}: the key {name!r} stands twice")
        own[name] = _value(item, where, seen, depth + 1)
    parents = own.pop("<<", [])
    for parent in parents if isinstance(parents, list) else [parents]:
        if not isinstance(parent, dict):
            raise SeqreachError(f"{where}: << takes mappings")
        own = parent | own
    return own


def _scalar(node: yaml.ScalarNode) -> object:
    kind, text = node.tag.rpartition(":")[2], node.value
    if kind == "null" or (text == "null" and not node.style):  # to --config, everything is text
        return None
    if kind == "bool":
        return yaml.safe_load(text)
    if kind in ("int", "float") and str(number := yaml.safe_load(text)) == text:
        return number
    return text
