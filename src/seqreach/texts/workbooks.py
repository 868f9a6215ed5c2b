"""The table in an xlsx workbook: its sheet, its header, and what merged cells stand for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from openpyxl.utils import get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from seqreach.errors import SeqreachError, first_line
from seqreach.texts import grids
from seqreach.texts.grids import Header, HeaderSearch
from seqreach.texts.records import Allowance, Record
from seqreach.texts.sheets import Row, Sheet, Unusable, Workbook


def of_workbook(data: bytes, search: HeaderSearch) -> Iterator[Record]:
    try:
        yield from _find(Workbook(data), search).records()
    except SeqreachError:
        raise
    except Exception as error:  # a damaged workbook raises many kinds
        raise SeqreachError(f"cannot read {search.table} as .xlsx: {first_line(error)}") from error


def _find(book: Workbook, search: HeaderSearch) -> "SheetTable":
    """The one sheet that has the columns. A hidden one counts only if no other has them."""
    found, allowance = [], Allowance(search.table)
    refusal = SeqreachError(f"{search.table} has no sheet")
    for sheet in book.sheets():
        opening = dict(takewhile(lambda row: row[0] <= grids.HEADER_SEARCH_LINES, sheet.rows()))
        allowance.take(cell for row in opening.values() for cell in row.values())
        try:
            header = search.best(Header(n - 1, _names(row)) for n, row in opening.items())
            found.append((sheet, opening, header.line + 1))
        except SeqreachError as error:
            refusal = error
    found = [each for each in found if each[0].is_visible] or found
    if len(found) > 1:
        titles = " and ".join(sheet.title for sheet, *_ in found)
        raise SeqreachError(f"{search.table}: the sheets {titles} could each be meant: keep one")
    if not found:
        raise refusal
    return SheetTable.of(search, *found[0])


@dataclass(frozen=True)
class SheetTable:
    search: HeaderSearch
    sheet: Sheet
    header: Row
    header_end: int  # the number of its last row
    merged: list[CellRange]

    @classmethod
    def of(
        cls, search: HeaderSearch, sheet: Sheet, opening: dict[int, Row], line: int
    ) -> "SheetTable":
        """A name that is merged over several rows makes them one header. The lowest names count."""
        merged, first, last = sheet.merged_ranges(), line, line
        for cells in merged:
            name = opening.get(cells.min_row, {}).get(cells.min_col)
            if cells.min_row <= line <= cells.max_row and search.looks_for(name):
                first, last = min(first, cells.min_row), max(last, cells.max_row)
        header: Row = {}
        for number in range(first, min(last, grids.HEADER_SEARCH_LINES) + 1):
            for column, name in opening.get(number, {}).items():
                if isinstance(name, Unusable) and name.shown is None:
                    raise _refusal(search, column, number, name.cause)
                header[column] = name
        return cls(search, sheet, header, last, merged)

    def records(self) -> Iterator[Record]:
        wanted = {column for column, name in self.header.items() if self.search.looks_for(name)}
        under_shared_name = {
            column
            for cells in self.merged
            if cells.min_row <= self.header_end <= cells.max_row and cells.min_col in wanted
            for column in range(cells.min_col + 1, cells.max_col + 1)
        }
        allowance = Allowance(self.search.table)

        def body() -> Iterator[tuple[str, list[object]]]:
            for number, row in self._filled_rows(wanted):
                allowance.take(row.values())
                for column, cell in row.items():
                    if column in wanted and isinstance(cell, Unusable):
                        raise _refusal(self.search, column, number, cell.cause)
                    if column in under_shared_name:
                        cause = "stands under a merged header: give each column its own name"
                        raise _refusal(self.search, column, number, cause)
                yield f"row {number}", _listed(row)

        return grids.under(Header(self.header_end - 1, _names(self.header)), body(), self.search)

    def _filled_rows(self, wanted: set[int]) -> Iterator[tuple[int, Row]]:
        """The rows below the header. A cell that is merged downwards stands in each of its rows."""
        starting = defaultdict(list)
        for cells in self.merged:
            starting[cells.min_row].append(cells)
        merged_to: dict[int, int] = {}  # by column, the last row that repeats the one above
        above: Row = {}
        for number, own in self.sheet.rows():
            if number <= self.header_end:
                continue
            row = own | {at: cell for at, cell in above.items() if number <= merged_to.get(at, 0)}
            for cells in starting.get(number, []):
                if cells.min_col in row:
                    self._refuse_spread(cells, wanted)
                    merged_to[cells.min_col] = cells.max_row
            if own or row != above:  # or else all of the row above is merged into this one
                yield number, row
            above = row

    def _refuse_spread(self, cells: CellRange, wanted: Iterable[int]) -> None:
        """It may be a heading, or the value of any of its columns."""
        for column in wanted:
            if cells.min_col < column <= cells.max_col:
                raise SeqreachError(
                    f"{self.search.table}: the cells {cells.coord} are merged across the column "
                    f"{self.header[column]}: unmerge them, or delete the row if it is a heading"
                )


def _refusal(search: HeaderSearch, column: int, row: int, cause: str) -> SeqreachError:
    return SeqreachError(f"{search.table}, cell {get_column_letter(column)}{row} {cause}")


def _listed(row: Row) -> list[object]:
    cells = map(row.get, range(1, max(row, default=0) + 1))
    return [cell.shown if isinstance(cell, Unusable) else cell for cell in cells]


def _names(row: Row) -> list[str]:
    return ["" if cell is None else str(cell) for cell in _listed(row)]
