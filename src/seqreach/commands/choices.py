"""A command's arguments, in typed groups."""

from pathlib import Path
from typing import NamedTuple

from seqreach.libraries import DataFrame, Network, Tokenizer
from seqreach.settings import Json
from seqreach.texts.rows import Columns


class ModelChoice(NamedTuple):
    model: str | Path | Network
    tokenizer: Tokenizer | None
    revision: str | None
    device: str | None
    allow_pickle: bool


class TargetChoice(NamedTuple):
    texts: object
    random: int | None
    table: str | Path | DataFrame | None
    column: Columns
    encoding: str | None
    collapse_whitespace: bool
    end: bool = False
    has_bits: bool = False  # whether the table must say what each text is worth


class OutputChoice(NamedTuple):
    progress: bool
    out: str | Path | None = None
    csv: str | Path | None = None
    html: str | Path | None = None
    force: bool = False
    is_private: bool = False  # unfinished work is then kept only beside a named file


def given(**setup: object) -> Json:
    """The keys of a `Setup` that were given. The others may yet come from `--from`."""
    return {name: value for name, value in setup.items() if value not in (None, "auto")}


def context(before: str, after: str, chat: bool | str, prompt_first: bool) -> Json:
    """The same for its context. `--chat` with no system message arrives as an empty text."""
    keys = {"before": before, "after": after, "prompt_first": prompt_first}
    keys["chat"] = chat == "" or chat
    return {"context": {name: value for name, value in keys.items() if value}}
