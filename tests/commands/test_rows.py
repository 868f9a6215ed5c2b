"""A table of targets, each with its own name and context, and the table of results."""

import csv
import json

import pandas as pd
import pytest
import tiny
import torch
from safetensors import safe_open

import seqreach
from seqreach.commands import searching
from seqreach.errors import SeqreachError, SeqreachWarning
from seqreach.store.witnesses import Witnesses
from seqreach.texts import rows

ROWS = [
    {"name": "=sum", "text": "the bread", "before": "What, then?", "after": ""},
    {"name": "Čapek", "text": 'a "loaf"\nrises', "before": "", "after": "So:"},
    {"name": "third", "text": "12", "before": "What, then?", "after": ""},
]


def saved(path, records=ROWS, **options):
    table = pd.DataFrame(records)
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, index=False, **options)
    return path


def limit(model, **options):
    return seqreach.limit(model, **{"steps": 30, "m": 2, "progress": False} | options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.csv", {}),
        ("t.csv", {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}),
        ("t.csv", {"header": ["Name", "TEXT ", "Before", "After"]}),
        ("t.tsv", {"sep": "\t"}),
        ("t.jsonl", {}),
        ("t.parquet", {}),
    ],
)
def test_every_kind_of_file_gives_the_same_rows(here, name, options):
    read = rows.read(saved(here / name, **options))
    assert [{role: getattr(row, role) for role in rows.ROLES} for row in read] == ROWS


def test_columns_of_other_names_and_rows_without_one(here):
    (here / "t.csv").write_text("Quiz of May\n\nQuestion,Answer\nWhy?,So.\n\nHow?,Thus.\n")
    read = rows.read(here / "t.csv", ["text=answer", "before=question"])
    assert [row[1:4] for row in read] == [("line 4", "So.", "Why?"), ("line 6", "Thus.", "How?")]


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("name,text\na,x\nb, \n", [], "line 3: its text is empty"),
        ("name,answer\na,x\n", [], "no column named text"),
        ("name,text\na,x\n", ["before=question"], "no column named question"),
        ("name,text\na,x\n", ["txet=name"], "ROLE=NAME"),
        (f"text,before\nx,a\ny,{'why ' * 99}\n", [], "line 3"),
    ],
)
def test_a_bad_row_is_named_before_any_search(
    model_folder, here, monkeypatch, content, columns, cause
):
    monkeypatch.setattr(searching, "find", None)
    (here / "t.csv").write_text(content)
    with pytest.raises(SeqreachError, match=cause):
        limit(model_folder, table="t.csv", column=columns)


def test_each_witness_decodes_in_its_own_context(model_folder, here):
    answer = limit(model_folder, table=saved(here / "t.csv"), out="w.safetensors")
    net, encode = tiny.network(), tiny.tokenizer().encode
    for row, reach, prompt in zip(ROWS, answer["reaches"], answer.prompts, strict=True):
        sides = {side: encode(row[side]) for side in ("before", "after")}
        assert reach["name"] == row["name"] and reach["n"] > 0
        assert (
            tiny.plain_greedy(net, torch.tensor(prompt), reach["n"], **sides)
            == encode(row["text"])[: reach["n"]]
        )
    with safe_open("w.safetensors", "numpy") as file:
        assert file.metadata()["format_version"] == "3"
    report = seqreach.verify("w.safetensors")
    assert report["verified"]
    assert [text["context"]["after"] for text in report["files"][0]["texts"]] == ["", "So:", ""]

    swapped = Witnesses.load(here / "w.safetensors")
    swapped.frames.insert(0, swapped.frames.pop(1))
    swapped.save(here / "w.safetensors")
    assert not seqreach.verify("w.safetensors")["verified"]


def test_a_table_goes_on_from_its_witnesses(model_folder, here):
    first = limit(model_folder, table=saved(here / "t.csv"), out="w.safetensors")
    again = limit(
        model_folder, table=saved(here / "t.csv", ROWS[::-1]), start="w.safetensors", steps=1
    )
    pairs = zip(first["reaches"], again["reaches"][::-1], strict=True)
    assert all(later["n"] >= earlier["n"] > 0 for earlier, later in pairs)


@pytest.mark.parametrize("name", ["cram", "limit", "predict"])
def test_the_csv_has_a_row_a_target_and_no_formula(model_folder, here, command, name):
    effort = [] if name == "predict" else ["--steps", 2]
    table = saved(here / "t.csv")
    assert command(name, model_folder, "--table", table, "--csv", "out.csv", *effort)[0] == 0
    with (here / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["'=sum", "Čapek", "third"]
    status, _, said = command(name, model_folder, "--table", table, "--csv", table)
    assert status == 2 and "holds the targets" in said


@pytest.mark.parametrize("chat", [False, True])
def test_with_end_the_reply_stops(here, command, chat):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}.<bos>\n{% endfor %}"
    options = {"texts": ["a"], "end": True, "chat": chat, "m": 4, "progress": False}
    answer = seqreach.cram(tiny.network(), tokenizer, **options)
    assert answer["targets"][0]["success"]
    assert tokenizer.decode(answer.tokens[0]) == ("a.<bos>" if chat else "a<eos>")


@pytest.mark.parametrize("kept", ["w.safetensors", "w.partial.safetensors"])
def test_a_stopped_run_keeps_what_it_found(model_folder, here, monkeypatch, kept):
    table, find, calls = saved(here / "t.csv"), searching.find, []
    if "partial" in kept:  # an earlier, whole result must not be lost
        limit(model_folder, table=table, out="w.safetensors")

    def stopping(*arguments, **options):
        if len(calls) == 2:
            raise KeyboardInterrupt
        calls.append(1)
        return find(*arguments, **options)

    monkeypatch.setattr(searching, "find", stopping)
    with pytest.raises(KeyboardInterrupt), pytest.warns(SeqreachWarning, match="first 2 targets"):
        limit(model_folder, table=table, out="w.safetensors")
    assert seqreach.verify(kept)["files"][0]["claimed"] == 2
    assert len(Witnesses.load(here / "w.safetensors").success) == (3 if "partial" in kept else 2)


def test_json_lines_name_a_cell_that_is_no_text(here):
    (here / "t.jsonl").write_text(f"{json.dumps({'text': 'a'})}\n\n{json.dumps({'text': [1]})}\n")
    with pytest.raises(SeqreachError, match="line 3: its text is not text"):
        rows.read(here / "t.jsonl")
