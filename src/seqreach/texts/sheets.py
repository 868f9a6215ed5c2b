"""The cells of an xlsx file, as Excel shows them.

openpyxl's streaming reader keeps Excel's escapes, drops merged ranges, and gives a formula with no
value as an empty cell. So this uses the parser beneath it.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS

from seqreach.texts import files
from seqreach.texts.records import FormattedNumber

MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([^"']+)""")
NOT_CALCULATED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
PLAIN_FORMATS = ("general", "0", "@")
NO_VALUE = (
    "holds a formula with no stored value: calculate and save the workbook in a spreadsheet "
    "program, or store the cell as text"
)

Row = dict[int, object]  # the cells that hold something, by column from 1


class Unusable(NamedTuple):
    """It matters only in a column that is looked for."""

    cause: str
    shown: str | None = None


class Workbook(ExcelReader):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        if sum(part.file_size for part in self.archive.infolist()) > files.MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {files.MAX_BYTES >> 20} MiB")
        self.read()
        settings = self.archive.read(self.parser.workbook_part_name)
        self.is_calculated = not NOT_CALCULATED.search(settings)

    def read_strings(self) -> None:
        """openpyxl's own deletes every `x005F_`, after which no escape can be told from text."""
        if part := self.package.find(SHARED_STRINGS):
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag.endswith("}si"):
                    self.shared_strings.append(_shown(Text.from_tree(node).content))
                    node.clear()

    def sheets(self) -> list["Sheet"]:
        return [Sheet(self, worksheet) for worksheet in self.wb.worksheets]


@dataclass(frozen=True)
class Sheet:
    book: Workbook
    worksheet: Any

    @property
    def title(self) -> str:
        return self.worksheet.title

    @property
    def is_visible(self) -> bool:
        return self.worksheet.sheet_state == "visible"

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Each with its number, from 1."""
        for number, cells in _Parser(self).parse():
            yield number, {c["column"]: c["value"] for c in cells if c["value"] is not None}

    def merged_ranges(self) -> list[CellRange]:
        """They are stored after the rows, and parsing those first would put off every limit."""
        found = MERGED.findall(self.worksheet._get_source().read())
        return [CellRange(cells.decode()) for cells in found]


class _Parser(WorkSheetParser):
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, book = sheet, sheet.book.wb
        super().__init__(
            sheet.worksheet._get_source(),
            sheet.book.shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )

    def parse_extensions(self, element: Element) -> None:
        """openpyxl would warn that it removes them, though no file is written."""

    def parse_cell(self, element: Element) -> dict[str, Any]:
        cell = super().parse_cell(element)
        value = cell["value"]
        if element.find(FORMULA_TAG) is not None and not self._has_value(element):
            value = Unusable(NO_VALUE)
        elif cell["data_type"] == "e":
            value = Unusable(f"holds the error {value}", value)
        elif value and element.get("t") in ("inlineStr", "str"):
            value = _shown(value)
        elif type(value) is int and cell["style_id"]:
            shown_as = ReadOnlyCell(self.sheet.worksheet, **cell).number_format
            value = value if shown_as.lower() in PLAIN_FORMATS else FormattedNumber(value)
        return cell | {"value": value}

    def _has_value(self, formula: Element) -> bool:
        stored = formula.findtext(VALUE_TAG)
        if stored == "0":  # XlsxWriter's stand-in for any value
            return self.sheet.book.is_calculated
        return bool(stored) or (stored == "" and formula.get("t") == "str")


def _shown(stored: str) -> str:
    """Line ends become those that a CSV gives. Two escapes may be the halves of one character."""
    text = (
        unescape(stored).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    )
    return text.replace("\r\n", "\n").replace("\r", "\n")
