"""Results of different questions are kept apart, and one question has one answer everywhere."""

import math

import pandas as pd
import pytest
import tiny
import torch

import seqreach
from seqreach.errors import SeqreachError
from seqreach.search.base import Setup
from seqreach.search.question import Question
from seqreach.search.swapping import SwappingEngine
from seqreach.store.witnesses import Witnesses


@pytest.fixture
def limit(model_folder):
    def run(model=model_folder, **options):
        usual = {"texts": tiny.PROSE[:5], "m": 2, "steps": 20, "progress": False}
        return seqreach.limit(model, **usual | options)

    return run


OTHERS = [
    {"before": "So"},
    {"bits": 4},
    {"free": 16},
    {"seed": 1},
    {"steps": 10},
    {"first_token": "given"},
    {"temperature": 0.5},
    {"end": True},
    {"search": seqreach.Grow(step_size=0.1)},
]


@pytest.mark.parametrize("other", OTHERS, ids=lambda other: next(iter(other)))
def test_another_question_has_its_own_curve_line_title_and_file(limit, other):
    usual, changed, longer = limit(out="w.safetensors"), limit(**other), limit(m=3, **other)
    answer = seqreach.fit([usual, changed, longer])
    assert [curve["n50"] for curve in answer["curves"]] == [
        r["n50"] for r in (usual, changed, longer)
    ]
    assert [slope["curves"] <= 2 for slope in answer["slopes"]] == [True, True]
    assert usual.title != changed.title
    with pytest.raises(SeqreachError, match="another question"):
        limit(out="w.safetensors", **other)


def test_other_weights_under_one_name_have_their_own_curve(limit, here):
    results = [
        limit(tiny.save(here / place / "model", tiny.network(initializer_range=spread)))
        for place, spread in [("a", 0.2), ("b", 0.3)]
    ]
    assert len({curve["model"] for curve in seqreach.fit(results)["curves"]}) == 2
    assert seqreach.compare(*results)["differences"] == ["model"]


def test_a_tables_own_contexts_keep_its_curves_apart(limit):
    table = pd.DataFrame({"text": [path.read_text() for path in tiny.PROSE[:3]]})
    tables = {1: table, 2: table.assign(before="So"), 3: table.assign(before="So")}
    results = [limit(texts=None, table=each, m=m) for m, each in tables.items()]
    assert len(seqreach.fit(results)["slopes"]) == 2


def test_the_usual_steps_at_each_m_make_one_line(model_folder):
    handle = seqreach.predict(model_folder, random=1, progress=False).handle
    few, many = (Question.asked(handle, Setup(m=m), seqreach.Grow()) for m in (1, 9))
    assert few.recipe.steps < many.recipe.steps and few.differences(many) == ["m"]


def test_the_last_line_names_the_whole_question(model_folder, command):
    out = command("limit", model_folder, "--random", 1, "--steps", 2, "--free", 16, "--after", "!")[
        1
    ]
    assert "steps 2" in out and "free 16" in out and "after '!'" in out


@pytest.mark.parametrize("search", ["grow", "tuned"])
def test_a_results_file_and_csv_are_fitted_to_its_own_n50(limit, search):
    table = pd.DataFrame({"text": [p.read_text() for p in [*tiny.PROSE[:6], *tiny.PROSE[:1] * 3]]})
    options = {
        "texts": None,
        "table": table.assign(reach=1, m="mine", source=list("aaabbbccc")),
        "m": 3,
        "steps": 30,
    }
    result = limit(search=search, out="w.safetensors", csv="w.csv", **options)
    assert result["distinct"] == 6 and result["n50"] == seqreach.load("w.safetensors")["n50"]
    for source in (result, "w.safetensors", "w.csv"):
        (curve,) = seqreach.fit(source)["curves"]
        assert curve["n50"] == pytest.approx(result["n50"]) and result["status"] == "crossed"


def test_a_prediction_counts_a_text_once(model_folder):
    texts = [tiny.PROSE[0], tiny.PROSE[1], "?!" * 20]
    once, often = (
        seqreach.predict(model_folder, texts=t, m=4) for t in (texts, texts + texts[2:] * 4)
    )
    assert once["n50"] == often["n50"] and len(often.rows) == 7
    assert once["n50"] != seqreach.predict(model_folder, texts=texts[2:] * 2, m=4)["n50"]


def test_a_table_comes_back_with_its_columns_and_index(model_folder):
    frame = pd.DataFrame({"text": ["a", "the"], "owner": ["x", "y"], "reach": [7, 8]}, index=[5, 3])
    for run in (seqreach.limit, seqreach.cram, seqreach.predict):
        table = run(model_folder, table=frame, m=3, csv="t.csv", progress=False).table
        pd.testing.assert_frame_equal(table[frame.columns], frame)
        assert "seqreach_reach" in table and list(pd.read_csv("t.csv")) == list(table)


def test_the_whole_targets_bits_stand_beside_those_of_its_reach(model_folder):
    net, secret = tiny.network(), tiny.random_tokens(1, 20)
    ids = torch.cat([torch.tensor([[1]]), secret], dim=1)
    expected = 20 * net(ids, labels=ids).loss.item() / math.log(2)
    options = {"texts": [secret[0].tolist(), [9] * 100], "progress": False}
    found = seqreach.limit(model_folder, steps=1, free=1, **options).rows
    assert found[0]["surprisal_bits"] < expected / 5
    for short, long in (found, seqreach.predict(model_folder, temperature=2, **options).rows):
        assert (short["length"], short["target_bits"]) == (20, pytest.approx(expected, rel=1e-4))
        assert (long["length"], long["target_bits"]) == (100, None)  # beyond the window


def test_one_pass_over_all_tokens_serves_every_batch(model_folder, monkeypatch):
    passes, next_tokens = [], SwappingEngine._next_tokens

    def counted(self, prompts, tokens):
        passes.append(len(tokens) == 1)
        return next_tokens(self, prompts, tokens)

    monkeypatch.setattr(SwappingEngine, "_next_tokens", counted)
    seqreach.limit(model_folder, random=70, search="typed", progress=False)
    assert sum(passes) == 1


def test_a_command_and_a_job_ask_the_same_question_and_find_the_same(model_folder, here):
    cramming = {"searches": ["grow"], "m": [2], "steps": {"grow": 15}, "targets": 3, "free": 40}
    tiny.measure(
        tiny.config(model_folder, stages=["cramming"], sources=["random"], cramming=cramming)
    )
    (path,) = here.glob("results/tiny/measurements/reach/*/*/*/*")
    job = Witnesses.load(path)
    command = seqreach.limit(model_folder, random=3, m=2, steps=15, free=40, progress=False)
    assert Question.of(job).key == command.question.key and (job.prompts == command.prompts).all()
    assert seqreach.compare(path, command)["differences"] == []
