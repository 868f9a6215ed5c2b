"""Sentences and tables that fit a terminal. Nothing in a user's text can steer it."""

import json
import os
import sys
import textwrap

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from seqreach.settings import Json

WIDTH = 80
SHOWN_CHARACTERS = 2000
LEAST_OF_AN_EXCERPT = 12  # characters


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # it may lack a character of a name
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def paragraph(*sentences: str, indent: str = "") -> str:
    """Options and names stay whole, so that they can be copied."""
    return textwrap.fill(
        " ".join(filter(None, sentences)),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def rounded(value: object) -> str:
    """For a sentence: three digits, and all that stand before the point."""
    if not isinstance(value, float):
        return shown(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quoted(text: str) -> str:
    """A JSON string, which Python reads too."""
    inner = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in inner)


def excerpt(text: str | None) -> str:
    if text is None:
        return "(no tokenizer to show the text)"
    return quoted(text[:SHOWN_CHARACTERS]) + " ..." * (len(text) > SHOWN_CHARACTERS)


def duration(hours: float) -> str:
    if hours >= 1.5:
        return f"{hours:,.{1 if hours < 10 else 0}f} h"
    return f"{hours * 60:.0f} min" if hours * 60 >= 1.5 else f"{hours * 3600:.0f} s"


def table(rows: list[Json], columns: list[str] | None = None, cut: str | None = None) -> str:
    """Long cells go on in the next line. The column `cut` comes last, in what room is left."""
    names = columns or [name for name in rows[0] if name != cut]
    cells = [[Text(shown(row.get(name))) for name in names] for row in rows]
    lines = _lines(names, cells)
    room = WIDTH - max(Text(line).cell_len for line in lines) - 2
    if cut and room >= LEAST_OF_AN_EXCERPT:
        for own, row in zip(cells, rows, strict=True):
            own.append(text := Text(shown(row[cut])))
            if text.cell_len > room:
                text.truncate(room - 3)
                text.append("...")
        lines = _lines([*names, cut], cells)
    return "\n".join(lines)


def _lines(names: list[str], cells: list[list[Text]]) -> list[str]:
    """As `Text`, none of a user's words is read as markup."""
    columns = (Column(Text(name), overflow="fold") for name in names)
    grid = Table(*columns, box=None, padding=(0, 2, 0, 0), pad_edge=False)
    for row in cells:
        grid.add_row(*row)
    lines = Console(width=WIDTH).render_lines(grid, pad=False)
    return ["".join(part.text for part in line).rstrip() for line in lines]
