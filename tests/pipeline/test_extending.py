"""A run that grows, shrinks or is made in pieces measures no target twice."""

import shutil

import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

import seqreach
from seqreach.runs.searches import pieces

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
    searches = [job for job in jobs if job.rule.name in ("reach", "cram", "pilot")]
    return {target for job in searches for target in job.params.settings.numbers}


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
    new = tiny.pending(config(m=[2, 3], sources=["prose", "random"]))
    searches = {(j.wildcards.source, j.wildcards.m) for j in new if j.rule.name != "sample_targets"}
    assert searches == {("prose", "3"), ("random", "2"), ("random", "3")}


@pytest.mark.parametrize("change", [{"before": "So"}, {"steps": {"grow": 7, "tuned": 7}}])
def test_a_search_under_other_settings_is_never_adopted(config, change):
    tiny.measure(config(targets=2))
    assert searched(tiny.pending(config(targets=3, **change))) == {0, 1, 2}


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


def test_a_deleted_input_is_made_again_for_new_jobs_and_repeats_no_finished_one(config, here):
    tiny.measure(config(targets=2))
    for kind in ("fetch", "targets"):
        shutil.rmtree(here / "results/tiny/measurements" / kind)
    assert tiny.pending(config(targets=2)) == []
    new = tiny.pending(config(targets=2, m=[2, 3]))
    assert {job.wildcards.get("m") for job in new} == {None, "3"}


def test_parts_measure_just_their_own_curves(config):
    sampled = [{"dtype": "auto", "temperature": 0.7}]
    parts = [{"sources": ["prose"], "m": [1, 2], "targets": 3}, {"sources": ["random"]}]
    parts += [{"sources": ["prose"], "decoding": sampled}, {"sources": ["prose"], "targets": 1}]
    tiny.measure(config(sources=["prose", "random"], searches=["grow"], targets=2, parts=parts))
    assert data()["reaches"].groupby(["source", "search", "m"]).size().to_dict() == {
        ("prose", "grow", 1): 3,
        ("prose", "grow", 2): 3,
        ("prose", "grow@auto-T0.7", 2): 2,
        ("random", "grow", 2): 2,
    }


def test_an_included_run_joins_the_tables_with_its_own_settings_and_is_followed(config):
    def frozen(lengths):
        settings = config("frozen", searches=["tuned"], targets=2, lengths=lengths)
        tiny.measure(settings | {"stages": ["cramming", "census"], "census": {"length": 3}})

    frozen([2])
    own = config(searches=["grow"], targets=2) | {"include": "results/frozen"}
    assert {job.rule.name for job in tiny.measure(own)}.isdisjoint({"cram", "count_outputs"})
    run = seqreach.load("results/tiny")
    assert list(run.tables["n50"]["search"]) == ["grow", "tuned"]
    assert run.settings["census"] == {"length": 3} and len(run.data["census"]) == 3
    frozen([2, 3])
    assert tiny.measure(own) == [] and set(data()["cramming"]["n"]) == {2, 3}
    with pytest.raises(seqreach.SeqreachError, match="differ in seed"):
        tiny.pending(own | {"seed": 1})


@given(
    st.integers(0, 9),
    st.integers(1, 12),
    st.lists(st.tuples(*[st.integers(0, 9)] * 2)),
    st.integers(1, 5),
)
def test_pieces_take_each_target_once_and_search_none_that_is_finished(first, count, ends, most):
    wanted, finished = range(first, first + count), [range(a, a + 1 + b) for a, b in ends]
    found = list(pieces(wanted, finished, most))
    assert [target for piece in found for target in piece.used] == list(wanted)
    for piece in found:
        assert set(piece.used) <= set(piece.searched)
        if piece.searched not in finished:
            assert len(piece.searched) <= most
            assert not any(target in each for each in finished for target in piece.searched)
