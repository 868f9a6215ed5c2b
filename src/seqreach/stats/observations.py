"""A user's table of outcomes, checked and made ready for `families.of_table`."""

import math
import unicodedata
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, warn
from seqreach.stats.families import FAMILY
from seqreach.texts import tables

MAX_CURVES = 2000
# The columns that tell rows apart, and those that hold the outcome, for each kind of table.
LAYOUTS = {
    "accessibility": (["m", "n"], ["accessibility"]),
    "success": (["m", "n", "target"], ["success"]),
    "reach": (["m", "target"], ["reach", "censored"]),
}
TRUTH = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0", "1,0", "wahr", "vrai"], True)
TRUTH |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0", "0,0", "falsch", "faux"], False)


def read(source: Path | pd.DataFrame, encoding: str | None = None) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        name, unit = "the table", "row"
        text = source.rename(columns=lambda column: str(column).strip().lower())
        text = text.astype(object).where(text.notna(), "").map(str)
    else:
        optional = (*FAMILY, "n", "target", "censored", "document", *LAYOUTS)
        name, unit = str(source), "line"
        text = tables.read_table(source, ["m"], optional, encoding=encoding).map(str.strip)
    kind = next((kind for kind in LAYOUTS if kind in text), None)
    if kind is None:
        raise SeqreachError(f"{name} has no column named accessibility, success or reach")
    keys, outcomes = LAYOUTS[kind]
    if kind == "reach" and "censored" not in text:
        text = text.assign(censored="false")
    if missing := [column for column in keys + outcomes if list(text).count(column) != 1]:
        raise SeqreachError(f"{name} has no single column named {', '.join(missing)}")

    named = [column for column in FAMILY if column in text and text[column].any()]
    for column in named:
        _warn_of_lookalikes(list(text[column].unique()), f"{name}, {column}")
    if "target" in keys and "document" in text:
        outcomes = [*outcomes, "document"]
    rows: dict[tuple, tuple] = {}
    for line, row in zip(text.index, text.to_dict("records"), strict=True):
        where = f"{name}, {unit} {line}"
        if blank := [column for column in named if not row[column]]:
            raise SeqreachError(f"{where}: {blank[0]} is empty here, but not in other rows")
        key, outcome = (tuple(_value(row[c], c, where) for c in part) for part in (keys, outcomes))
        if rows.setdefault((*(row.get(c, "") for c in FAMILY), *key), outcome) != outcome:
            place = ", ".join(
                f"{column} = {value}" for column, value in zip(keys, key, strict=True)
            )
            raise SeqreachError(
                f"{where}: a second {kind} for {place}; "
                "tell the curves apart with model, source or search columns"
            )
    if not 0 < len({key[: len(FAMILY) + 1] for key in rows}) <= MAX_CURVES:
        raise SeqreachError(f"a table must hold from 1 to {MAX_CURVES} curves")
    return pd.DataFrame([(*k, *v) for k, v in rows.items()], columns=[*FAMILY, *keys, *outcomes])


def _warn_of_lookalikes(names: list[str], where: str) -> None:
    """A slip of the keyboard would split a curve in two."""
    seen: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first := seen.setdefault(plain, name)) != name:
            warn(f"{where}: {first!r} and {name!r} look alike, but are fitted apart")


def _value(text: str, column: str, where: str) -> object:
    if column == "document":
        return text or None
    if column == "target":
        if not text:
            raise SeqreachError(f"{where}: target is empty")
        return text
    if column in ("success", "censored"):
        if text.lower() not in TRUTH:
            raise SeqreachError(f"{where}, {column}: {text[:40]!r} is neither true nor false")
        return TRUTH[text.lower()]
    number = tables.parse_number(text, f"{where}, {column}", whole=column != "accessibility")
    if column == "accessibility":
        if not 0 <= number <= 1:
            raise SeqreachError(f"{where}: accessibility {number:g} is not a share from 0 to 1")
        return number
    least = int(column != "reach")
    if not least <= number <= 1e9 or math.floor(number) != number:
        raise SeqreachError(f"{where}: {column} must be a whole number from {least} to 10^9")
    return int(number)
