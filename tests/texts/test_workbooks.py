"""Workbooks as openpyxl and pandas write them, and with the XML that Excel and XlsxWriter store."""

import datetime
import re
import zipfile
from contextlib import chdir
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqreach
from seqreach.errors import SeqreachError
from seqreach.texts import rows
from seqreach.texts.sources import read_documents

XMLNS = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
STRINGS_PART = (
    '<Override PartName="/xl/strings.xml" ContentType="application/'
    'vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>'
)


def book_of(table, merged=()):
    book = openpyxl.Workbook()
    for cells in table:
        book.active.append(cells)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def saved(table, merged=()):
    book_of(table, merged).save("t.xlsx")
    return "t.xlsx"


def stored(table, strings=(), calculated=True):
    """From the XML of each cell, and the shared strings as they are stored."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = not calculated
    book.save("t.xlsx")
    with zipfile.ZipFile("t.xlsx") as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    body = "".join(f"<row>{''.join(cells)}</row>" for cells in table)
    items = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    types = re.sub("<Override[^>]*sharedStrings[^>]*>", "", parts["[Content_Types].xml"])
    parts |= {
        "xl/worksheets/sheet1.xml": f"<worksheet {XMLNS}><sheetData>{body}</sheetData></worksheet>",
        "xl/strings.xml": f"<sst {XMLNS}>{items}</sst>",
        "[Content_Types].xml": types.replace("</Types>", f"{STRINGS_PART}</Types>"),
    }
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return "t.xlsx"


def shared(number):
    return f'<c t="s"><v>{number}</v></c>'


def inline(text):
    return f'<c t="inlineStr"><is><t>{escape(text)}</t></is></c>'


def calculated(text):
    return f'<c t="str"><f>Z1</f><v>{escape(text)}</v></c>'


def pairs(path):
    return [(row.before, row.text) for row in rows.of_table(path)]


@pytest.mark.parametrize(
    ("escaped", "text"),
    [
        ("a_x000D_\nb", "a\nb"),
        ("a_x000d__x000A_b_x000D_c", "a\nb\nc"),
        ("_x001B_[0m", "\x1b[0m"),
        ("a_x005F_x000D_b", "a_x000D_b"),
        ("box005F_1 _x12_", "box005F_1 _x12_"),
        ("_xD83D__xDE00_", "\U0001f600"),
    ],
)
def test_escapes_are_read_in_every_kind_of_string(escaped, text):
    table = [[inline("text")], [shared(0)], [inline(escaped)], [calculated(escaped)]]
    assert read_documents(Path(stored(table, [escaped]))) == [text] * 3


def test_escapes_in_a_header_are_read():
    table = [[shared(0), inline("before_x000D_\n")], [inline("a"), inline("b")]]
    assert pairs(stored(table, ["text_x000D_\n"])) == [("b", "a")]


def test_a_line_end_gives_the_target_that_a_csv_gives(here):
    (here / "t.csv").write_bytes(b'text\r\n"a\r\nb"\r\n')
    assert pairs(stored([[inline("text")], [inline("a_x000D_\nb")]])) == pairs("t.csv")


PIECES = st.sampled_from(["_x000D_", "_x005F_", "x005F_", "_", "\n", " ", "\x1b", "=", "<&"])
LETTERS = st.characters(codec="utf-8", exclude_characters="\r")
TEXTS = st.lists(PIECES | LETTERS, max_size=8).map("".join)


def as_excel_stores(text):
    special = r"_(?=x[0-9A-Fa-f]{4})|[\x00-\x08\x0b-\x1f\ufffe\uffff]"
    return re.sub(special, lambda match: f"_x{ord(match[0]):04X}_", text.replace("\n", "\r\n"))


@given(st.lists(st.tuples(TEXTS, TEXTS.filter(str.strip)), min_size=1, max_size=4))
def test_any_texts_survive_a_workbook(tmp_path_factory, written):
    table = [[inline("before"), inline("text")]]
    table += [[inline(as_excel_stores(pair[0])), shared(at)] for at, pair in enumerate(written)]
    with chdir(tmp_path_factory.getbasetemp()):
        assert pairs(stored(table, [as_excel_stores(text) for _, text in written])) == written


def test_a_formula_gives_its_stored_value():
    table = [[inline("before"), inline("text")], [calculated(""), "<c><f>1-1</f><v>0</v></c>"]]
    assert pairs(stored(table)) == [("", "0")]


def test_the_zero_that_stands_in_for_a_formulas_value_is_refused():
    path = stored([[inline("text")], ["<c><f>1+1</f><v>0</v></c>"]], calculated=False)
    with pytest.raises(SeqreachError, match="cell A2 holds a formula with no stored value"):
        pairs(path)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([["before", "text"], ["=B2", "a"]], "cell A2 holds a formula with no stored value"),
        ([["text"], ["a"], ["=A2"]], "cell A3 holds a formula with no stored value"),
        ([["text", '="before"'], ["a", "b"]], "cell B1 holds a formula with no stored value"),
        ([["text"], ["#N/A"]], "cell A2 holds the error #N/A"),
        ([["text"], [datetime.date(2024, 3, 1)]], "row 2: its text is not text but a date"),
        ([["text"], [True]], "row 2: its text is not text but a truth value"),
        ([["text"], [1.5]], "row 2: its text is not text but a decimal number"),
    ],
)
def test_a_cell_without_a_text_is_refused_by_place_and_cause(table, cause):
    with pytest.raises(SeqreachError, match=cause):
        pairs(saved(table))


def test_other_columns_may_hold_anything():
    table = [["text", "length", "found"], ["a", "=LEN(A2)", "#N/A"], [None, "=LEN(A3)"]]
    (row,) = rows.of_table(saved(table))
    assert row.cells == {"text": "a", "length": None, "found": "#N/A"}


def test_a_number_with_a_format_is_a_number_but_no_text():
    book = book_of([["text", "m", "n", "accessibility"], [42, 1, 1000, 1], ["b", 1, 2000, 0]])
    for cell, shown_as in [("A2", "0000"), ("C2", "#,##0"), ("D2", "0%")]:
        book.active[cell].number_format = shown_as
    book.save("t.xlsx")
    assert seqreach.fit("t.xlsx")["curves"][0]["n50"] == 1500
    with pytest.raises(SeqreachError, match="row 2: its text is not text but a number with a"):
        pairs("t.xlsx")


@pytest.mark.parametrize("index", [["before", "name"], ["text", "before"], ["before", "text"]])
def test_an_index_that_pandas_merged_stands_in_each_row(index):
    written = [("Q", "a"), ("Q", "b"), ("R", "b"), ("S", "b"), ("S", "c")]
    frame = pd.DataFrame(written, columns=["before", "text"]).assign(
        name=["1", "2", "3", None, "5"]
    )
    frame.set_index(index).to_excel("t.xlsx")
    assert openpyxl.load_workbook("t.xlsx").active.merged_cells.ranges
    assert pairs("t.xlsx") == written


@pytest.mark.parametrize(
    ("table", "merged"),
    [
        ([["Text"], ["before", "text"], ["Q", "a"]], ["A1:B1"]),
        ([["A title"], [], ["before", "text"], ["Q", "a"]], ["A1:B2"]),
        ([["text", "context"], [None, "before", "after"], ["a", "Q"]], ["A1:A2", "B1:C1"]),
        ([["before", "target"], [None, "text", "id"], ["Q", "a"]], ["A1:A2", "B1:C1"]),
        ([["text", None, "before"], ["a", None, "Q"]], ["A1:B1", "A2:B2"]),
        ([["before", "text"], ["Q", "a"]], ["A2:A3", "B2:B3"]),
        ([["before", "text", "A note"], ["Q", "a"]], ["C1:C9"]),
    ],
    ids=["title", "tall title", "header", "lower header", "wide", "tall", "note"],
)
def test_cells_that_are_merged_for_their_looks_change_nothing(table, merged):
    assert pairs(saved(table, merged)) == [("Q", "a")]


@pytest.mark.parametrize(
    ("table", "merged", "cause"),
    [
        (
            [["id", "text"], ["Part 1"], [1, "a"]],
            "A2:B2",
            "A2:B2 are merged across the column text",
        ),
        ([["text"], ["en", "de"], ["a", "b"]], "A1:B1", "cell B2 stands under a merged header"),
    ],
)
def test_merged_cells_that_could_mean_two_things_are_refused(table, merged, cause):
    with pytest.raises(SeqreachError, match=cause):
        read_documents(Path(saved(table, [merged])))


def test_the_sheet_that_can_be_seen_is_the_one_that_is_meant():
    book = book_of([["text"], ["shown"]])
    other = book.copy_worksheet(book.active)
    other.title, other["A2"] = "Old", "hidden"
    book.save("t.xlsx")
    with pytest.raises(SeqreachError, match="the sheets Sheet and Old could each be meant"):
        pairs("t.xlsx")
    other.sheet_state = "hidden"
    book.save("t.xlsx")
    assert pairs("t.xlsx") == [("", "shown")]


@pytest.mark.parametrize("short_rows", [0, 30])
def test_a_string_that_many_rows_share_counts_in_each(short_rows):
    table = [[inline("text")]] + [[inline("a")]] * short_rows + [[shared(0)]] * 9_900
    with pytest.raises(SeqreachError, match="unpacks to more than the limit of 256 MiB"):
        pairs(stored(table, ["a" * 20_000_000]))


def test_a_merged_string_counts_in_each_row(monkeypatch):
    path = saved([["text", "id"], ["a" * 30_000, 0], *([None, n] for n in range(99))], ["A2:A101"])
    monkeypatch.setattr("seqreach.texts.files.MAX_BYTES", 2**20)
    with pytest.raises(SeqreachError, match="unpacks to more than the limit of 1 MiB"):
        pairs(path)


def test_a_name_in_the_last_column_of_a_sheet_is_found():
    book = book_of([["text"], ["a"]])
    book.active["XFD1"], book.active["XFD2"] = "before", "Q"
    book.save("t.xlsx")
    assert pairs("t.xlsx") == [("Q", "a")]
