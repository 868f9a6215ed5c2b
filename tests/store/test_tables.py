"""A run's tidy tables after people, spreadsheets and full disks have been at them."""

import shutil

import pytest
import tiny

import seqreach
from seqreach.errors import SeqreachError


@pytest.fixture
def reaches(here):
    shutil.copytree(tiny.recorded("typed") / "data", "stored/data")
    tiny.measure({"redraw": "stored", "run": "copy"})
    return here / "results/copy/data/reaches.csv"


def slopes():
    return seqreach.load("results/copy").tables["slopes"]


def test_a_redraw_writes_the_same_tables(reaches, here):
    for table in here.glob("stored/data/*.csv"):
        then, now = (
            path.read_text().splitlines() for path in (table, reaches.with_name(table.name))
        )
        # Later formats add columns at the end.
        assert [new[: len(old)] for old, new in zip(then, now, strict=True)] == then, table.name


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "".join(text.splitlines(keepends=True)[:30]), "is cut short: 29 rows"),
        (lambda text: text[: text.rindex(",grow,")], "is damaged"),
        (lambda text: "", "is damaged"),
    ],
)
def test_a_damaged_table_is_named(reaches, damage, cause):
    reaches.write_text(damage(reaches.read_text()))
    with pytest.raises(SeqreachError, match=f"reaches.csv {cause}"):
        slopes()


def test_a_missing_table_is_named(reaches):
    reaches.unlink()
    for read in (slopes, lambda: tiny.measure({"redraw": "results/copy"})):
        with pytest.raises(SeqreachError, match=r"reaches\.csv is missing"):
            read()


@pytest.mark.parametrize("decimal", ".,")
def test_a_table_that_a_spreadsheet_saved_with_semicolons_is_never_misread(reaches, decimal):
    seqreach.load("results/copy").data["reaches"].to_csv(
        reaches, index=False, sep=";", decimal=decimal
    )
    with pytest.raises(SeqreachError, match=r"reaches\.csv is damaged.*run the workflow again"):
        slopes()


def test_a_table_that_a_spreadsheet_saved_with_commas_gives_the_same_slopes(reaches):
    expected, table = slopes(), seqreach.load("results/copy").data["reaches"]
    text = table.to_csv(index=False, lineterminator="\r\n")
    reaches.write_text(text.replace("False", "FALSE"), encoding="utf-8-sig")
    assert slopes().equals(expected)
