"""A table of targets, each with its own name and context, and the table of results."""

import csv
import json

import datasets
import openpyxl
import pandas as pd
import pytest
import tiny
import torch
from safetensors import safe_open

import seqreach
from seqreach.errors import SeqreachError
from seqreach.search import finding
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
    elif path.suffix == ".json":
        table.to_json(path, orient="records", **options)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for cells in [["A title"], [], list(table), *table.to_numpy().tolist()]:
            book.active.append(cells)
        book.active["A4"].data_type = "s"  # text, and no formula
        book.save(path)
    elif not path.suffix:
        datasets.Dataset.from_pandas(table).save_to_disk(path)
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
        ("t.txt", {"sep": "\t", "encoding": "utf-16", "lineterminator": "\r\n"}),
        ("t.dat", {}),
        ("t.json", {"indent": 1}),
        ("t.json", {"lines": True}),
        ("t.xlsx", {}),
        ("saved", {}),
    ],
)
def test_every_kind_of_file_gives_the_same_rows(here, name, options):
    read = rows.of_table(saved(here / name, **options))
    assert [{role: getattr(row, role) for role in rows.ROLES} for row in read] == ROWS


def test_columns_of_other_names_and_rows_without_one(here):
    (here / "t.csv").write_text("Quiz of May\n\nQuestion,Answer\nWhy?,So.\n\nHow?,Thus.\n")
    read = rows.of_table(here / "t.csv", ["text=answer", "before=question"])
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
    monkeypatch.setattr(finding, "find", None)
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
        assert file.metadata()["format_version"] == "5"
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
    assert status == 2 and "is an input" in said


@pytest.mark.parametrize("chat", [False, True])
def test_with_end_the_reply_stops(here, command, chat):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}.<bos>\n{% endfor %}"
    options = {"texts": ["a"], "end": True, "chat": chat, "m": 4, "progress": False}
    net = tiny.network()
    if chat:
        with pytest.raises(seqreach.SeqreachError, match="does not stop there: add 1 to eos_token"):
            seqreach.cram(net, tokenizer, **options)
        net.generation_config.eos_token_id = [0, 1]
    answer = seqreach.cram(net, tokenizer, **options)
    assert answer["targets"][0]["success"]
    frame, embed = answer.witnesses.frame, net.get_input_embeddings()
    after = embed(torch.tensor(frame.after, dtype=torch.long))
    inputs = torch.cat([torch.tensor(answer.prompts[0]), after])[None]
    said = net.generate(inputs_embeds=inputs, max_new_tokens=20, do_sample=False)[0]
    assert tokenizer.decode(said) == ("a.<bos>" if chat else "a<eos>")


def test_json_lines_name_a_cell_that_is_no_text(here):
    (here / "t.jsonl").write_text(f"{json.dumps({'text': 'a'})}\n\n{json.dumps({'text': [1]})}\n")
    with pytest.raises(SeqreachError, match="line 3: its text is not text"):
        rows.of_table(here / "t.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("t.csv", "before,text\nThe capital is, Paris\n", [" Paris"]),
        ("t.csv", 'before, text\nThe capital is, Paris\nSo, "a, b"\n', ["Paris", "a, b"]),
        ("t.tsv", "name\ttext\nf\t    return x\n", ["    return x"]),
        ("t.tsv", "text\nWell, then\ntext, and more\n", ["Well, then", "text, and more"]),
        ("t.csv", "type,text\ntext,Hello\ncode,x\n", ["Hello", "x"]),
        ("t.csv", ",type,text\n0,text,Hello\n", ["Hello"]),
        ("t.csv", "text\ntext\nmore\n", ["text", "more"]),
        ("t.csv", "Text\nname,text\na,x\n", ["x"]),
        ("t.tsv", "id\ttext\n1\tfonts, text, images\n2\tb\n", ["fonts, text, images", "b"]),
        ("t.csv", "text,type\nHello,text\nname,text\n", ["Hello", "name"]),
        (
            "t.csv",
            'id,text\n1,"a\n|id|name|text|\nb, text, c"\n',
            ["a\n|id|name|text|\nb, text, c"],
        ),
        ("t.csv", "Export, text\n\nid;text\n1;x\n", ["x"]),
        ("t.json", '["One", " two"]', ["One", " two"]),
        ("t.jsonl", '{"name": "a", "text": "One"}\n{"text": "two"}', ["One", "two"]),
    ],
)
def test_cells_stay_as_they_stand(here, name, content, texts):
    (here / name).write_text(content)
    assert [row.text for row in rows.of_table(name)] == texts


def test_long_rows_with_pandas_index_are_read(here):
    texts = [f"{number} " + "word " * 190_000 for number in range(20)]
    pd.DataFrame({"text": texts}).to_csv("t.csv")
    assert [row.text for row in rows.of_table("t.csv")] == texts


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.jsonl", '{"text": "a", "before": "b"}\n{"text": "c"}', "line 2 has no before"),
        ("t.json", '[{"text": "a"}, {"text": "b"}', "cut short"),
        ("t.csv", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("t.csv", "text\n" + "a\n" * 10_001, "limit of 10,000 rows"),
        ("t.csv", "text,before\na," + "b" * 1_000_001, "line 2: its context is longer than"),
        ("t.xlsx", "PK\x03\x04 and no more", "cannot read t.xlsx"),
    ],
    ids=["key", "cut", "lfs", "rows", "cell", "workbook"],
)
def test_a_table_that_cannot_be_meant_is_refused(here, name, content, cause):
    (here / name).write_text(content)
    with pytest.raises(SeqreachError, match=cause):
        rows.of_table(name)


def test_a_small_parquet_file_that_unpacks_to_too_much_is_refused(here, monkeypatch):
    pd.DataFrame({"text": ["a"] * 20_000}).to_parquet("many.parquet")
    pd.DataFrame({"text": ["a" * 50_000] * 100}).to_parquet("long.parquet")
    monkeypatch.setattr("seqreach.texts.files.MAX_BYTES", 2**20)
    for name, cause in [("many", "10,000 rows"), ("long", "unpacks to more")]:
        with pytest.raises(SeqreachError, match=cause):
            rows.of_table(f"{name}.parquet")


def test_the_csv_hands_back_the_users_rows_beside_ours(model_folder, here):
    (here / "t.csv").write_text("id,text,steps\n007,a,-1\n008, the bread is,\n")
    options = {"m": "auto", "steps": 20, "csv": "out.csv", "progress": False}
    result = seqreach.cram(model_folder, table="t.csv", **options)
    back = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert back.iloc[:, :3].to_numpy().tolist() == [
        ["007", "a", "-1"],
        ["008", " the bread is", ""],
    ]
    assert list(back["tried"]) == [" ".join(map(str, row["tried"])) for row in result["targets"]]
    assert list(back["seqreach_steps"]) == [str(row["steps"]) for row in result["targets"]]
