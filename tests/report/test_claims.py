import invented
import numpy as np
import pandas as pd
import pytest
import simulation
import tiny
from invented import Above

import seqreach
from seqreach.report.claims import CLAIMS
from seqreach.report.findings import findings
from seqreach.report.tables import beside_published, claims, claims_by_model
from seqreach.report.verdicts import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE
from seqreach.stages import switched_on
from seqreach.stages.comparison.figures import overview
from seqreach.stages.comparison.tables import table1
from seqreach.stages.copying.analysis import recovers
from seqreach.stages.cramming.tables import slopes
from seqreach.stages.frame import stored
from seqreach.stages.frame.results import Results

SHARP, LINEAR, FURTHER, ABOVE, WITHIN, ABRUPT = range(6)
BALL = 500 * np.log(1 + 64 * 1024) / np.log(50_000)
BOTH_KINDS = pytest.mark.parametrize("search", ["paper", "grow"])


def results_of(folder):
    described = stored.read(folder)
    return Results(folder / "data", described.changed(stages=switched_on(described.stages)))


def tables(folder, **changes):
    return seqreach.load(invented.run(folder / "run", **changes)).tables


@BOTH_KINDS
def test_results_like_the_papers_support_every_claim(tmp_path, search):
    rows = tables(tmp_path, searches=[search])["claims"]
    assert rows["verdict"].tolist() == [SUPPORTED] * 6
    assert rows["value"][[FURTHER, WITHIN]].tolist() == pytest.approx([2, BALL / 100], rel=0.03)


@BOTH_KINDS
@pytest.mark.parametrize(
    ("claim", "change", "verdict"),
    [
        (SHARP, {"scatter": 1.5, "targets": 60}, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 300, 310)}, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m**2 for m in range(1, 6)]}, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m**0.5 for m in range(1, 6)]}, NOT_SUPPORTED),
        (LINEAR, {"natural": [100 * m - 40 for m in range(1, 6)]}, SUPPORTED),
        (LINEAR, {"natural": (100, 200, 300, Above(3000))}, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 200, 300, Above(350))}, TOO_LITTLE),
        (LINEAR, {"natural": (100, 200)}, TOO_LITTLE),
        (FURTHER, {"random": (200, 400, 600)}, NOT_SUPPORTED),
        (FURTHER, {"random": (100, 200, 300)}, TOO_LITTLE),
        (FURTHER, {"random": (50, 100, Above(120))}, TOO_LITTLE),
        (ABOVE, {"dim": 30}, NOT_SUPPORTED),
        (ABOVE, {"dim": 49}, TOO_LITTLE),
        (ABOVE, {"dim": 130, "random": (50, Above(3000))}, NOT_SUPPORTED),
        (ABOVE, {"dim": 130, "random": (Above(3000), Above(3000))}, NOT_SUPPORTED),
        (ABOVE, {"dim": 50, "random": (210, 220, 231)}, NOT_SUPPORTED),
        (WITHIN, {"dim": 1500}, NOT_SUPPORTED),
        (WITHIN, {"dim": 975}, TOO_LITTLE),
        (WITHIN, {"natural": [Above(240)]}, SUPPORTED),
    ],
)
def test_contrary_or_thin_results_change_the_verdict(tmp_path, search, claim, change, verdict):
    row = tables(tmp_path, searches=[search], **change)["claims"].iloc[claim]
    assert row["verdict"] == verdict and bool(row["remedy"]) == (verdict == TOO_LITTLE)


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
    found = tables(tmp_path, **change)
    assert (found["claims"]["verdict"][ABRUPT], found["copying"]["outcome"][0]) == (
        verdict,
        outcome,
    )


@pytest.mark.parametrize(
    ("copied", "remedy"),
    [
        ([544, 535, 440, 440, 313, 325, 31], "more lengths"),
        ([544, 535, 405, 484, 313, 325, 31], "another seed"),
    ],
)
def test_an_uneven_fall_near_the_threshold_is_not_settled_by_many_strings(tmp_path, copied, remedy):
    folder = invented.run(tmp_path / "run", stages=["copying"])
    table = seqreach.load(folder).data["copying"]
    lengths = [10, 50, 75, 100, 125, 150, 200]
    table.assign(length=lengths, copied=copied, strings=550).to_csv(
        folder / "data/copying.csv", index=False
    )
    row = seqreach.load(folder).tables["claims"].iloc[ABRUPT]
    assert row["verdict"] == TOO_LITTLE and row["remedy"].startswith(remedy)


def test_chance_alone_is_rarely_called_a_recovery():
    strings = np.full(50, 200)
    flat = np.random.default_rng(0).binomial(strings, 0.5, size=(200, 50))
    assert np.mean([recovers(copied, strings) for copied in flat]) <= 0.05


def test_too_few_targets_or_a_missing_stage_is_too_little_data(tmp_path):
    rows = tables(tmp_path, targets=3, stages=["cramming", "support"])["claims"]
    assert set(rows["verdict"]) == {TOO_LITTLE} and rows["reason"][ABRUPT] == "copying was not run"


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
    cones = table.frame.query("bound == 'cone'")["ratio"]
    assert ours["Cone"].astype(float).tolist() == pytest.approx(cones.tolist(), rel=0.006)


def test_with_a_single_m_a_ratio_carries_the_error_of_both_its_curves(tmp_path):
    found = tables(tmp_path, natural=(100,), random=(100,), searches=["grow"])
    ratio, n50 = found["claims"].iloc[FURTHER], found["n50"].iloc[0]
    both = np.sqrt(2) * np.log(n50["n50_high"] / n50["n50_low"])
    assert np.log(ratio["high"] / ratio["low"]) == pytest.approx(both, rel=0.15)


def test_a_claim_that_the_papers_search_cannot_test_goes_to_one_that_can(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["paper", "grow"])
    points = seqreach.load(folder).data["cramming"].query("m == 1")
    points.to_csv(folder / "data/cramming.csv", index=False)
    rows = seqreach.load(folder).tables["claims"]
    assert rows["search"][[SHARP, LINEAR]].tolist() == ["paper", "grow"]


def test_the_same_n50_for_every_m_has_a_slope_of_0_and_no_ratio(tmp_path):
    found = tables(tmp_path, natural=[87.3] * 3)
    assert found["slopes"]["slope"][0] == 0 and np.isnan(found["table1"]["ratio"][0])
    assert np.isnan(found["claims"]["value"][WITHIN])


def test_the_least_favourable_model_decides_and_each_search_has_its_own_verdict(tmp_path):
    folder = invented.run(tmp_path / "run", models=["a", "b"], searches=["grow", "paper"], dim=1200)
    reaches = folder / "data/reaches.csv"
    table = seqreach.load(folder).data["reaches"]
    table.assign(reach=table["reach"] * np.where(table["model"] == "a", 3, 2)).to_csv(
        reaches, index=False
    )
    found = seqreach.load(folder).tables
    assert found["claims"].loc[WITHIN, ["search", "verdict"]].tolist() == ["paper", NOT_SUPPORTED]
    assert found["claims"].loc[ABOVE, ["search", "model"]].tolist() == ["grow", "a"]
    within = found["claims_by_search"].query("claim.str.contains('factor')").set_index("search")
    assert within.loc["grow", ["model", "verdict"]].tolist() == ["b", SUPPORTED]


def summary(folder):
    return findings(results_of(folder))


def rewrite(folder, name, change):
    change(seqreach.load(folder).data[name]).to_csv(folder / f"data/{name}.csv", index=False)


def test_a_search_that_cannot_tell_never_overrides_one_that_can(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["paper", "grow"])
    rewrite(
        folder,
        "cramming",
        lambda rows: rows.query("m == 1 and target < 4 and n in (50, 100)").assign(
            success=lambda few: few["target"] < 2
        ),
    )
    rows = seqreach.load(folder).tables["claims"]
    assert set(rows["paper_search"][:ABRUPT]) == {TOO_LITTLE}
    assert set(rows["our_search"][:ABRUPT]) == set(rows["verdict"]) == {SUPPORTED}
    assert "supports six, contradicts none and leaves none open" in summary(folder)["abstract"][1]


def test_the_abstract_says_which_claims_hold_and_which_fail(tmp_path):
    folder = invented.run(tmp_path / "run", natural=(100, 400, 900), stages=["cramming"])
    abstract = summary(folder)["abstract"]
    (sharp,) = (each for each in abstract if "falls sharply" in each)
    (linear,) = (each for each in abstract if "as the one before" in each)
    assert sharp.startswith("The share") and linear.startswith("It does not hold here")
    assert "natural text" in sharp and "natural text" in linear  # they are judged on it alone
    assert "vector" not in linear  # a typed prompt has none
    assert "copy" not in " ".join(abstract)


@pytest.mark.parametrize("stage", ["cramming", "support", "copying"])
def test_a_run_of_one_stage_speaks_only_of_what_it_did(tmp_path, stage):
    said = summary(invented.run(tmp_path / "run", stages=[stage]))
    methods = {"cramming": "searching", "support": "counting", "copying": "fine-tuning"}
    assert [name for name, word in methods.items() if word in said["abstract"][0]] == [stage]
    assert "counting bound" not in " ".join(said["conclusion"])
    assert ("150 [" in said["abstract"][-1]) == (stage == "copying")
    for other in methods:
        assert sum(f"the {other} stage" in each for each in said["unsettled"]) <= (other != stage)
    judged = " ".join([*said["reproduces"], *said["unsettled"]])
    assert all(judged.count(f"“{claim.statement}”") == 1 for claim in CLAIMS)


def test_a_reach_beyond_the_lengths_tested_counts_in_the_abstract_and_the_overview(tmp_path):
    folder = invented.run(tmp_path / "run", natural=(Above(240), 200, 300))
    assert "emit at least 240 tokens" in " ".join(summary(folder)["abstract"])
    marks = {line.get_label(): line for line in overview(results_of(folder)).axes[0].lines}
    assert marks["mine, reached: prose"].get_xdata() == [240]


def test_a_model_is_not_shown_for_a_claim_whose_stage_it_did_not_run(tmp_path):
    folder = invented.run(tmp_path / "run", models=["a", "b"], stages=["cramming"])
    table = claims_by_model(results_of(folder))
    assert len(table.frame) == 2 * 6 and len(table.grid()[1:]) == 2 * 3
    assert "was not run" not in table.markdown()


def test_a_claim_that_one_model_leaves_open_names_the_models_that_support_it(tmp_path):
    folder = invented.run(tmp_path / "run", models=["a", "b"])
    rewrite(folder, "cramming", lambda rows: rows.query("model == 'a' or m == 1"))
    (sentence,) = (each for each in summary(folder)["unsettled"] if "linear" in each)
    assert "fewer than 3 values of m (b)" in sentence and sentence.endswith("supported on a.")


def test_the_one_variant_that_passes_a_claim_is_not_singled_out(tmp_path):
    variants = [{"name": f"v{i}", "base": "grow", "momentum": i / 10} for i in range(4)]
    folder = invented.run(
        tmp_path / "run", searches=["grow"], dim=1500, cramming={"searches": variants}
    )
    rewrite(
        folder,
        "reaches",
        lambda rows: pd.concat(
            rows.assign(search=f"v{i}", reach=rows["reach"] * (3 if i == 2 else 1))
            for i in range(4)
        ),
    )
    found = seqreach.load(folder).tables
    assert (
        SUPPORTED in found["claims_by_search"].query("claim.str.contains('10')")["verdict"].values
    )
    assert found["claims"].loc[WITHIN, ["search", "verdict"]].tolist() == ["v0", NOT_SUPPORTED]
    said = summary(folder)
    assert "v2" not in " ".join([*said["abstract"], *said["differs"], *said["reproduces"]])


def test_a_bend_on_random_targets_is_named_although_the_claim_is_of_natural_text(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["grow"], random=(50, 100, 105))
    row = seqreach.load(folder).tables["claims"].iloc[LINEAR]
    assert row["verdict"] == SUPPORTED and "natural text" in row["rule"]
    assert "not linear in m for random tokens" in summary(folder)["differs"][0]


def test_stalls_are_named_where_they_leave_a_claim_open(tmp_path):
    folder = invented.run(tmp_path / "run", searches=["grow"], targets=8)
    rewrite(
        folder,
        "reaches",
        lambda rows: rows.assign(reach=rows["reach"].where(rows["target"] > 1, 1)),
    )
    row = seqreach.load(folder).tables["claims"].iloc[SHARP]
    assert row["verdict"] == TOO_LITTLE and "stalls (6 of 24 reaches" in row["remedy"]
    assert "12 on mine" in summary(folder)["unsettled"][-1]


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


@pytest.mark.parametrize("steps", [400, 3000])
def test_a_shortened_search_is_not_passed_off_as_the_papers(tmp_path, steps):
    folder = invented.run(tmp_path / "run", models=["real"], cramming={"steps": {"paper": steps}})
    said = summary(folder)
    results = Results(folder / "data", stored.read(folder))
    captions = [table(results).caption for table in (claims, beside_published)]
    caveat = "had 400 steps, where the paper gives it 3000"
    for text in [" ".join(said["abstract"]), *captions]:
        assert (caveat in text) == (steps == 400)
    judged = " ".join([*said["reproduces"], *said["differs"], *said["unsettled"]])
    assert ("For prose on real at m = 1 it is 88.9" in judged) == (steps == 3000)
    assert ("tokens of prose (published: 88.9)" in " ".join(said["abstract"])) == (steps == 3000)


def test_an_open_claim_names_the_other_models_on_which_it_is_open():
    sentences = summary(tiny.ROOT / "results/recorded/main")["unsettled"]
    (linear,) = (each for each in sentences if "linear in m" in each)
    assert "supported on pythia-14m" in linear
    assert "also open on pythia-70m, smollm2-135m and gpt2" in linear


@pytest.mark.parametrize(("search", "says_so"), [("paper", False), ("grow", True)])
def test_the_abstract_says_when_our_search_decides(tmp_path, search, says_so):
    abstract = " ".join(summary(invented.run(tmp_path / "run", searches=[search]))["abstract"])
    assert ("and not the paper's, decides five of the claims" in abstract) == says_so


def test_two_searches_are_compared_without_a_token_that_one_was_given():
    run = tiny.ROOT / "results/recorded/main"
    rows = pd.read_csv(run / "tables/n50.csv").query("model == 'pythia-160m' and m == 1")
    n50 = rows.query("source == 'pg19-excerpts'").set_index("search")["n50"]
    assert f"reaches {n50['grow'] / (n50['paper'] - 1):.2f} times" in " ".join(summary(run)["new"])


def test_a_curve_alone_has_no_row_among_the_slopes_that_are_shown(tmp_path):
    folder = invented.run(tmp_path / "run", natural=[100], random=(50, 100))
    table = slopes(results_of(folder))
    assert len(table.frame) == 2 and [row[1] for row in table.grid()[1:]] == ["random tokens"]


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
