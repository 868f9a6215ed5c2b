"""The look that all figures share. Layouts follow the width and font size in force."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import ceil, floor, log
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from seqreach.render import labels
from seqreach.render.settings import Figures
from seqreach.store import formats

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "osDPp*h"  # no triangle or cross: those mark limits
STROKES = ["-", ":", "-."]
GREY = "0.4"
CHARACTER_WIDTH = 0.6  # on average, in font sizes
NARROWEST_PANEL = 15  # in font sizes
FIXED: Any = {
    "axes.titlesize": "medium",
    "figure.titlesize": "large",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # embedded TrueType, as publishers ask
    "svg.fonttype": "path",
    "svg.hashsalt": "seqreach",
    "text.parse_math": False,  # a `$` in a token or a label is a dollar sign
    "savefig.dpi": 200,
}
Look = dict[str, Any]  # Matplotlib's keywords for a line
BOUND: Look = {"color": "black", "linestyle": ":"}
LAW: Look = {"color": "#009E73", "linestyle": "-."}
NO_DATE = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@contextmanager
def applied(figures: Figures) -> Iterator[None]:
    sizes = {"font.size": figures.font_size, "legend.fontsize": 0.9 * figures.font_size}
    with matplotlib.rc_context(FIXED | sizes | {"figure.figsize": (figures.width, 1)}):
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def look(index: int) -> Look:
    """Past the palette's end the markers shift, so that no two lines look the same."""
    marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
    return {"color": colour(index), "marker": marker}


def shade(index: int, count: int) -> Look:
    """For an ordered series, so that it cannot be taken for the palette's sources or models."""
    colour = to_hex(matplotlib.colormaps["viridis"](0.85 * index / max(count - 1, 1)))
    return look(index) | {"color": colour}


def name_lines(ax: Axes, name: str) -> None:
    """Name the lines that have no name yet. Only the first would join a legend."""
    unnamed = [line for line in ax.lines if str(line.get_label()).startswith("_child")]
    for part, line in enumerate(unnamed):
        line.set_label(f"_{name}, part {part + 1}" if part else name)


def made_ordinary(figure: Figure) -> Figure:
    """Ticks hold no user's text, and Matplotlib's own formats for them need maths text."""
    for ax in figure.axes:
        name_lines(ax, "guide")
        for axis in (ax.xaxis, ax.yaxis):
            for tick in (*axis.majorTicks, *axis.minorTicks):
                tick.label1.set_parse_math(True)
    return figure


def stroke(index: int) -> Look:
    """Tells apart lines of one colour. Dashes are kept for published values."""
    return {"linestyle": STROKES[index % len(STROKES)], "marker": MARKERS[index % len(MARKERS)]}


def font_inches() -> float:
    return float(matplotlib.rcParams["font.size"]) / 72


def grid(count: int, columns: int = 3, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """`count` panels, in as many of `columns` as fit. A row is `height` inches at 8 points."""
    width = matplotlib.rcParams["figure.figsize"][0]
    fitting = max(1, int(width / font_inches() / NARROWEST_PANEL))
    columns = max(1, min(count, ceil(columns / ceil(columns / fitting))))
    rows = max(1, ceil(count / columns))
    height = min(height, 1.15 * width / columns * 8 / 72 / font_inches() + 0.2)
    height = (height if rows < 3 else min(height, 1.9)) * font_inches() * 72 / 8
    figure = Figure(figsize=(width, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, 1 + index) for index in range(count)]


def columns_for(count: int) -> int:
    return 4 if count > 9 or count == 4 else 3


def panels(titles: list[str], height: float = 2.6) -> tuple[Figure, dict[str, Axes]]:
    columns = columns_for(len(titles))
    figure, axes = grid(len(titles), columns, height if columns == 3 else min(height, 2))
    for text, ax in zip(titles, axes, strict=True):
        title(ax, text)
    return figure, dict(zip(titles, axes, strict=True))


def share(axes: Iterable[Axes], which: str = "y") -> None:
    """Give panels that are compared one range, once they are drawn."""
    drawn = [ax for ax in axes if ax.has_data()]
    ends = [end for ax in drawn for end in getattr(ax, f"get_{which}lim")()]
    for ax in drawn:
        getattr(ax, f"set_{which}lim")(min(ends), max(ends))


def wrapped(text: str, inches: float, as_is: bool = False) -> str:
    characters = max(8, int(inches / font_inches() / CHARACTER_WIDTH))
    return textwrap.fill(text if as_is else labels.readable(text), characters)


def within(ax: Axes, text: str) -> str:
    """Wrapped to the panel's width."""
    figure: Any = ax.figure
    inches = figure.get_figwidth() / ax.get_gridspec().ncols - 4.5 * font_inches()  # type: ignore[union-attr]
    return wrapped(text, inches)


def title(ax: Axes, *lines: str) -> None:
    ax.set_title("\n".join(within(ax, line) for line in lines if line))


def legend(figure: Figure, entries: Sequence[tuple[str, Look | Artist]]) -> None:
    """Below the panels, which keep their height. An entry has an artist, or the look of a line."""
    if not entries:
        return
    width, handle = figure.get_figwidth(), 5 * font_inches()
    names = [wrapped(name, width - handle) for name, _ in entries]
    longest = max(len(line) for name in names for line in name.split("\n"))
    entry_width = 0.9 * longest * CHARACTER_WIDTH * font_inches() + handle
    columns = max(1, min(len(names), int(width / entry_width)))
    lines = sum(name.count("\n") + 1 for name in names)
    figure.set_figheight(figure.get_figheight() + (ceil(lines / columns) + 1) * 1.4 * font_inches())
    handles = [Line2D([], [], **how) if isinstance(how, dict) else how for _, how in entries]
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def legend_of(*axes: Axes) -> None:
    """The labelled lines of these panels, as the whole figure's legend."""
    pairs = (zip(*ax.get_legend_handles_labels(), strict=True) for ax in axes)
    entries = {name: handle for own in pairs for handle, name in own}
    legend(axes[0].figure, list(entries.items()))  # type: ignore[arg-type]


def log_axis(ax: Axes, which: str, base: int = 10) -> None:
    """For a panel that is fully drawn. Its tick labels are plain, since maths text is off."""
    getattr(ax, f"set_{which}scale")("log", base=base)
    axis = getattr(ax, f"{which}axis")
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
    low, high = (log(end, base) for end in getattr(ax, f"get_{which}lim")())
    if floor(high) <= ceil(low):  # only powers have labels, and a scale needs two
        getattr(ax, f"set_{which}lim")(base ** floor(low), base ** ceil(high))


def save(figure: Figure, pdf: Path, look: Figures) -> None:
    """Without a date, so that the files are reproducible."""
    for suffix in look.suffixes:
        with applied(look), formats.atomic(pdf.with_suffix(f".{suffix}")) as scratch:
            figure.savefig(scratch, format=suffix, metadata=NO_DATE.get(suffix))
        figure.set_layout_engine("none")  # it is laid out by now, and that is half the time
