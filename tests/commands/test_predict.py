import html
import json
import math
import re

import numpy as np
import pytest
import tiny
import torch

import seqreach
from seqreach.errors import SeqreachError
from seqreach.stats.prediction import bits_a_coordinate

TEXT = "The bread <b>rises</b> & 語 falls."
NET = tiny.network(max_position_embeddings=512)


def predict(**options):
    return seqreach.predict(NET, tiny.tokenizer(), progress=False, **options)


def plain_costs(tokens, context):
    with torch.no_grad():
        logits = NET(torch.tensor([[*context, *tokens]])).logits[0, len(context) - 1 : -1]
    nats = torch.nn.functional.cross_entropy(logits, torch.tensor(tokens), reduction="none")
    return nats.numpy() / math.log(2) / bits_a_coordinate(0)


@pytest.mark.parametrize("before", ["", "She said:"])
@pytest.mark.parametrize("m", [1, 3, 8])
def test_a_reach_is_where_plain_transformers_surprisal_passes_the_budget(m, before):
    tokenizer = tiny.tokenizer()
    costs = plain_costs(tokenizer.encode(TEXT), tokenizer.encode(before or "<bos>"))
    (reach,) = predict(texts=[TEXT], m=m, before=before)["reaches"]
    assert reach["n"] == (costs.cumsum() <= m * tiny.DIM).sum()
    assert reach["m_needed"] == math.ceil(costs.sum() / tiny.DIM)


def test_the_m_that_is_needed_is_the_least_that_gives_the_whole_text():
    needed = predict(texts=[TEXT])["reaches"][0]["m_needed"]
    ends = [predict(texts=[TEXT], m=m)["reaches"][0]["censored"] for m in (needed - 1, needed)]
    assert ends == [False, True]


def test_a_text_past_the_window_gets_the_reach_of_its_start_and_no_m():
    tokens = tiny.random_tokens(1, 600)[0].tolist()
    long, short = (predict(texts=[each], m=9)["reaches"][0] for each in (tokens, tokens[:99]))
    assert long["n"] == short["n"] > 9 and long["m_needed"] is None


def test_limit_shows_the_same_predictions():
    options = {"random": 3, "m": 2}
    found = seqreach.limit(NET, tiny.tokenizer(), steps=5, progress=False, **options)
    predicted = [reach["n"] for reach in predict(**options)["reaches"]]
    assert [reach["predicted"] for reach in found["reaches"]] == predicted


def test_the_page_holds_the_text_as_text(here):
    predict(texts=[TEXT], m=2, html="costs.html")
    page = (here / "costs.html").read_text(encoding="utf-8")
    assert html.unescape("".join(re.findall("<span[^>]*>([^<]*)</span>", page))) == TEXT
    assert "<b>" not in page and page.count('class="end"') == 1


def test_constants_need_no_model(command):
    answer = json.loads(command("predict", "--dim", 100, "--vocab", 2, "-m", 3, "--json")[1])
    assert (answer["cost"], answer["n50"]) == pytest.approx((0.5, 600), rel=0.01)
    assert "not a bound" in command("predict", "--dim", 100, "--vocab", 2)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dim": 8}, "dim and vocab"),
        ({"dim": 8, "vocab": 1}, "vocab"),
        ({"dim": 8, "vocab": 9, "texts": ["a"]}, "targets are uniform"),
        ({"model": "any", "dim": 8}, "not both"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(options, cause):
    with pytest.raises(SeqreachError, match=cause):
        seqreach.predict(**options)


def test_the_budget_is_not_extended_past_the_sizes_that_were_fitted():
    budgets = [bits_a_coordinate(size) for size in (1e3, 1e6, 1e7, 2e8, 1e11)]
    assert np.sign(np.diff(budgets)).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("tied", [False, True])
def test_a_models_size_leaves_out_its_embeddings(tied):
    net = tiny.network("llama", tie_word_embeddings=tied)
    inner = [*net.model.layers.parameters(), *net.model.norm.parameters()]
    assert tiny.language_model(net).body_parameters == sum(weight.numel() for weight in inner)
