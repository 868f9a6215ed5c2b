"""JSON, Parquet and saved data sets, as pandas and `datasets` write them."""

import json

import datasets
import pandas as pd
import pytest

from seqreach.errors import SeqreachError
from seqreach.texts import rows

FRAME = pd.DataFrame(
    {"Text": [" a/b", "007", "2024-03-01"] * 4, "before": ["Qé", None, "NA"] * 4},
    index=range(12, 0, -1),
)
PAIRS = [("Qé", " a/b"), ("", "007"), ("NA", "2024-03-01")] * 4


def pairs(path):
    return [(row.before, row.text) for row in rows.of_table(path)]


@pytest.mark.parametrize("orient", [None, "index", "split", "table", "records"])
@pytest.mark.parametrize("count", [1, 12])
def test_json_as_pandas_writes_it_keeps_its_cells_and_their_order(orient, count):
    FRAME.head(count).to_json("t.json", orient=orient)
    assert pairs("t.json") == PAIRS[:count]


@pytest.mark.parametrize(
    "whole",
    [
        {"text": ["a"], "before": ["Q"]},
        {"text": "a", "before": "Q"},
        {"text": "a", "before": "Q", "columns": ["text"], "data": [["b"]]},
    ],
)
def test_one_object_is_a_table_of_lists_or_else_a_row(here, whole):
    (here / "t.json").write_text(json.dumps(whole))
    assert pairs("t.json") == [("Q", "a")]


@pytest.mark.parametrize(
    ("whole", "cause"),
    [
        ({"text": ["a", "b"], "before": ["Q"]}, "lists of different lengths"),
        ({"text": {"0": "a", "1": "b"}, "before": {"0": "Q"}}, "row 1 has no before"),
        ({"text": {"text": "a", "code": "b"}}, "names both a row and a column"),
        ({"columns": ["text", "id"], "data": [["a"]]}, "row 0 does not have one value for each"),
        ({"columns": ["text", "text"], "data": [["a", "b"]]}, "two columns named text"),
        ({"answer": {"0": "a"}}, "no column named text"),
        ([["a", "Q"]], "item 1: its text is not text but a list"),
    ],
)
def test_json_that_is_no_clear_table_is_refused(here, whole, cause):
    (here / "t.json").write_text(json.dumps(whole))
    with pytest.raises(SeqreachError, match=cause):
        pairs("t.json")


def test_a_category_counts_in_each_row_that_has_it(monkeypatch):
    for name, texts in [("few", ["a" * 50_000] + ["b"] * 99), ("many", ["a" * 50_000] * 100)]:
        pd.DataFrame({"text": pd.Categorical(texts)}).to_parquet(f"{name}.parquet")
    monkeypatch.setattr("seqreach.texts.files.MAX_BYTES", 2**22)
    assert len(pairs("few.parquet")) == 100
    with pytest.raises(SeqreachError, match="unpacks to more than the limit of 4 MiB"):
        pairs("many.parquet")


def test_empty_cells_of_parquet_count(monkeypatch):
    pd.DataFrame({"text": ["a"] * 100} | dict.fromkeys("abcdefghij")).to_parquet("t.parquet")
    monkeypatch.setattr("seqreach.texts.records.MAX_CELLS", 1000)
    with pytest.raises(SeqreachError, match="limit of 1,000 cells"):
        pairs("t.parquet")


def test_a_data_set_that_was_saved_again_has_only_its_new_rows():
    datasets.Dataset.from_dict({"text": ["old", "older"]}).save_to_disk("set [1]", num_shards=2)
    datasets.Dataset.from_dict({"text": ["new"]}).save_to_disk("set [1]")
    assert pairs("set [1]") == [("", "new")]


def test_an_empty_data_set_has_no_rows():
    datasets.Dataset.from_dict({"text": []}).save_to_disk("set")
    with pytest.raises(SeqreachError, match="set has no rows"):
        pairs("set")


def test_a_saved_data_set_may_have_one_split():
    split = datasets.Dataset.from_pandas(FRAME)
    datasets.DatasetDict(train=split).save_to_disk("one")
    datasets.DatasetDict(train=split, test=split).save_to_disk("two")
    assert pairs("one") == pairs("two/test") == PAIRS
    with pytest.raises(SeqreachError, match="several splits"):
        pairs("two")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"no table", "set is damaged"), (b"version https://git-lfs.github.com/", "Git LFS")],
)
def test_a_damaged_data_set_is_refused(here, content, cause):
    datasets.Dataset.from_pandas(FRAME).save_to_disk("set")
    next((here / "set").glob("*.arrow")).write_bytes(content)
    with pytest.raises(SeqreachError, match=cause):
        pairs("set")


def test_accents_are_composed_only_where_a_file_is_decoded_as_text(here):
    frame = pd.DataFrame({"text": ["e\u0301"]})
    frame.to_csv("t.csv")
    frame.to_json("t.json", force_ascii=False)
    frame.to_json("escaped.json")
    frame.to_excel("t.xlsx")
    frame.to_parquet("t.parquet")
    for table in ("t.csv", "t.json"):
        assert pairs(table) == [("", "\u00e9")]
    for table in ("escaped.json", "t.xlsx", "t.parquet", frame):
        assert pairs(table) == [("", "e\u0301")]
