"""A run that grows, shrinks or is made in pieces measures no target twice."""

import pandas as pd
import pytest
import tiny

import seqreach
from seqreach.pipeline.plan import Plan

TABLES = ("reaches", "cramming", "containment")


@pytest.fixture
def config(model_folder, here):
    def with_changes(run="tiny", sources=("prose",), **changes):
        cramming = {"searches": ["grow", "tuned"], "steps": {"grow": 8, "tuned": 8}, "targets": 8}
        cramming |= {"m": [2], "lengths": [2, "auto"], "targets_per_job": 5} | changes
        options = {"stages": ["cramming", "support"], "sources": list(sources), "run": run}
        return tiny.config(model_folder, cramming=cramming, **options)

    return with_changes


def data(run="tiny"):
    loaded = seqreach.load(f"results/{run}").data
    return {name: loaded[name] for name in TABLES}


def searched(jobs):
    searches = [job.settings for job in jobs if job.kind in ("reach", "cram", "pilot")]
    return {target for each in searches for target in range(each.first, each.stop)}


def test_8_targets_become_12_and_then_6(config):
    tiny.measure(config())
    eight = data()
    assert searched(tiny.measure(config(targets=12))) == {8, 9, 10, 11}
    assert data()["reaches"]["target"].tolist() == list(range(12))
    assert set(data()["cramming"].groupby("n").size()) == {12}
    for count in (12, 8, 6):
        assert tiny.measure(config(targets=count, targets_per_job=3)) == []
        for name, table in data().items():
            ours, expected = (t[t["target"] < min(count, 8)] for t in (table, eight[name]))
            assert table["target"].max() < count
            assert ours.to_csv(index=False) == expected.to_csv(index=False)


def test_another_m_and_another_source_add_only_their_own_searches(config):
    tiny.measure(config())
    new = Plan(config(m=[2, 3], sources=["prose", "random"])).pending()
    searches = (job.settings for job in new if job.kind != "targets")
    assert {(s.source, s.setup.m) for s in searches} == {("prose", 3), ("random", 2), ("random", 3)}


@pytest.mark.parametrize("change", [{"before": "So"}, {"steps": {"grow": 7, "tuned": 7}}])
def test_a_search_under_other_settings_is_never_adopted(config, change):
    tiny.measure(config(targets=2))
    assert searched(Plan(config(targets=3, **change)).pending()) == {0, 1, 2}


def test_pieces_from_several_machines_merge_into_the_sample_of_one_run(config, here):
    tiny.measure(config("whole", targets=6, targets_per_job=3, lengths=[2]))
    for run, first in [("a", 0), ("b", 3)]:
        tiny.measure(config(run, targets=3, first_target=first, lengths=[2]))
    tiny.measure({"redraw": ["results/a", "results/b"]})
    for name in ("reaches", "cramming"):
        pd.testing.assert_frame_equal(data("merged")[name], data("whole")[name])
    merged, whole = (seqreach.load(f"results/{run}") for run in ("merged", "whole"))
    assert merged.tables["n50"].equals(whole.tables["n50"])
    assert merged.settings["cramming"]["targets"] == 6
