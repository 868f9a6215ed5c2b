"""`cram -m auto`, on a tiny model that has learnt some strings by heart."""

import json

import pandas as pd
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

import seqreach
from seqreach.commands import shortest, summaries

LENGTH = 8


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The model's folder, three strings that each follow one letter, and three it never saw."""
    net, tokenizer = tiny.network(initializer_range=0.02).train(), tiny.tokenizer()
    letters = torch.tensor(tokenizer.convert_tokens_to_ids(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")))
    generator = torch.Generator().manual_seed(0)
    strings = letters[torch.randint(3, 26, (6, LENGTH), generator=generator)]
    lessons = torch.cat([letters[:3, None], strings[:3]], dim=1)
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(100):
        optimizer.zero_grad()
        net(lessons, labels=lessons).loss.backward()
        optimizer.step()
    folder = tiny.save(tmp_path_factory.mktemp("trained"), net.eval())
    return folder, tokenizer.batch_decode(strings[:3]), tokenizer.batch_decode(strings[3:])


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 30))
def test_it_finds_the_threshold_when_there_is_one(threshold, first, most):
    found = shortest.smallest(lambda m: m >= threshold, first, most)
    assert found == (threshold if threshold <= most else None)


def test_only_strings_that_were_learnt_are_compressed(trained, here):
    folder, learnt, unseen = trained
    options = {"m": "auto", "search": "typed", "steps": 5, "progress": False}
    found = seqreach.cram(folder, texts=learnt + unseen, out="w.safetensors", **options)["targets"]
    assert [(row["m"], row["compression_ratio"], row["quotes"]) for row in found[:3]] == [
        (1, LENGTH, False)
    ] * 3
    assert all((row["compression_ratio"] or 0) <= 1 for row in found[3:])
    assert seqreach.verify("w.safetensors", model=folder)["verified"]


def test_prompts_of_different_sizes_share_a_file(model_folder, here, command):
    (here / "t.csv").write_text("text\na\nthe bread is\n")
    arguments = ["--table", "t.csv", "-m", "auto", "--steps", 200, "--out", "w.safetensors"]
    short, long = json.loads(command("cram", model_folder, *arguments, "--json")[1])["targets"]
    assert short["m"] == 1 < long["m"] and long["m"] - 1 in long["tried"]
    report = seqreach.verify("w.safetensors")
    assert report["verified"]
    assert [text["m"] for text in report["files"][0]["texts"]] == [1, long["m"]]


def test_the_terminal_says_what_the_result_proves(trained, here, command):
    (here / "a.txt").write_text(trained[1][0])
    status, said, _ = command(
        "cram", trained[0], "--text", "a.txt", "-m", "auto", "--search", "typed"
    )
    assert status == 0 and "That is an upper limit" in " ".join(said.split())


@pytest.mark.parametrize(
    ("prompt", "quotes"), [("Say: to BE or not", True), ("Hamlet asked", False), ("", False)]
)
def test_a_prompt_that_holds_half_its_text_quotes_it(prompt, quotes):
    assert summaries.quotes(prompt, "To be or not to be") is quotes


def test_each_text_gets_the_control_of_its_own_length_and_context(monkeypatch):
    def count_found(engine, count, n):
        return 100 * len(engine.setup.context.before) + n

    monkeypatch.setattr(shortest.planted, "count_found", count_found)
    monkeypatch.setattr(shortest, "smallest", lambda works, *_: (works(4), 4)[1])
    table = pd.DataFrame({"text": ["a", "a?!", "a"], "before": ["", "", "So."]})
    options = {"m": "auto", "search": "typed", "steps": 1, "progress": False}
    rows = seqreach.cram(tiny.network(), tiny.tokenizer(), table=table, **options).rows
    assert [row["control"]["found"] for row in rows] == [1, 3, 301]
