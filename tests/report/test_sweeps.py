"""Sweeps of a setting, searches with fewer steps, and trials of the audit, in the reports."""

import runpy

import invented
import pandas as pd
import pytest
import tiny
import torch

import seqreach
from seqreach.analysis import audits, tuning
from seqreach.analysis.gap_tables import table1
from seqreach.analysis.results import Results
from seqreach.report import facts
from seqreach.report.verdicts import claims
from seqreach.runs import description, merging
from seqreach.runs.description import Provenance
from seqreach.search import sweeps
from seqreach.search.catalogue import Variant

SHARES = {4: 0.5, 0.04: 0.25, 0.4: 0.8}  # of grow's reach, by step size
SWEEP = [{"name": f"size-{size}", "base": "grow", "step_size": size} for size in SHARES]


def with_variants(folder, variants, shares, models=("mine",)):
    """Each variant reaches its share of what `grow` would, on the models that it has one for."""
    invented.run(
        folder, searches=["grow"], models=models, cramming={"searches": ["grow", *variants]}
    )
    reaches = pd.read_csv(folder / "data/reaches.csv")
    rows = [
        own.assign(search=search, reach=(own["reach"] * share).round().astype(int))
        for (model, search), share in shares.items()
        for own in [reaches[reaches["model"] == model]]
    ]
    pd.concat(rows).to_csv(folder / "data/reaches.csv", index=False)
    return Results(folder / "data", description.read(folder))


@pytest.fixture
def swept(here):
    shares = {("mine", f"size-{size}"): share for size, share in SHARES.items()}
    return with_variants(here / "a", SWEEP, {("mine", "grow"): 1} | shares)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([{"a": 3}, {"a": 1}, {"a": 2}], {"v1": 1, "v2": 2, "v0": 3}),
        (
            [{"a": "1e-3", "b": 1}, {"a": "0.1", "b": 1}, {"a": 1, "b": 1}],
            {"v0": 1e-3, "v1": 0.1, "v2": 1},
        ),
        ([{"a": 1}, {"a": 2}], None),
        ([{"a": 1}, {"a": 2}, {"a": 2}], None),
        ([{"a": 1}, {"a": 2}, {"a": 3, "b": 1}], None),
        ([{"a": 1}, {"a": 2}, {"a": "auto"}], None),
        ([{"a": [1]}, {"a": [2]}, {"a": [3]}], None),
    ],
)
def test_a_sweep_is_three_variants_that_differ_in_one_number(settings, expected):
    variants = [Variant(name=f"v{at}", base="grow", **own) for at, own in enumerate(settings)]
    found = [list(each.values.items()) for each in sweeps.among([Variant(name="grow"), *variants])]
    assert found == ([list(expected.items())] if expected else [])


def test_a_sweep_is_drawn_against_its_setting_beside_the_other_searches(swept):
    ax = seqreach.load("a").figures["tuning"].axes[0]
    lines = {line.get_label(): line for line in ax.lines}
    assert list(lines["grow search"].get_xdata()) == [0.04, 0.4, 4]
    assert list(lines["grow search"].get_ydata()) == pytest.approx([25, 80, 50], rel=0.03)
    assert lines["grow search, with its own settings"].get_ydata()[0] == pytest.approx(100, abs=1)
    assert (ax.get_xlabel(), ax.get_xscale()) == ("step size", "log")


def test_a_sweeps_best_value_is_paired_with_grow(swept):
    (found,) = tuning.summaries(swept)
    assert [found[name] for name in ("first", "best", "last", "pairs")] == [
        "0.04",
        "0.4",
        "4",
        "20",
    ]
    assert float(found["ratio"].split()[0]) == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(("first", "expected"), [(0, {"pairs": "5"}), (1, {})])
def test_a_sweep_of_fixed_lengths_is_set_beside_grow_on_the_same_targets(here, first, expected):
    rates = [{"name": f"rate-{rate}", "base": "paper", "learning_rate": rate} for rate in (1, 2, 3)]
    names = [each["name"] for each in rates]
    data = here / "a/data"
    invented.run(here / "a", searches=["grow", *names], cramming={"searches": ["grow", *rates]})
    pd.read_csv(data / "cramming.csv").query("target < 5").to_csv(
        data / "cramming.csv", index=False
    )
    reaches = pd.read_csv(data / "reaches.csv").query(f"target >= {first}")
    reaches.assign(reach=10 * (reaches["target"] + 1)).to_csv(data / "reaches.csv", index=False)
    (found,) = tuning.summaries(Results(data, description.read(here / "a")))
    assert {name: found[name] for name in found.keys() & {"pairs", "ratio"}} == expected
    # The middle of five reaches is 30, which fails between 30 and 31.
    assert found.get("grow_n50", "none").split()[0] == ("30.5" if expected else "none")


def test_a_sweep_crowds_no_other_figure_and_keeps_its_rows(swept):
    run = seqreach.load("a")
    assert len(run.figures["headline"].axes[0].patches) == 1
    assert not [ax for ax in run.figures["figure2"].axes if "size-" in ax.get_title()]
    assert run.tables["n50"]["search"].nunique() == run.tables["table1"]["search"].nunique() == 4
    assert "size-" not in table1(swept).markdown() + claims(swept).markdown()
    assert "size-4" in set(claims(swept).numbers["search"])


def test_grow_with_fewer_steps_stands_beside_the_published_numbers_and_says_so(here):
    brief = [{"name": "brief", "base": "grow", "steps": 100}]
    shares = {("pythia-160m", "grow"): 1, ("pythia-1b", "brief"): 5}
    results = with_variants(here / "a", brief, shares, ["pythia-160m", "pythia-1b"])
    legend = [text.get_text() for text in seqreach.load("a").figures["headline"].legends[0].texts]
    assert "our search, with 100 steps" in legend
    assert facts.beside_published(results)["published"] == "88.9 to 210"
    assert facts.related(results).grid()[-1][-1].endswith("in 100 steps")
    assert [row[0] for row in table1(results).grid() if row[2] == "published"] == results.models()
    assert table1(results).numbers["published"].isna().all()


def test_the_headline_draws_each_interval_whole(here):
    run = seqreach.load(invented.run(here / "a", searches=["grow"], targets=4, scatter=0.5))
    ((low, _), (high, _)) = run.figures["headline"].axes[0].collections[0].get_segments()[0]
    row = run.tables["n50"].iloc[0]
    assert (low, high) == pytest.approx((row["n50_low"], row["n50_high"])) and high > row["longest"]


def test_one_models_knobs_are_of_one_version():
    def knob(name, version):
        made = {"model": name, "revision": "0", "seconds": 1, "device": "", "versions": {}}
        settings = {"search": "grow", "search_version": version}
        return Provenance(kind="confined", name=name, settings=settings, **made)

    merging.require_agreement([knob("a", 2), knob("b", 4)])
    with pytest.raises(merging.Conflict, match="for the knobs of a"):
        merging.require_agreement([knob("a", 2), knob("a", 4)])


def test_trials_of_the_audit_come_and_go_with_the_run_that_holds_them(here):
    held, plain = (invented.run(here / name, stages=["cramming"]) for name in ("held", "plain"))
    rows = {"model": "x", "stage": ["taught"] * 3 + ["never"], "secret_bits": 80.0}
    rows |= {"known": [True, True, False, False], "known_by_likelihood": False}
    pd.DataFrame(rows).to_csv(held / "data/audit-trial-x.csv", index=False)
    data = here / "results/both/data"
    tiny.measure({"redraw": [str(plain), str(held)], "run": "both"})
    assert audits.counts(data).grid()[1:] == [
        ["x", "taught", "3", "80", "2", "0"],
        ["x", "never", "1", "80", "0", "0"],
    ]
    audits.take_over([plain], data)
    assert audits.counts(data) is None and audits.counts(held / "data")


def test_the_records_baseline_moves_as_torchs_adam_does():
    kind = runpy.run_path(str(tiny.ROOT / "config/record/adam.py"))["Adam"]
    search, model = (
        kind(learning_rate=0.3, weight_decay=0, final_step_share=1),
        tiny.language_model(),
    )
    noise, *gradients = torch.randn(6, 2, 1, model.dim, generator=torch.Generator().manual_seed(0))
    state = search.start(model, noise)
    theirs = state["prompts"].clone()
    optimizer = torch.optim.Adam([theirs], 0.3, search.betas)
    for step, gradient in enumerate(gradients):
        theirs.grad = gradient
        state = search.update(model, state, gradient, step)
        optimizer.step()
    torch.testing.assert_close(state["prompts"], theirs)
