"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from seqreach import formats

WIDTH = 7.0  # inches: the text width of the report
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "os^Dv<>"
GREY = "0.4"
SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "text.parse_math": False,  # a `$` in a token or a label is a dollar sign
    "savefig.dpi": 200,
}


@contextmanager
def applied() -> Iterator[None]:
    with matplotlib.rc_context(SETTINGS):
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def grid(rows: int, columns: int, row_height: float = 2.3) -> tuple[Figure, Any]:
    size = (max(WIDTH, 1.75 * columns), row_height * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def panels(titles: list[str], height: float = 2.7) -> tuple[Figure, dict[str, Axes]]:
    """One titled panel each, up to three a row."""
    columns = min(3, len(titles))
    figure, axes = grid(ceil(len(titles) / columns), columns, height if columns < 3 else 2.1)
    if len(titles) == 1:
        figure.set_figwidth(0.65 * WIDTH)
    for unused in axes.flat[len(titles) :]:
        unused.remove()
    for title, ax in zip(titles, axes.flat, strict=False):
        ax.set_title(title)
    return figure, dict(zip(titles, axes.flat, strict=False))


def log_axis(ax: Axes, which: str, base: int = 10) -> None:
    """With plain tick labels, since maths text is off."""
    getattr(ax, f"set_{which}scale")("log", base=base)
    axis = getattr(ax, f"{which}axis")
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def save(figure: Figure, pdf: Path) -> None:
    """Write the PDF, without a date so that it is reproducible, and a PNG beside it."""
    with formats.atomic(pdf) as scratch:
        figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
    with formats.atomic(pdf.with_suffix(".png")) as scratch:
        figure.savefig(scratch, format="png")
