import itertools
import json
import math
import re

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import seqreach
from seqreach.analysis import published
from seqreach.errors import SeqreachError
from seqreach.render.markup import n50_text
from seqreach.search import lengths
from seqreach.stats import curves, families, fits, prediction, quantiles
from seqreach.stats.likelihood import Evidence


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
    return families.of_table(outcomes)["a", "b", "c"]


def test_the_interval_has_the_width_that_sampling_gives():
    capacities = np.random.default_rng(0).logistic(100, 10, size=100)
    low, high = family_of(capacities, {1: range(50, 151, 10)}).curves[1].n50.interval
    assert low < 100 < high
    assert high - low == pytest.approx(2 * 1.96 * capacities.std() / 10, rel=0.3)


def curve_of_separate_targets(hits, each):
    """Each of five lengths has its own `each` targets."""
    success = np.arange(each) < np.array(hits)[:, None]
    rows = pd.DataFrame({"n": np.repeat([40, 45, 50, 55, 60], each), "success": success.ravel()})
    return curves.FixedLengths.of(rows.assign(target=rows.index))


def test_targets_that_were_each_tried_at_one_length_all_count():
    lengths, hits = np.arange(40, 61, 5), np.array([95, 81, 50, 19, 5])
    curve = curve_of_separate_targets(hits, each=100)
    shares = stats.logistic(50, 3.45).sf(lengths)
    standard_error = 3.45 / math.sqrt(100 * shares @ (1 - shares))  # by Fisher's information
    assert curve.targets == 500
    assert curve.n50.value == pytest.approx(50, abs=0.05)
    assert np.ptp(curve.n50.interval) == pytest.approx(2 * 1.96 * standard_error, rel=0.05)


def test_the_interval_from_separate_targets_covers_n50_over_every_outcome():
    outcomes, lengths = np.array(list(itertools.product(range(3), repeat=5))), np.arange(40, 61, 5)
    low, high = np.transpose([curve_of_separate_targets(hits, 2).n50.interval for hits in outcomes])
    for n50, scale in itertools.product(range(41, 60), (1.5, 3, 6)):
        chances = stats.binom.pmf(outcomes, 2, stats.logistic(n50, scale).sf(lengths)).prod(1)
        assert chances @ ((low <= n50) & (n50 <= high)) >= 0.95


@pytest.mark.parametrize(("lengths", "each"), [(200, 1), (100, 2), (50, 4), (20, 10), (5, 40)])
def test_few_targets_at_many_lengths_say_as_much_as_many_at_few(lengths, each):
    n = np.repeat(np.linspace(200, 600, lengths).round(), each)
    generator, reaches = np.random.default_rng(0), stats.logistic(400, 40)
    rows = pd.DataFrame({"n": n, "target": range(len(n))})
    found = [
        curves.FixedLengths.of(rows.assign(success=reaches.rvs(len(n), generator) >= n))
        for _ in range(20)
    ]
    standard_error = 40 / math.sqrt(reaches.sf(n) @ reaches.cdf(n))  # by Fisher's information
    spans = [np.ptp(curve.n50.interval) for curve in found]
    assert np.median(spans) == pytest.approx(2 * 1.96 * standard_error, rel=0.15)
    assert sum(curve.evidence.misfit_freedom > 0 for curve in found) <= 3


def test_targets_that_keep_their_standing_across_m_narrow_the_curvature():
    standing = np.random.default_rng(0).logistic(100, 10, size=20)

    def interval(shuffle):
        rows = [
            {"m": m, "target": target, "reach": int(m * each), "censored": False}
            for m in range(1, 6)
            for target, each in enumerate(np.roll(standing, m * shuffle))
        ]
        table = pd.DataFrame(rows).assign(model="a", source="b", search="c")
        return np.ptp(families.of_table(table)["a", "b", "c"].curvature.interval)

    assert interval(shuffle=False) < interval(shuffle=True) / 3


def test_the_interval_of_a_clean_step_spans_its_gap():
    low, high = family_of([15] * 5, {1: [10, 20]}).curves[1].n50.interval
    assert 10 <= low < 11 and 19 < high <= 20


def test_steps_on_shared_lengths_leave_the_slope_open_by_their_gaps():
    family = family_of([60] * 5, dict.fromkeys((1, 2, 3), (50, 100, 150, 200)))
    low, high = family.slope.interval  # the outer n50 lie in 50..100 and 150..200
    assert 25 <= low < 35 and 65 < high <= 75


def test_a_step_between_distant_lengths_does_not_show_a_sharp_fall():
    coarse, fine = (family_of([40] * 5, {1: n}).width.interval for n in ([16, 32, 128], [36, 44]))
    assert coarse[0] == fine[0] == 0 and fine[1] < 1 < coarse[1]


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
    assert low < 19 and high > 21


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


def test_the_likelihoods_limits_are_those_of_scipys_censored_fit():
    reaches = np.random.default_rng(1).logistic(100, 10, size=200).astype(int)
    censored, reaches = reaches >= 110, np.minimum(reaches, 110)
    ends = np.stack([reaches, reaches + 1], axis=1)[~censored]
    data = stats.CensoredData(interval=ends, right=reaches[censored])

    def log_likelihood(centre, scale):
        cdf = stats.logistic(centre, scale).cdf
        return np.log(np.diff(cdf(ends))).sum() + np.log(1 - cdf(reaches[censored])).sum()

    best = stats.logistic.fit(data)
    evidence = Evidence(reaches, np.where(censored, np.inf, reaches + 1), np.ones(200), 200)
    low, middle, high = evidence.n50_at(np.array([0.025, 0.5, 0.975]))
    assert middle == pytest.approx(best[0], abs=0.2)
    assert evidence.width_at(np.array([0.5]))[0] == pytest.approx(
        4.394 * best[1] / best[0], rel=0.02
    )
    for end in (low, high):
        deviance = 2 * (log_likelihood(*best) - log_likelihood(*stats.logistic.fit(data, floc=end)))
        assert deviance == pytest.approx(3.84, abs=0.15)


def test_a_censored_reach_counts_only_for_as_long_as_it_was_followed():
    reaches, censored = np.array([2, 3, 5, 8]), np.array([False, True, False, False])
    shares = quantiles.share_reached(reaches, censored, np.array([2, 3, 5, 6, 9]))
    assert shares == pytest.approx([1, 3 / 4, 3 / 4, 3 / 8, 0])
    table = pd.DataFrame({"m": 1, "target": range(8), "reach": [9, 9] + [30] * 6})
    (curve,) = seqreach.fit(table.assign(censored=table["reach"] == 30))["curves"]
    assert (curve["status"], curve["n50"], curve["longest"], curve["censored"]) == (
        "above",
        None,
        30,
        6,
    )


def test_a_limit_pulls_the_line_only_where_the_line_falls_short_of_it():
    m, n50 = np.arange(1, 5), np.array([100, 200, 300, math.inf])
    assert fits.fit_line(m, n50, np.array([0, 0, 0, 350])).slope == pytest.approx(100)
    expected = np.polyfit(m, [100, 200, 300, 3000], 1)[0]
    assert fits.fit_line(m, n50, np.array([0, 0, 0, 3000])).slope == pytest.approx(expected)


@given(slope=st.floats(1, 500), intercept=st.floats(-50, 50), bend=st.floats(-0.05, 1))
def test_curvature_is_the_relative_rise_of_the_slope(slope, intercept, bend):
    m = np.arange(1, 6)
    n50 = intercept + slope * (m + bend * m**2)
    lower, upper = (n50[2] - n50[0]) / 2, (n50[4] - n50[2]) / 2
    assert fits.curvatures(m, n50) == pytest.approx(2 * (upper - lower) / (upper + lower), abs=1e-6)


def test_fit_reads_the_recorded_outcomes_and_gives_intervals(command):
    table = tiny.recorded("cpu") / "data/cramming.csv"
    paper, tuned = json.loads(command("fit", table, "--json")[1])["curves"]
    assert paper["n50_least_squares"] == pytest.approx(86.8, abs=0.1)
    assert paper["n50_low"] is None  # five targets leave it open below 64 tokens
    assert paper["width_low"] < paper["width"] < paper["width_high"]
    assert tuned["n50"] is tuned["n50_high"] is None and 178 < tuned["n50_low"] < 240


def test_a_budget_of_bits_predicts_the_reaches_that_it_made():
    costs = list(np.random.default_rng(0).exponential([[2], [5], [9], [14]], (4, 900)))
    reaches = np.array([prediction.reach_within(each, 500) for each in costs])
    assert np.ptp(reaches) > 150
    assert prediction.Error.of(prediction.leave_one_out(costs, reaches), reaches).worst < 0.05
    reaches[0] //= 2  # a target's own reach is no part of its prediction
    assert prediction.Error.of(prediction.leave_one_out(costs, reaches), reaches).worst > 0.9


def test_uneven_shares_widen_the_interval_however_many_trials_there_are():
    """Each length is off the sigmoid by an amount of its own, as a real model's copying is."""
    generator, n = np.random.default_rng(0), np.array([10, 25, 50, 75, 100, 125, 150, 200, 250])
    trials, covered = np.full(len(n), 2000), []
    for _ in range(60):
        odds = fits.NINETY_TO_TEN * (1 - n / 140) + generator.normal(0, 0.5, len(n))
        hits = generator.binomial(trials, stats.logistic.cdf(odds))
        evidence = Evidence.of_fresh_trials(n, hits, trials)
        curve = curves.FixedLengths(n, hits / trials, 2000, evidence=evidence)
        pairs = [(curve.n50.interval, 140), (curve.width.interval, 1)]
        covered.append([low <= truth <= high for (low, high), truth in pairs])
    assert np.mean(covered, axis=0).min() >= 0.85


def curve_of(reaches, **columns):
    table = pd.DataFrame({"m": 1, "target": range(len(reaches)), "reach": reaches} | columns)
    return seqreach.fit(table)["curves"][0]


def test_the_interval_of_a_median_is_that_of_the_sign_test():
    reaches = np.sort(np.random.default_rng(0).lognormal(6, 0.6, 101).astype(int))
    curve, outside = curve_of(reaches), int(stats.binom.ppf(0.025, 101, 0.5))
    assert reaches[49] <= curve["n50"] <= reaches[51] + 1
    assert reaches[outside - 2] <= curve["n50_low"] <= reaches[outside + 1] + 1
    assert reaches[-outside - 2] <= curve["n50_high"] <= reaches[-outside + 1] + 1


@given(st.lists(st.tuples(st.integers(0, 60), st.booleans()), min_size=2, max_size=9))
def test_every_value_lies_in_its_own_interval(targets):
    reaches, censored = zip(*targets, strict=True)
    fixed = family_of(reaches, {1: [10, 20, 40]}).curves[1].columns()
    for curve in (curve_of(reaches, censored=censored), fixed):
        for name in ("n50", "width"):
            if curve[name] is not None and math.isfinite(curve[name]):
                low, high = curve[f"{name}_low"] or -1, curve[f"{name}_high"] or math.inf
                assert low <= curve[name] + 1e-7 and curve[name] <= high + 1e-7


def test_a_reach_of_nothing_is_below_one():
    curve = curve_of([0] * 8)
    assert (curve["status"], curve["n50"], curve["shortest"]) == ("below", None, 1)


def test_many_targets_of_few_books_count_as_those_books():
    books = np.random.default_rng(0).normal(100, 15, 6).astype(int)
    reaches, documents = np.repeat(books, 10), np.repeat(list("abcdef"), 10)
    apart, grouped, once = curve_of(reaches), curve_of(reaches, document=documents), curve_of(books)
    widths = [each["n50_high"] - each["n50_low"] for each in (apart, grouped, once)]
    assert widths[0] < 0.7 * widths[1] and widths[1] == pytest.approx(widths[2], rel=0.4)
