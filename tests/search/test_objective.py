"""An optimiser sees only the objective, and the growing window takes any optimiser."""

import re

import pytest
import tiny
import torch

import seqreach
from seqreach.search.base import Setup
from seqreach.search.objective import Objective


class SignDescent(seqreach.Search):
    grows = True

    def update(self, model, state, gradient, step):
        return {"prompts": state["prompts"] - 0.05 * gradient.sign()}


class GrowingTuned(seqreach.Tuned):
    grows = True


def line_search_of_the_manual():
    blocks = re.findall(
        r"```python\n(.*?)```", (tiny.ROOT / "docs/own-search.md").read_text(), re.DOTALL
    )
    names = {"__name__": __name__}
    exec(next(block for block in blocks if "def step(" in block), names)
    return names["LineSearch"]


@pytest.mark.parametrize(
    "search", [seqreach.Paper(), seqreach.Tuned(boost=0)], ids=["paper", "tuned"]
)
def test_the_gradient_is_that_of_the_loss(search):
    model, tokens = tiny.language_model(tiny.network().double()), tiny.random_tokens(2, 5)

    def score(states, targets):
        return search.score(model, states, targets, {}, 0)

    weights = torch.tensor([[1, 2, 0.5, 0, 0], [1, 1, 1, 1, 3]]).double()
    objective = Objective(model, Setup(m=2), tokens, score, lambda _: weights, torch.tensor([3, 5]))
    prompts, direction = torch.randn(2, 2, 2, tiny.DIM, generator=torch.manual_seed(0)).double()
    _, gradient = objective(prompts)
    up, down = (objective(prompts + size * direction)[0] for size in (1e-6, -1e-6))
    torch.testing.assert_close(
        (up - down) / 2e-6, (gradient * direction).sum((1, 2)), rtol=1e-3, atol=0
    )
    assert objective.calls == 3 and torch.equal(objective.first.prompts, prompts)


@pytest.mark.parametrize("kind", [SignDescent, GrowingTuned])
def test_any_optimiser_can_grow(model_folder, kind):
    result = seqreach.limit(model_folder, random=4, m=4, search=kind(steps=60), progress=False)
    assert result.table["reach"].sum() >= 4 and seqreach.verify(result)["verified"]


def test_the_manuals_line_search_works_and_each_of_its_calls_is_counted(model_folder):
    kind, options = line_search_of_the_manual(), {"random": 4, "m": 4, "progress": False}
    grown = seqreach.limit(model_folder, search=kind(steps=40), **options)
    assert grown.table["reach"].sum() >= 4 and seqreach.verify(grown)["verified"]
    plain = seqreach.limit(model_folder, steps=40, **options)
    sides = seqreach.compare(plain, grown)
    assert sides["a"]["steps"] == sides["b"]["steps"]
    assert sides["b"]["tokens_passed"] > 2 * sides["a"]["tokens_passed"] > 0

    class AtOneLength(kind):
        grows = False

    for row in seqreach.cram(model_folder, n=3, search=AtOneLength(steps=40), **options).rows:
        assert row["tokens_passed"] == (row["steps"] + 1) * (1 + kind().tries) * (4 + 3)
