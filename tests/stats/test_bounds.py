import itertools
import math

import mpmath
import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from seqreach.report import published
from seqreach.stats import bounds, volumes
from seqreach.stats.estimates import binomial_interval


def test_the_published_ball_and_cone_rows_follow_from_their_constants():
    ratios = published.recomputed_ratios()
    assert len(ratios) == 14
    assert list(ratios["recomputed"]) == pytest.approx(list(ratios["published"]), abs=0.1)


@pytest.mark.parametrize("dim", [1, 2, 3, 6])
@pytest.mark.parametrize("angle", [1.2, 2.5, math.pi, 4.5, 2 * math.pi])
def test_cone_shares_match_brute_force(dim, angle):
    points = np.random.default_rng(0).normal(size=(200_000, dim))
    inside = np.arccos(points[:, 0] / np.linalg.norm(points, axis=1)) <= angle / 2
    assert math.exp(bounds.log_cone_share(dim, angle)) == pytest.approx(inside.mean(), abs=0.004)


@pytest.mark.parametrize("dim", [2, 768, 16_384])
@pytest.mark.parametrize("angle", [1e-200, 1e-6, 0.1, 1.96, 2.5])
def test_cone_shares_stay_accurate_where_they_underflow(dim, angle):
    with mpmath.workdps(40):
        a, x = mpmath.mpf(dim - 1) / 2, mpmath.sin(mpmath.mpf(angle) / 2) ** 2
        exact = float(mpmath.log(mpmath.betainc(a, 0.5, 0, x, regularized=True) / 2))
    assert bounds.log_cone_share(dim, angle) == pytest.approx(exact, rel=1e-9)


@given(st.integers(1, 16_384), st.floats(1e-3, 1e4), st.floats(1e-9, 2 * math.pi))
def test_the_bounds_are_finite_and_ordered(dim, radius, angle):
    cube = np.full(dim, -radius), np.full(dim, radius)
    found = bounds.packings(dim, radius, 2**-10, angle, box=cube)
    assert 0 <= found["cone"] <= found["ball"] == pytest.approx(found["ellipsoid"])
    assert found["variable_epsilon"] <= found["bit_count"]
    assert math.isfinite(bounds.log10_any_length(dim, 50_000, radius, 2**-10))


def test_the_box_counts_its_grid_points():
    low, high = np.array([-1.0, 0.0]), np.array([1.0, 0.75])
    assert math.exp(bounds.ellipsoid_packing(low, high, 0.25)) == pytest.approx(9 * 4)


def test_variable_epsilon_counts_fp16_numbers():
    # A binade holds 1024 numbers. From zero to one there are 15 of them, and zero counts once.
    low, high = np.array([1.0, -1.0, 1.0001]), np.array([2.0, 1.0, 1.0002])
    expected = math.log(1025) + math.log(2 * 15 * 1024 + 1)
    assert bounds.variable_epsilon_packing(low, high) == pytest.approx(expected)


def test_the_threshold_for_any_length_in_a_small_case():
    outputs = (math.e + math.e * 4**2) ** (5**2)  # d = 2, 2r/ε = 4, q = 2
    assert 10 ** bounds.log10_any_length(2, 3, 1, 0.5, q=2) == pytest.approx(math.log(outputs, 3))


@given(vocab=st.integers(2, 300_000), log_packing=st.floats(5, 1e4), m=st.integers(1, 5))
def test_equal_cells_give_back_the_plain_bound(vocab, log_packing, m):
    equal, plain = np.full(10, -math.log(vocab)), bounds.slope(log_packing, vocab)
    assert volumes.threshold(equal, log_packing, m) == pytest.approx(m * plain + 0.5, abs=0.501)
    assert volumes.MeanLogShare.of(equal, 0 * equal, -60).slopes(log_packing)[0] == pytest.approx(
        plain
    )


@pytest.mark.parametrize("n", [2, 7, 300])
def test_the_convolution_matches_direct_simulation(n):
    generator = np.random.default_rng(1)
    log_shares = -4 - generator.gamma(2, 4, size=400)
    simulated = generator.choice(log_shares, (20_000, n)).sum(1)
    for level in (0.1, 0.5, 0.9):
        ours = volumes.product_quantile(log_shares, n, level)
        assert np.mean(simulated <= ours) == pytest.approx(level, abs=0.012)


def test_the_threshold_matches_enumeration():
    log_shares = np.log([0.6, 0.3, 0.1])
    medians = {
        n: np.median([sum(p) for p in itertools.product(log_shares, repeat=n)]) for n in range(1, 9)
    }
    assert volumes.threshold(log_shares, 7.3) == min(n for n in medians if medians[n] < -7.3)


def test_censored_cells_count_at_the_floor():
    mean = volumes.MeanLogShare.of(np.array([-10, -20, -np.inf, -90]), np.zeros(4), floor=-30)
    assert (mean.mean, mean.censored) == (-22.5, 0.5)


def test_binomial_intervals_match_their_closed_forms():
    assert binomial_interval(0, 20) == pytest.approx((0, 1 - 0.025 ** (1 / 20)))
    assert binomial_interval(20, 20) == pytest.approx((0.025 ** (1 / 20), 1))


def test_the_mean_cell_volumes_interval_covers_any_floor_and_the_logs_bias():
    recorded = pd.read_csv(tiny.recorded("cpu") / "data/volumes.csv")
    shares, errors = recorded[["log_share", "error"]].to_numpy().T
    usual, *others = (volumes.MeanLogShare.of(shares, errors, floor) for floor in (-60, -30, -200))
    assert all(usual.low < other.mean < usual.high for other in others)
    noisy = np.log(np.random.default_rng(0).gamma(4, 1 / 4, 5000)) - 10  # unbiased, off by half
    found = volumes.MeanLogShare.of(noisy, np.full(5000, 0.5), -60)
    assert found.mean + 5 * found.standard_error < -10 < found.high
