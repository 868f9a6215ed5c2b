"""Tables that have a header, as people really save them: finding it, and reading CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from seqreach.errors import SeqreachError
from seqreach.texts import files
from seqreach.texts.records import MAX_CELLS, Record

HEADER_SEARCH_LINES = 20
MAX_NAMESAKES = 1000  # a sheet may be saved with all its 16,384 columns, most without a name
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
Cells = Sequence[object]


def plain(name: object) -> str:
    return "" if name is None else str(name).strip().lower()


class Header(NamedTuple):
    line: int  # from 0
    names: list[str]
    separator: str = ""


@dataclass(frozen=True)
class HeaderSearch:
    table: str
    required: Sequence[str]
    optional: Sequence[str]

    def best(self, readings: Iterable[Header]) -> Header:
        """Of each line under each of its separators, the first that names the required columns.

        A title may name them too. The header then follows it at once, and cannot be a row of it.
        """
        filled = [reading for reading in readings if _width(reading.names)]
        found = [reading for reading in filled if not self._missing(reading)]
        if not found:
            missing = min(map(self._missing, filled), key=len, default=self.required)
            raise SeqreachError(f"{self.table} has no column named {', '.join(missing)}")
        first = min(found, key=lambda header: (header.line, -_width(header.names)))
        below = min((each.line for each in filled if each.line > first.line), default=None)
        as_row = [
            each for each in filled if (each.line, each.separator) == (below, first.separator)
        ]
        for other in (each for each in found if each.line == below):
            if not as_row or _width(as_row[0].names) > _width(first.names):
                return other
            # People put a space after a comma in a title, and programs put none in a table.
            looks_better = self._known(other) > self._known(first) or _is_spaced(
                first
            ) > _is_spaced(other)
            if other in as_row and looks_better:
                raise SeqreachError(
                    f"{self.table}: line {first.line + 1} and line {other.line + 1} could each be "
                    f"the header, since both name {self.required[0]}; delete any title above it"
                )
        return first

    def looks_for(self, name: object) -> bool:
        return plain(name) in map(plain, [*self.required, *self.optional])

    def _missing(self, header: Header) -> list[str]:
        return [name for name in self.required if plain(name) not in map(plain, header.names)]

    def _known(self, header: Header) -> int:
        return len({*map(plain, self.optional)} & {*map(plain, header.names)})


def of_text(text: str, search: HeaderSearch, usual_separator: str) -> Iterator[Record]:
    """`usual_separator` is for a header of one column, which shows none."""
    csv.field_size_limit(max(files.MAX_BYTES, csv.field_size_limit()))
    opening = list(islice(_lines(text), HEADER_SEARCH_LINES))
    header = search.best(
        Header(number, next(csv.reader([line[:50_000]], delimiter=separator), []), separator)
        for number, line in enumerate(opening)
        for separator in [each for each in ",;\t|" if each in line] or [usual_separator]
        if not (
            number and plain(opening[0]) == plain(search.required[0]) and usual_separator == "\t"
        )
    )
    reader = csv.reader(
        islice(_lines(text), header.line + 1, None),
        delimiter=header.separator,
        quotechar='"' if header.separator != "\t" or _is_quoted(text) else None,
        skipinitialspace=_is_spaced(header),
        strict=True,
    )
    rows = ((f"line {header.line + 1 + reader.line_num}", cells) for cells in reader)
    try:
        yield from under(header, rows, search)
    except csv.Error as error:
        line = header.line + 1 + reader.line_num
        raise SeqreachError(f"{search.table}, line {line}: {error}") from error


def under(
    header: Header, rows: Iterable[tuple[str, Cells]], search: HeaderSearch
) -> Iterator[Record]:
    names, seen = distinct(name.strip().strip('"') for name in header.names), 0
    for place, cells in rows:
        if (seen := seen + max(len(cells), len(names))) > MAX_CELLS:
            raise SeqreachError(f"{search.table} has more than the limit of {MAX_CELLS:,} cells")
        if not (width := _width(cells)):
            continue
        if width > len(names):
            raise SeqreachError(
                f"{search.table}, {place}: more fields than the header has; "
                f"quote values that hold {header.separator or 'a separator'!r}"
            )
        yield place, dict(zip(names, chain(cells, [None] * len(names)), strict=False))


def distinct(names: Iterable[str]) -> list[str]:
    """A name that stands twice gets spaces, so that both columns are kept, and seen to be alike."""
    found, seen = [], Counter[str]()
    for name in names:
        found.append(name + " " * min(seen[name], MAX_NAMESAKES))
        seen[name] += 1
    return found


def _lines(text: str) -> Iterator[str]:
    return (match[0].rstrip("\r\n") + "\n" for match in LINE.finditer(text))


def _width(cells: Cells) -> int:
    """Up to the last cell that is not blank."""
    return next((at for at in range(len(cells), 0, -1) if plain(cells[at - 1])), 0)


def _is_spaced(header: Header) -> bool:
    """Only a header written `a, b` shows that a space belongs to the separator."""
    later = header.names[1 : _width(header.names)]
    return bool(later) and all(name.startswith(" ") for name in later)


def _is_quoted(tab_separated: str) -> bool:
    """Whether quotation marks wrap whole cells, as a spreadsheet's do, or belong to the text.

    A spreadsheet's cell may hold line breaks. With tabs in it too, it is several rows.
    """
    opened = re.finditer(r'(?:^|(?<=[\t\r\n]))"((?:[^"]|"")*+)("(?=[\t\r\n]|\Z))?', tab_separated)
    return all(cell[2] and not ("\n" in cell[1] and "\t" in cell[1]) for cell in opened)
