"""A user's table of outcomes, checked and made ready for `families.of_table`."""

import math
import re
import unicodedata
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError, warn
from seqreach.stats.families import FAMILY
from seqreach.store.outcomes import by_length
from seqreach.texts import tables

MAX_CURVES = 2000
# The columns that tell rows apart, and those that hold the outcome, for each kind of table.
LAYOUTS = {
    "accessibility": (["m", "n"], ["accessibility"]),
    "success": (["m", "n", "target"], ["success"]),
    "reach": (["m", "target"], ["reach", "censored"]),
}
# A target that stands twice, and the lengths at which a fixed-length search tried and solved it.
OF_OUR_CSV = ("repeat", "tried", "solved")
TRUTH = dict.fromkeys(["true", "yes", "y", "t", "1", "1.0", "1,0", "wahr", "vrai"], True)
TRUTH |= dict.fromkeys(["false", "no", "n", "f", "0", "0.0", "0,0", "falsch", "faux"], False)


def read(source: str | Path | pd.DataFrame, encoding: str | None = None) -> pd.DataFrame:
    known = ("m", "n", *FAMILY, "target", "censored", "document", *LAYOUTS, *OF_OUR_CSV)
    table = tables.read(source, ["m"], known, encoding)
    # In a --csv, our column has this prefix where the user had one of its name.
    headers = {each: table.column(f"seqreach_{each}") or table.column(each) for each in known}
    name = table.name
    text = pd.DataFrame(
        {
            column: [_text(cells.get(header)) for _, cells in table.rows]
            for column, header in headers.items()
            if header
        },
        index=[place for place, _ in table.rows],
    )
    text = text[text["m"].str.lower() != "m"]  # tables that were joined repeat their header
    if "repeat" in text:
        text = text[~text["repeat"].str.lower().map(TRUTH).eq(True)]
    if "tried" in text and "solved" in text:
        lists = {column: text[column].str.split() for column in ("tried", "solved")}
        text = by_length(text.assign(**lists)).astype(str)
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
        where = f"{name}, {line}"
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


def _text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _number(text: str, where: str, whole: bool = False) -> float:
    """A number with a decimal point or comma. A share may be a percentage."""
    if whole and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise SeqreachError(f"{where}: {text!r} is ambiguous; write it without a separator")
    match = re.fullmatch(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?)\s*(%?)", text)
    if not match or (whole and match[2]):
        raise SeqreachError(f"{where}: {text[:40]!r} is not a number")
    return float(match[1].replace(",", ".")) / (100 if match[2] else 1)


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
    number = _number(text, f"{where}, {column}", whole=column != "accessibility")
    if column == "accessibility":
        if not 0 <= number <= 1:
            raise SeqreachError(f"{where}: accessibility {number:g} is not a share from 0 to 1")
        return number
    least = int(column != "reach")
    if not least <= number <= 1e9 or math.floor(number) != number:
        raise SeqreachError(f"{where}: {column} must be a whole number from {least} to 10^9")
    return int(number)
