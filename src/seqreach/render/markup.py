"""A table for people to read, and its Markdown and LaTeX forms. Every cell stays text."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from pathlib import Path

import pandas as pd

from seqreach.render import labels
from seqreach.store import formats, tables

OPEN_ENDS = "An interval that ends at 0 or ∞ is open there: the measured lengths do not limit it."
MOST_NAMED = 4
MISSING = "–"
ColumnSpec = str | Callable[[pd.Series], str]  # the name of a column, or what to show of a row
LONG_CELL = 30  # characters; LaTeX wraps a column that holds a longer one
LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "-": "{-}",
    "“": "``",
    "”": "''",
    "–": "--",
    "×": r"$\times$",
    "±": r"$\pm$",
    "²": r"$^2$",
    "ε": r"$\varepsilon$",
    "θ": r"$\theta$",
    "∞": r"$\infty$",
}


def number(value: float) -> str:
    """Three significant digits, and every digit before the point."""
    if pd.isna(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def estimate_text(value: float, low: float, high: float) -> str:
    """A value with its interval, or what is known of a value that was not found."""
    if math.isfinite(value):
        return number(value) + ("" if pd.isna(low) else f" [{number(low)}, {number(high)}]")
    if math.isfinite(high):
        has_low = math.isfinite(low) and low
        return f"{number(low)} to {number(high)}" if has_low else f"at most {number(high)}"
    return f"at least {number(low)}" if math.isfinite(low) and low else MISSING


def n50_text(row: pd.Series) -> str:
    """An n50 with its interval, or the side of the measured range that it lies on."""
    text = number(row["n50"])
    if row["n50_low"] < row["longest"] and row["n50_high"] > row["shortest"]:
        text += f" [{number(row['n50_low'])}, {number(row['n50_high'])}]"
    return text.replace("-∞", f"below {row['shortest']}").replace("∞", f"above {row['longest']}")


def shown(row: pd.Series, name: str) -> str:
    """A column's value for people, with its interval if the row has one."""
    if f"{name}_low" in row:
        return estimate_text(row[name], row[f"{name}_low"], row[f"{name}_high"])
    value = row.get(name)
    return (str(value) or MISSING) if isinstance(value, str | Integral) else number(value)


def listed(models: list[str]) -> str:
    return f"{len(models)} models" if len(models) > MOST_NAMED else joined(models)


def joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def span(values: pd.Series, text: Callable[[float], str] = number) -> str:
    """From the least to the most, or one value where both read the same."""
    return " to ".join(dict.fromkeys([text(values.min()), text(values.max())]))


def percent(name: str) -> ColumnSpec:
    return lambda row: MISSING if pd.isna(row[name]) else f"{row[name]:.1%}"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", lambda match: "\\" + match[0], text)


def latex_text(text: str) -> str:
    """ASCII, so that any engine sets it."""
    return "".join(
        LATEX.get(character)
        or (character if character.isascii() else latex_text(labels.code_point(character)))
        for character in text
    )


def _latex_column(cells: tuple[str, ...]) -> str:
    if max(map(len, cells)) > LONG_CELL:
        return r"p{0.2\linewidth}"
    return "r" if all(re.fullmatch(r"[-–\d.%e]+", cell) for cell in cells[1:]) else "l"


class Table:
    """`rows` hold the unrounded numbers, for the CSV file. `columns` say what people are shown."""

    def __init__(
        self,
        caption: str,
        rows: Iterable[object] | pd.DataFrame,
        columns: Mapping[str, ColumnSpec],
        shown_rows: pd.DataFrame | None = None,
    ) -> None:
        frame = pd.DataFrame(rows)
        self.numbers = frame if len(frame) else pd.DataFrame({"model": []})
        self.caption, self._columns = caption, columns
        self._shown_rows = frame if shown_rows is None else shown_rows

    def grid(self) -> list[list[str]]:
        rows = [row for _, row in self._shown_rows.astype(object).iterrows()]
        columns = [
            [title, *(cell(row) if callable(cell) else shown(row, cell) for row in rows)]
            for title, cell in self._columns.items()
        ]
        # A column with no value, such as published numbers for another model, is left out.
        filled = [column for column in columns if set(column[1:]) - {MISSING}] or [["no results"]]
        return [list(row) for row in zip(*filled, strict=True)]

    def markdown(self) -> str:
        header, *rows = [[markdown_text(cell) for cell in row] for row in self.grid()]
        lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]
        return "\n".join([markdown_text(self.caption), "", *lines, ""])

    def latex(self) -> str:
        header, *rows = [" & ".join(map(latex_text, row)) + r" \\" for row in self.grid()]
        columns = "".join(_latex_column(cells) for cells in zip(*self.grid(), strict=True))
        begin, end = rf"\begin{{tabular}}{{{columns}}}", r"\end{tabular}"
        body = [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", end]
        return "\n".join(
            [f"% {latex_text(self.caption)}", r"% Needs \usepackage{booktabs}.", *body, ""]
        )

    def save(self, csv: Path) -> None:
        """Write the CSV file, and beside it the Markdown, the LaTeX and the report's JSON."""
        tables.write(csv, self.numbers)
        formats.write_text(csv.with_suffix(".md"), self.markdown())
        formats.write_text(csv.with_suffix(".tex"), self.latex())
        formats.write_json(csv.with_suffix(".json"), {"caption": self.caption, "grid": self.grid()})
