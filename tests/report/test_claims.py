import invented
import numpy as np
import pandas as pd
import pytest
import simulation
import tiny
from invented import Above

import seqreach
from seqreach.analysis.curve_tables import slopes
from seqreach.analysis.gap_tables import table1
from seqreach.analysis.results import Results
from seqreach.report import facts
from seqreach.report.claims import CLAIMS
from seqreach.report.verdicts import NOT_JUDGED, NOT_SUPPORTED, SUPPORTED, TOO_LITTLE, claims
from seqreach.runs import description

SHARP, LINEAR, FURTHER, WITHIN, TIGHTER, ABRUPT = (claim.statement for claim in CLAIMS)
BALL = 500 * np.log(1 + 64 * 1024) / np.log(50_000)
BOTH_KINDS = pytest.mark.parametrize("search", ["paper", "grow"])


def results_of(folder):
    return Results(folder / "data", description.read(folder))


def tables(folder, **changes):
    return seqreach.load(invented.run(folder / "run", **changes)).tables


def rewrite(folder, name, change):
    change(seqreach.load(folder).data[name]).to_csv(folder / f"data/{name}.csv", index=False)


def cases(rows, claim, test):
    return rows[(rows["claim"] == claim) & (rows["test"] == test) & (rows["verdict"] != "")]


def test_results_like_the_papers_support_its_claims_by_both_tests_and_searches(tmp_path):
    rows = tables(tmp_path, searches=["paper", "grow"])["claims"]
    assert ",".join(rows).startswith("claim,test,search,model,value,low,high,published,verdict")
    assert cases(rows, TIGHTER, "stricter").empty and set(rows["verdict"]) == {SUPPORTED, ""}
    assert rows.groupby("claim")["test"].nunique().tolist() == [2] * 6
    assert cases(rows, FURTHER, "paper")["value"].tolist() == pytest.approx([2, 2], rel=0.03)
    for test, search in [("paper", "paper"), ("stricter", "grow")]:
        (row,) = cases(rows, WITHIN, test).itertuples()
        assert (row.search, row.value) == (search, pytest.approx(BALL / 100, rel=0.03))


@BOTH_KINDS
@pytest.mark.parametrize(
    ("claim", "change", "by_the_paper", "stricter"),
    [
        (SHARP, {"scatter": 1.5, "targets": 60}, SUPPORTED, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 300, 310)}, NOT_SUPPORTED, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m**2 for m in range(1, 6)]}, NOT_SUPPORTED, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m**0.6 for m in range(1, 6)]}, SUPPORTED, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m - 40 for m in range(1, 6)]}, SUPPORTED, SUPPORTED),
        (LINEAR, {"natural": (100, 200, 300, Above(3000))}, NOT_SUPPORTED, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 200, 300, Above(350))}, SUPPORTED, TOO_LITTLE),
        (FURTHER, {"random": (200, 400, 600)}, NOT_SUPPORTED, NOT_SUPPORTED),
        (FURTHER, {"random": (150, 140, 130)}, SUPPORTED, SUPPORTED),
        (FURTHER, {"random": (98, 196, 294)}, SUPPORTED, TOO_LITTLE),
    ],
)
def test_each_test_has_its_own_verdict(tmp_path, search, claim, change, by_the_paper, stricter):
    rows = tables(tmp_path, searches=[search], stages=["cramming"], **change)["claims"]
    found = [cases(rows, claim, test)["verdict"].iloc[0] for test in ("paper", "stricter")]
    assert found == [by_the_paper, stricter]


@pytest.mark.parametrize(
    ("dim", "by_the_paper", "stricter"),
    [(1500, NOT_SUPPORTED, NOT_SUPPORTED), (960, TOO_LITTLE, TOO_LITTLE)],
)
def test_the_factor_of_10_can_fail(tmp_path, dim, by_the_paper, stricter):
    rows = tables(tmp_path, searches=["paper", "grow"], dim=dim)["claims"]
    assert rows[rows["claim"] == WITHIN]["verdict"].tolist() == [by_the_paper, stricter]


@BOTH_KINDS
@pytest.mark.parametrize(("targets", "verdict"), [(9, TOO_LITTLE), (10, SUPPORTED)])
def test_a_sigmoids_fit_to_few_targets_decides_nothing(tmp_path, search, targets, verdict):
    rows = tables(tmp_path, searches=[search], stages=["cramming"], targets=targets)["claims"]
    assert set(cases(rows, SHARP, "paper")["verdict"]) == {verdict}


def test_witnesses_outside_the_ball_are_named_beside_its_verdict(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["grow"])
    assert cases(seqreach.load(folder).tables["claims"], WITHIN, "stricter")["reason"].item() == ""
    rewrite(folder, "reaches", lambda rows: rows.assign(norm=rows["norm"].mask(rows["m"] == 1, 99)))
    (row,) = cases(seqreach.load(folder).tables["claims"], WITHIN, "stricter").itertuples()
    assert row.reason == "40 of 120 witnesses lie outside the ball"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ["yes", "not tried"]),
        ({"searches": ["grow"], "random": (50, 100, 105)}, ["not tried", "in part"]),
        ({"natural": (100, 300, 310), "random": (50, 100, 105)}, ["no", "not tried"]),
        ({"targets": 3}, ["open", "not tried"]),
        (
            {"searches": ["paper", "grow"], "cramming": {"steps": {"paper": 9}}},
            ["not tried", "yes"],
        ),
    ],
)
def test_whether_a_claim_held_is_said_for_each_search(tmp_path, change, expected):
    rows = tables(tmp_path, **change)["held"].query("claim == @LINEAR")
    assert rows["search"].tolist() == ["paper", "grow"] and rows["held"].tolist() == expected


def test_our_search_never_stands_in_for_the_papers(tmp_path):
    rows = tables(tmp_path, searches=["grow"])["claims"]
    assert cases(rows, WITHIN, "paper").empty and "paper" not in set(rows["search"])


@pytest.mark.parametrize(("search", "steps"), [("paper", 400), ("grow", 299)])
def test_a_search_with_fewer_steps_than_its_recipe_decides_nothing(tmp_path, search, steps):
    options = {"searches": ["paper", "grow"], "cramming": {"steps": {search: steps}}}
    table = claims(results_of(invented.run(tmp_path / "run", **options)))
    rows = table.numbers[table.numbers["verdict"] != ""]
    assert ((rows["verdict"] == NOT_JUDGED) == (rows["search"] == search)).all()
    assert ("had 400 steps, where the paper gives it 3000" in table.caption) == (search == "paper")


@pytest.mark.parametrize(("steps", "is_judged"), [(300, False), (600, True)])
def test_many_vectors_have_more_steps_in_their_recipe(tmp_path, steps, is_judged):
    folder = invented.run(tmp_path / "run", searches=["grow"], stages=["cramming"])
    record = description.StageRecord.read(folder / "data", "cramming")
    made = record.measurements[0].changed(settings={"search": "grow", "m": 8, "steps": steps})
    record.changed(measurements=[made]).write(folder / "data", "cramming")
    assert (NOT_JUDGED not in set(seqreach.load(folder).tables["claims"]["verdict"])) == is_judged


@pytest.mark.parametrize(("each", "expected"), [(2, TOO_LITTLE), (20, SUPPORTED)])
def test_a_line_through_an_n50_that_its_trials_do_not_limit_decides_nothing(here, each, expected):
    def with_few_trials(rows):
        trials = pd.DataFrame({"n": np.repeat([240, 260, 280, 300], each)})
        trials = trials.assign(target=trials.index, success=trials.index < 3.5 * each)
        last = (rows["source"] == "prose") & (rows["m"] == 3)
        shared = rows[last].drop(columns=list(trials)).head(1)
        return pd.concat([rows[~last], shared.merge(trials, how="cross")])

    rewrite(invented.run(here / "run"), "cramming", with_few_trials)
    rows = cases(seqreach.load(here / "run").tables["claims"], LINEAR, "paper")
    (row,) = rows.query("on == 'prose'").itertuples()
    assert row.value > 0.99 and row.verdict == expected


def test_a_bend_on_random_targets_counts_against_linearity(tmp_path):
    rows = cases(
        tables(tmp_path, searches=["grow"], random=(50, 100, 105))["claims"], LINEAR, "stricter"
    )
    assert dict(zip(rows["on"], rows["verdict"], strict=True)) == {
        "prose": SUPPORTED,
        "random tokens": NOT_SUPPORTED,
    }


@BOTH_KINDS
def test_the_exponent_of_a_power_law_is_found(tmp_path, search):
    natural = [400 * m**0.7 for m in range(1, 5)]
    row = tables(tmp_path, searches=[search], natural=natural)["slopes"].iloc[0]
    assert row["exponent"] == pytest.approx(0.7, abs=0.01) and row["exponent_high"] < 0.8


def test_the_curvature_of_each_targets_own_reaches_ignores_how_targets_differ(tmp_path):
    """For m = 1 to 3 it is the change of the slope over the mean slope."""
    found = tables(tmp_path, searches=["grow"], natural=(1000, 2000, 2800), scatter=0.8, targets=8)
    ends = found["slopes"].loc[0, ["curvature_low", "curvature_high"]].tolist()
    assert ends == pytest.approx([-200 / 900] * 2, abs=0.01)


@pytest.mark.parametrize(
    ("change", "verdict", "outcome"),
    [
        ({"copied": (100, 90, 80, 70, 60, 40, 10)}, NOT_SUPPORTED, "fails"),
        ({"copied": [100] * 7}, NOT_SUPPORTED, "never fails within its context window"),
        ({"copied": [100] * 7, "longest": 5000}, TOO_LITTLE, "never fails at the lengths tested"),
        ({"learned": 0.5}, TOO_LITTLE, "never learned to copy"),
    ],
)
def test_copying_outcomes_are_named_and_judged(tmp_path, change, verdict, outcome):
    found = tables(tmp_path, stages=["copying"], **change)
    assert cases(found["claims"], ABRUPT, "stricter")["verdict"].item() == verdict
    assert found["copying"]["outcome"].item() == outcome


def test_too_few_targets_are_too_little_data(tmp_path):
    rows = tables(tmp_path, targets=3, stages=["cramming"])["claims"]
    assert set(rows["verdict"]) == {TOO_LITTLE, ""} and set(rows["claim"]) == {
        SHARP,
        LINEAR,
        FURTHER,
    }


def test_with_a_single_m_a_ratio_carries_the_error_of_both_its_curves(tmp_path):
    found = tables(tmp_path, natural=(100,), random=(100,), searches=["grow"])
    ratio, n50 = cases(found["claims"], FURTHER, "stricter").iloc[0], found["n50"].iloc[0]
    both = np.sqrt(2) * np.log(n50["n50_high"] / n50["n50_low"])
    assert np.log(ratio["high"] / ratio["low"]) == pytest.approx(both, rel=0.15)


def test_the_same_n50_for_every_m_has_a_slope_of_0_and_no_ratio(tmp_path):
    found = tables(tmp_path, natural=[87.3] * 3)
    assert found["slopes"]["slope"][0] == 0 and np.isnan(found["table1"]["ratio"][0])
    assert cases(found["claims"], WITHIN, "paper")["verdict"].item() == NOT_SUPPORTED


def test_a_published_ratio_is_over_the_same_m_as_ours():
    rows = seqreach.load(tiny.recorded("main")).tables["claims"].query("search == 'paper'")
    assert cases(rows, FURTHER, "paper")["published"].item() == pytest.approx(88.9 / 53.9)
    assert cases(rows, WITHIN, "paper")["published"].item() == pytest.approx(9.24 * 90.4 / 88.9)


def test_where_the_witnesses_lie_is_shown_with_no_verdict():
    rows = seqreach.load(tiny.recorded("main")).tables["claims"].query("on == 'box'")
    held = rows.query("search == 'grow'").set_index("model")["value"]
    assert set(rows["verdict"]) == {""}
    assert held.pop("pythia-14m") == 1 and held.tolist() == [0] * 4


def test_the_papers_numbers_follow_from_the_data():
    run = tiny.recorded("main")
    found = facts.numbers(results_of(run))
    n50 = pd.read_csv(run / "tables/n50.csv").query("model == 'pythia-160m' and m == 1")
    n50 = n50.query("source == 'pg19-excerpts'").set_index("search")["n50"]
    assert found["stronger"]["span"] == f"{n50['grow'] / n50['paper']:.2f}"

    means = pd.read_csv(run / "data/knobs.csv").groupby(["bits", "free"])["reach"].mean()
    fewer = [means[16, whole // 2] / means[16, whole] for whole in (768, 256)]
    coarser = [means[8, whole] / means[16, whole] for whole in (768, 256)]
    assert found["knobs"]["span"] == "{:.0%} to {:.0%}".format(*fewer)
    assert found["knobs"]["bits"].startswith("{:.0%} to {:.0%} with 8, ".format(*coarser))
    assert found["knobs"]["bits"].endswith("with 1")

    rows = pd.merge(*(pd.read_csv(run / f"data/{n}.csv") for n in ("reaches", "predictions")))
    errors = (rows["predicted"] / rows["reach"] - 1).abs().groupby(rows["model"]).median()
    assert found["predicted"]["span"] == f"{errors.min():.0%} to {errors.max():.0%}"
    assert not found.keys() & {"blocked", "decoding", "census"}


def test_a_single_m_is_judged_on_n50_and_says_so(tmp_path):
    row = tables(tmp_path, natural=(100,), random=(50,))["table1"].iloc[0]
    assert row["ratio"] == pytest.approx(BALL / 100, rel=0.03) and row["basis"] == "n50 / m"


def test_table_1_shows_a_row_for_each_curve_with_the_published_row_below(tmp_path):
    folder = invented.run(tmp_path / "run", models=["real"], searches=["paper", "grow"])
    table = table1(results_of(folder))
    header, *rows = table.grid()
    shown = pd.DataFrame(rows, columns=header)
    assert shown["search"].tolist().count("published") == 1 and len(shown) == 5
    assert shown.query("search == 'published'")["Ball"].tolist() == ["9.24"]
    ours = shown.query("search != 'published'")
    assert ours["Ball"].str.contains("[", regex=False).all()
    cones = table.numbers.query("bound == 'cone'")["ratio"]
    assert ours["Cone"].astype(float).tolist() == pytest.approx(cones.tolist(), rel=0.006)


@BOTH_KINDS
@pytest.mark.parametrize(("random", "m"), [((50, 80, 110), 1), ((30, 90, 150), 3)])
def test_the_gap_is_the_bit_count_over_the_most_bits_that_a_vector_reached(
    tmp_path, search, random, m
):
    (row,) = tables(tmp_path, epsilon=1e-6, searches=[search], random=random)["gap"].itertuples()
    assert (row.bound, row.bound_bits, row.m) == ("bit_count", pytest.approx(16 * 500), m)
    assert row.gap_low < row.gap == pytest.approx(8000 / (50 * np.log2(50_000)), rel=0.02)


@pytest.mark.parametrize(("norm", "bound"), [(20, "ball"), (40, "bit_count")])
def test_the_gap_takes_only_a_bound_whose_set_holds_the_witnesses(tmp_path, norm, bound):
    folder = invented.run(tmp_path / "run", searches=["grow"], epsilon=0.1)
    rewrite(folder, "reaches", lambda rows: rows.assign(norm=np.where(rows.index == 0, norm, 20)))
    assert seqreach.load(folder).tables["gap"]["bound"].tolist() == [bound]


@pytest.mark.parametrize("given", [0, 1])
def test_a_reach_of_nothing_or_of_the_cue_alone_carries_no_bits(tmp_path, given):
    cramming = {"first_token": ["predicted", "given"][given]}
    folder = invented.run(tmp_path / "run", searches=["grow"], cramming=cramming)
    rewrite(folder, "reaches", lambda rows: rows.assign(reach=given))
    found = seqreach.load(folder).tables
    assert set(zip(found["n50"]["status"], found["n50"]["shortest"], strict=True)) == {
        ("below", 1 + given)
    }
    assert found["gap"]["reached_bits"].tolist() == [0] and np.isnan(found["gap"]["gap"][0])


def test_a_given_token_counts_in_the_length_and_not_in_the_bits(tmp_path):
    found = tables(tmp_path, searches=["grow"], random=[5], cramming={"first_token": "given"})
    n50 = found["n50"].query("source == 'random'")["n50"].item()
    assert n50 == pytest.approx(5, abs=0.3)
    assert found["gap"]["reached_bits"][0] == pytest.approx((n50 - 1) * np.log2(50_000))


def test_two_searches_are_drawn_on_one_axis(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["paper", "grow"])
    rewrite(folder, "reaches", lambda rows: rows.assign(reach=2 * rows["reach"]))
    prose, _ = seqreach.load(folder).figures["figure8"].axes
    firsts = [line.get_ydata()[0] for line in prose.lines if line.get_linestyle() == "None"]
    assert firsts == pytest.approx([100, 200], rel=0.03)


def test_published_numbers_follow_the_model_and_not_its_nickname(tmp_path):
    n50 = tables(tmp_path, models=["pythia-160m", "real"])["n50"].query(
        "m == 1 and source == 'prose'"
    )
    assert n50.set_index("model")["published"].dropna().to_dict() == {"real": 88.9}


def test_a_curve_alone_has_no_row_among_the_slopes_that_are_shown(tmp_path):
    folder = invented.run(tmp_path / "run", natural=[100], random=(50, 100))
    table = slopes(results_of(folder))
    assert len(table.numbers) == 2 and [row[1] for row in table.grid()[1:]] == ["random tokens"]


def test_a_curve_that_never_falls_has_no_value_by_the_papers_fit(tmp_path):
    rows = tables(tmp_path, models=["real"], natural=[Above(100)], random=[50])["beside_published"]
    assert rows["ours"][0].startswith("above ") and "fit" not in rows["ours"][0]


@pytest.mark.slow
@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_in_a_small_simulation_intervals_cover_and_only_true_claims_are_supported(design):
    few, many = (simulation.rates(design, "logistic", targets, runs=30) for targets in (5, 20))
    for rates in (few, many):
        assert min(rates["covered"].values()) >= 0.85 and max(rates["false"].values()) <= 0.1
    assert min(many["true"].values()) >= 0.7


@pytest.mark.slow
@pytest.mark.parametrize("shape", simulation.SHAPES[1:])
def test_intervals_also_cover_skewed_stalled_and_related_reaches(shape):
    rates = simulation.rates("reaches", shape, 20, runs=40)
    del rates["covered"]["copying width"]  # no shape bears on it
    assert min(rates["covered"].values()) >= 0.85 and max(rates["false"].values()) <= 0.1
