"""Invented results, built so that the right verdict is known."""

import numpy as np
import pandas as pd
import pytest

from seqreach import formats
from seqreach.analysis import curves, fits, layout, tables, verdicts
from seqreach.analysis.claims import NOT_SUPPORTED, SUPPORTED, TOO_LITTLE
from seqreach.analysis.results import Results
from seqreach.pipeline import config

SHARP, LINEAR, FURTHER, ABOVE, WITHIN, ABRUPT = range(6)
COPY_LENGTHS = [10, 50, 100, 150, 200, 400, 1000]


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(fits, "RESAMPLES", 60)


def invent(
    run,
    natural=(100, 200, 300),
    random=(50, 100, 150),
    scatter=0.1,
    targets=20,
    dim=500,
    copied=(100, 100, 95, 50, 5, 0, 0),
    learned=1.0,
    longest=1000,
    stages=("cramming", "support", "copying"),
):
    """With radius 32 and 50,000 tokens, each bound is about `dim` tokens a vector."""
    settings = config.resolve({"stages": list(stages), "cramming": {"searches": ["paper"]}})
    settings["cramming"]["targets"] = targets
    formats.write_json(run / "data/run.json", config.shareable(settings))
    ability = np.exp(np.linspace(-scatter, scatter, targets))
    outcomes = pd.DataFrame(
        {"model": "pythia-14m", "source": source, "search": "paper", "m": m, "n": n}
        | {"target": target, "success": n <= centre * ability[target], "choices": 50_000}
        for source, centres in [("prose", natural), ("random", random)]
        for m, centre in enumerate(centres, start=1)
        for n in np.round(centre * np.exp(np.linspace(-1.2, 1.2, 5) * scatter)).astype(int)
        for target in range(targets)
    )
    formats.write_table(run / layout.RESAMPLES, curves.bootstrap(outcomes))
    invented = {
        "cramming.csv": outcomes,
        "support.csv": {"length": [4], "dim": dim, "vocab": 50_000, "radius": 32.0}
        | {"angle": 3.0, "enclosing_angle": 3.0},
        "ranges.parquet": {"length": 4, "low": [-32.0] * dim, "high": 32.0},
        "copying.csv": {"length": COPY_LENGTHS, "copied": copied, "strings": 100}
        | {"longest": longest},
        "training.csv": {"step": [500], "accuracy": learned},
    }
    for name, columns in invented.items():
        formats.write_table(run / "data" / name, pd.DataFrame(columns).assign(model="pythia-14m"))
    return Results(run)


def test_results_like_the_papers_support_every_claim(tmp_path):
    rows = verdicts.claims(invent(tmp_path)).data
    assert [row["verdict"] for row in rows] == [SUPPORTED] * 6
    assert rows[FURTHER]["value"] == pytest.approx(2, rel=0.03)
    ball = 500 * np.log(1 + 64 * 1024) / np.log(50_000)
    assert rows[WITHIN]["value"] == pytest.approx(ball / 100, rel=0.03)


@pytest.mark.parametrize(
    ("claim", "change", "verdict"),
    [
        (SHARP, {"scatter": 1.5, "targets": 60}, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 300, 310)}, NOT_SUPPORTED),
        (LINEAR, {"natural": (100, 200)}, TOO_LITTLE),
        (FURTHER, {"random": (200, 400, 600)}, NOT_SUPPORTED),
        (FURTHER, {"random": (100, 200, 300)}, TOO_LITTLE),
        (ABOVE, {"dim": 30}, NOT_SUPPORTED),
        (ABOVE, {"dim": 49}, TOO_LITTLE),
        (WITHIN, {"dim": 1500}, NOT_SUPPORTED),
        (WITHIN, {"dim": 975}, TOO_LITTLE),
        (ABRUPT, {"copied": (100, 90, 80, 70, 60, 40, 10)}, NOT_SUPPORTED),
        (ABRUPT, {"copied": [100] * 7}, NOT_SUPPORTED),
        (ABRUPT, {"copied": [100] * 7, "longest": 5000}, TOO_LITTLE),
        (ABRUPT, {"learned": 0.5}, TOO_LITTLE),
    ],
)
def test_contrary_or_thin_results_change_the_verdict(tmp_path, claim, change, verdict):
    assert verdicts.claims(invent(tmp_path, **change)).data[claim]["verdict"] == verdict


def test_too_few_targets_or_a_missing_stage_is_too_little_data(tmp_path):
    rows = verdicts.claims(invent(tmp_path, targets=3, stages=["cramming", "support"])).data
    assert {row["verdict"] for row in rows} == {TOO_LITTLE}
    assert rows[ABRUPT]["reason"] == "copying was not run"


def test_a_single_m_is_judged_on_n50_and_says_so(tmp_path):
    results = invent(tmp_path, natural=(100,), random=(50,))
    table = tables.table1(results)
    assert "n50 / m" in verdicts.claims(results).caption
    ball = 500 * np.log(1 + 64 * 1024) / np.log(50_000)
    assert table.data[0]["ratio"] == pytest.approx(ball / 100, rel=0.03)
    assert "n50 / m" in table.shown[0]["paper search"]


def test_copying_outcomes_are_named(tmp_path):
    assert invent(tmp_path, learned=0.9).copying("pythia-14m").status == "never learned to copy"
    endless = invent(tmp_path, copied=[100] * 7).copying("pythia-14m")
    assert endless.status == "never fails within its context window"
