import json
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqreach
from seqreach.analysis import curves, fits, published
from seqreach.analysis.markup import n50_text
from seqreach.errors import SeqreachError
from seqreach.measure import lengths


def test_the_published_curves_give_the_published_n50_and_slopes(command):
    answer = json.loads(command("fit", published.FOLDER / "curves-pythia-160m.csv", "--json")[1])
    expected = published.n50().query("model == 'pythia-160m'")["n50"]
    assert [curve["n50"] for curve in answer["curves"]] == pytest.approx(list(expected), abs=0.1)
    assert [row["slope"] for row in answer["slopes"]] == pytest.approx([90.37, 44.13], abs=0.01)


@given(n50=st.floats(20, 2000), width=st.floats(0.2, 1.0))
def test_an_exact_sigmoid_is_recovered(n50, width):
    n = np.linspace(0.3 * n50, 2 * n50, 12)
    fit = fits.fit_sigmoid(n, 1 / (1 + np.exp(2 * math.log(9) * (n - n50) / (width * n50))))
    assert (fit.n50, fit.width, fit.r2) == pytest.approx((n50, width, 1), rel=1e-3)


@given(st.lists(st.sampled_from([0, 0.25, 0.5, 0.75, 1]), min_size=1, max_size=8))
def test_an_n50_is_never_extrapolated(rates):
    n = 10 * np.arange(1, len(rates) + 1)
    fit = fits.fit_sigmoid(n, np.array(rates))
    if min(rates) > 0.5 or max(rates) < 0.5:
        assert fit.status == ("above" if rates[0] > 0.5 else "below")
    assert fit.status != "crossed" or n[0] <= fit.n50 <= n[-1]


def test_steps_and_curves_without_a_crossing():
    rates = {1: [1, 0, 0], 2: [1, 1, 0], 3: [1, 1, 0.9]}
    table = pd.DataFrame(
        {"m": m, "n": n, "accessibility": rate}
        for m, row in rates.items()
        for n, rate in zip([10, 20, 40], row, strict=True)
    )
    answer = seqreach.fit(table)
    assert [curve["n50"] for curve in answer["curves"]] == [15, 30, None]
    assert answer["slopes"][0]["slope"] == pytest.approx(15)
    assert seqreach.fit(table[table["m"] == 1])["slopes"][0]["slope"] is None


def family_of(capacities, lengths_at):
    outcomes = pd.DataFrame(
        {"model": "a", "source": "b", "search": "c", "m": m, "n": n, "target": target}
        | {"success": n <= m * capacity}
        for m, cells in lengths_at.items()
        for n in cells
        for target, capacity in enumerate(capacities)
    )
    return curves.from_outcomes(outcomes, curves.bootstrap(outcomes))["a", "b", "c"]


def test_the_interval_has_the_width_that_sampling_gives():
    capacities = np.random.default_rng(0).logistic(100, 10, size=100)
    low, high = family_of(capacities, {1: range(50, 151, 10)}).curves[1].n50.interval
    assert low < 100 < high
    assert high - low == pytest.approx(2 * 1.96 * capacities.std() / 10, rel=0.3)


def test_a_resampled_target_keeps_its_cells_at_every_m():
    capacities = [80, 90, 95, 105, 110, 120]
    family = family_of(capacities, {m: [m * n for n in range(72, 133, 10)] for m in (1, 2)})
    one, two = (curve.n50.resampled for curve in family.curves.values())
    assert np.corrcoef(one, two)[0, 1] > 0.9


def test_the_interval_of_a_clean_step_spans_its_gap():
    low, high = family_of([15] * 5, {1: [10, 20]}).curves[1].n50.interval
    assert 10 <= low < 11 and 19 < high <= 20


def test_steps_on_shared_lengths_leave_the_slope_open_by_their_gaps():
    family = family_of([60] * 5, dict.fromkeys((1, 2, 3), (50, 100, 150, 200)))
    low, high = family.slope.interval  # the outer n50 lie in 50..100 and 150..200
    assert 25 <= low < 35 and 65 < high <= 75


def test_a_step_is_at_most_as_wide_as_its_gap():
    low, high = family_of([40] * 5, {1: [16, 32, 128]}).curves[1].width.interval
    assert low < 0.1 and 1.1 < high <= 96 / 80


def test_a_curve_that_may_not_cross_leaves_the_slope_open():
    family = family_of([10, 10, 10, 30, 30], {1: [5, 15, 40], 2: [10, 30, 80], 3: [15, 25, 45]})
    assert math.isfinite(family.slope.value) and family.slope.interval[1] == math.inf


def test_a_curve_above_its_range_shows_how_far_down_its_interval_reaches():
    unsure, sure = (family_of([n, n, 200, 200, 200], {1: [64, 88, 112]}) for n in (100, 200))
    assert re.fullmatch(r"above 112 \[\S+, above 112\]", n50_text(unsure.curves[1].columns()))
    assert n50_text(sure.curves[1].columns()) == "above 112"


@pytest.mark.parametrize(
    ("rates", "status"), [([0.8, 0.4, 0.8], "above"), ([0, 0.6, 0.4], "below")]
)
def test_a_fit_pressed_against_its_range_is_no_crossing(rates, status):
    assert fits.fit_sigmoid(np.array([64, 88, 112]), np.array(rates)).status == status


def test_one_fractional_rate_does_not_pin_n50_to_its_length():
    low, high = family_of([15] * 10 + [25] * 10, {1: [10, 20, 30]}).curves[1].n50.interval
    assert low < 13 and high > 27


@given(capacity=st.integers(0, 3000), longest=st.integers(8, 2047), cells=st.integers(2, 8))
def test_automatic_lengths_surround_the_transition(capacity, longest, cells):
    probes = []
    centre = lengths.bracket(lambda n: probes.append(n) or n <= capacity, 4, 1, longest)
    placed = lengths.place(centre, cells, 1.6, 1, longest)
    assert len(probes) == len(set(probes)) <= 12
    assert placed == sorted(set(placed)) and len(placed) == cells
    assert placed[0] >= 1 and placed[-1] <= longest
    if capacity >= longest:
        assert placed[-1] == longest
    elif capacity:
        assert placed[0] <= capacity < placed[-1]


def test_more_cells_than_lengths_is_an_error():
    with pytest.raises(SeqreachError, match="no room"):
        lengths.place(2, 5, 2, 1, 4)
