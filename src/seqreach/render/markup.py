"""A table for people to read, and its Markdown and LaTeX forms. Every cell stays text."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from seqreach.render import labels
from seqreach.store import formats
from seqreach.store.formats import Json

OPEN_ENDS = "An interval that ends at 0 or ∞ is open there: the measured lengths do not limit it."
MISSING = "–"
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


def with_interval(value: float, low: float, high: float) -> str:
    return number(value) + ("" if pd.isna(low) else f" [{number(low)}, {number(high)}]")


def estimate_text(row: Json, name: str) -> str:
    """A value with its interval, or what is known of a value that was not found."""
    value, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    if math.isfinite(value):
        return with_interval(value, low, high)
    if math.isfinite(low) and math.isfinite(high):
        return f"{number(low)} to {number(high)}" if low else f"at most {number(high)}"
    if math.isfinite(high):
        return f"at most {number(high)}"
    return f"at least {number(low)}" if math.isfinite(low) and low else MISSING


def n50_text(row: Json) -> str:
    """An n50 with its interval, or the side of the measured range that it lies on."""
    above, below = f"above {row['longest']}", f"below {row['shortest']}"
    all_beyond = row["n50_low"] >= row["longest"] or row["n50_high"] <= row["shortest"]
    text = with_interval(row["n50"], math.nan if all_beyond else row["n50_low"], row["n50_high"])
    return text.replace("-∞", below).replace("∞", above)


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


@dataclass(frozen=True)
class Table:
    caption: str
    data: list[Json]  # the numbers, unrounded, for the CSV file
    shown: list[dict[str, str]]  # the same for people

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.data or {"model": []})

    def grid(self) -> list[list[str]]:
        header = list(dict.fromkeys(name for row in self.shown for name in row))
        # A column with no value, such as published numbers for another model, is left out.
        header = [n for n in header if any(row.get(n, MISSING) != MISSING for row in self.shown)]
        header = header or ["no results"]
        return [header, *([row.get(name, MISSING) for name in header] for row in self.shown)]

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
        formats.write_table(csv, self.frame())
        formats.write_text(csv.with_suffix(".md"), self.markdown())
        formats.write_text(csv.with_suffix(".tex"), self.latex())
        formats.write_json(csv.with_suffix(".json"), {"caption": self.caption, "grid": self.grid()})
