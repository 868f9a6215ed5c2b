"""The dimension law, against closed forms, a quadratic program and a linear one."""

import dimension
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, nnls

from seqreach.stats import cones


def nearest_by_program(own, rivals):
    """The distance to a cone is the length of the projection on its polar, which is an NNLS."""
    normals = np.vstack([-np.ones(len(rivals)), np.eye(len(rivals))])
    return np.square(normals @ nnls(normals, np.r_[own, rivals])[0]).sum()


def reach_by_program(logits, tokens, moves):
    """The longest prefix that wins under `logits + moves @ prompt`, for some prompt."""
    rows = np.arange(len(tokens))
    leads, slopes = (a - a[rows, tokens][:, None] for a in (logits, moves))
    is_rival = np.arange(logits.shape[1]) != tokens[:, None]
    reached, missed = 0, len(tokens)
    while missed - reached > 1:
        n = (reached + missed) // 2
        limits = slopes[:n][is_rival[:n]], -leads[:n][is_rival[:n]] - 1e-3
        is_possible = linprog(np.zeros(moves.shape[2]), *limits, bounds=(None, None)).success
        reached, missed = (n, missed) if is_possible else (reached, n)
    return reached


def test_the_cost_of_a_uniform_token_has_its_closed_forms():
    assert cones.uniform_cost(2) == pytest.approx(0.5, rel=0.01)  # Cover's two patterns a weight
    # The cone of three is a wedge of 120°, with a line: 2 - (2/3 + 1/2) dimensions are missing.
    assert cones.uniform_cost(3) == pytest.approx(5 / 6, rel=0.01)


@pytest.mark.parametrize("vocab", [16, 256])
def test_it_is_the_mean_of_a_quadratic_program(vocab):
    noise = np.random.default_rng(0).normal(size=(4000, vocab))
    distances = [nearest_by_program(own, np.sort(rivals)[-40:]) for own, *rivals in noise]
    assert cones.uniform_cost(vocab) == pytest.approx(np.mean(distances), rel=0.04)


def test_it_agrees_with_the_law_for_any_text_on_even_logits():
    costs = dimension.costs(torch.zeros(50, 50_304), torch.arange(50), draws=1)
    assert cones.uniform_cost(50_304) == pytest.approx(costs.mean(), rel=0.01)


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=12))
def test_the_distance_is_that_of_a_quadratic_program(logits):
    own, rivals = np.array(logits[0]), -np.sort(np.negative(logits[1:]))
    assert dimension.distance(own, rivals) == pytest.approx(
        nearest_by_program(own, rivals), abs=1e-6
    )


@pytest.mark.parametrize("sharpness", [0, 3], ids=["uniform tokens", "likely tokens"])
def test_the_law_gives_the_reach_of_a_random_linear_model(sharpness):
    generator, coordinates, shape = np.random.default_rng(0), 40, (130, 8)
    true, predicted = [], []
    for _ in range(40):
        logits = sharpness * generator.normal(size=shape)
        tokens = (logits + generator.gumbel(size=shape)).argmax(1)
        true.append(reach_by_program(logits, tokens, generator.normal(size=(*shape, coordinates))))
        costs = dimension.costs(torch.tensor(logits), torch.tensor(tokens), draws=8)
        predicted.append(dimension.reach(costs, coordinates))
    assert max(true) < shape[0] - 1
    assert np.mean(predicted) == pytest.approx(np.mean(true), rel=0.1)
