"""A run that grows, shrinks or is made in pieces measures no target twice."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
import tiny

import seqreach
from seqreach.analysis.results import Results
from seqreach.report import facts
from seqreach.runs import description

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


def searched(settings):
    return {number for _, number in tiny.searched(settings)}


def test_8_targets_become_12_and_then_6(config):
    tiny.measure(config())
    eight, whole = data(), seqreach.plan(config=config("fresh", targets=12))
    assert seqreach.plan(config=config(targets=12))["jobs"] < whole["jobs"]
    assert searched(config(targets=12)) == {8, 9, 10, 11}
    assert data()["reaches"]["target"].tolist() == list(range(12))
    assert set(data()["cramming"].groupby("n").size()) == {12}
    for count in (12, 8, 6):
        assert searched(config(targets=count, targets_per_job=3)) == set()
        for name, table in data().items():
            ours, expected = (t[t["target"] < min(count, 8)] for t in (table, eight[name]))
            assert table["target"].max() < count
            assert ours.to_csv(index=False) == expected.to_csv(index=False)


def test_the_jobs_follow_from_the_config_whatever_has_been_run(config):
    later = config(targets=7, targets_per_job=4, steps={"grow": 9, "tuned": 8})
    before = tiny.paths(tiny.jobs_of(later, "reach", "cram", "pilot"))
    tiny.measure(config(targets=3))
    assert tiny.paths(tiny.jobs_of(later, "reach", "cram", "pilot")) == before


CHOICES = {
    "targets": [2, 3, 5],
    "first_target": [0, 1],
    "targets_per_job": [1, 2, 20],
    "steps": [{"grow": 6, "tuned": 6}, {"grow": 12, "tuned": 6}, {"grow": 12, "tuned": 9}],
    "m": [[2], [1, 2]],
    "lengths": [[2], [2, 3], "auto"],
    "before": ["", "So"],
    "free": [None, 20],
    "first_token": ["predicted", "given"],
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_after_any_changes_of_its_config_a_runs_tables_equal_a_fresh_runs(
    config, seed, monkeypatch
):
    """With one target a batch, so that no target's rounding depends on its neighbours."""
    monkeypatch.setattr("seqreach.search.engine.MAX_BATCH_TARGETS", 1)
    draw, keys = random.Random(seed), {name: values[0] for name, values in CHOICES.items()}
    for turn in range(4):
        # Other targets are what makes a job look at its siblings, so they change every time.
        for name in ["targets", *draw.sample(sorted(CHOICES), 2)] if turn else []:
            keys[name] = draw.choice([value for value in CHOICES[name] if value != keys[name]])
        tiny.measure(config(**keys))
        if turn:
            tiny.measure(config(f"fresh{turn}", **keys))
            ours, fresh = (seqreach.load(f"results/{run}").data for run in ("tiny", f"fresh{turn}"))
            for name in ours:
                pd.testing.assert_frame_equal(ours[name], fresh[name], check_exact=True)


def test_more_steps_measure_afresh(config):
    def reaches(run, steps):
        tiny.measure(config(run, searches=["grow"], steps={"grow": steps}, targets=3))
        return data(run)["reaches"]

    reaches("tiny", 10)
    assert reaches("tiny", 20).equals(reaches("fresh", 20)) and set(data()["reaches"]["steps"]) == {
        20
    }


def test_an_edited_chat_template_gives_the_predictions_of_a_fresh_run(here):
    template = tiny.save(here / "model") / "chat_template.jinja"
    cramming = {"searches": ["grow"], "steps": {"grow": 2}, "targets": 4, "m": [8], "chat": True}

    def predictions(run, ending):
        template.write_text("{% for turn in messages %}{{ turn.content }}{% endfor %}" + ending)
        options = {"stages": ["cramming", "law"], "law": {"bits": [], "free": []}, "run": run}
        tiny.measure(tiny.config(here / "model", cramming=cramming, **options))
        return seqreach.load(f"results/{run}").data["predictions"]

    before, ending = predictions("tiny", ""), "?!" * 26
    assert predictions("tiny", ending).equals(predictions("fresh", ending))
    assert not before.equals(predictions("tiny", ending))


@pytest.mark.parametrize("change", ["weights", "seed"])
def test_stages_that_were_measured_on_other_things_are_not_joined(here, change):
    cramming = {"searches": ["grow"], "steps": {"grow": 2}, "targets": 2}
    settings = tiny.config(
        tiny.save(here / "model"), stages=["cramming", "support"], cramming=cramming
    )
    tiny.measure(settings)
    if change == "weights":
        tiny.save(here / "model", tiny.network(initializer_range=0.3))
    for job in tiny.jobs_of(settings | ({"seed": 1} if change == "seed" else {})):
        if job.rule.name in ("fetch_model", "sample_targets", "reach", "settings", "tidy_cramming"):
            tiny.run_job(job)
    with pytest.raises(
        seqreach.SeqreachError, match=f"cramming and support differ in the {change}"
    ):
        seqreach.load("results/tiny")
    with pytest.raises(seqreach.SeqreachError, match=f"differ in the {change}"):
        tiny.pending({"redraw": "results/tiny"})


@pytest.mark.parametrize("key", ["models", "sources"])
def test_what_no_part_names_is_refused(config, model_folder, key):
    settings = config(
        sources=["prose", "random"], parts=[{key: ["tiny" if key == "models" else "prose"]}]
    )
    settings["models"].append({"name": "random", "path": str(model_folder)})
    with pytest.raises(seqreach.SeqreachError, match=f"{key}: 'random' is in no entry"):
        tiny.pending(settings)


def test_a_variant_is_not_taken_for_grow_by_its_name(config):
    variant = {"name": "grow_long", "base": "grow"}
    decoding = [{"dtype": "float32"}, {"dtype": "float32", "temperature": 0.1}]
    tiny.measure(config(searches=[variant], decoding=decoding, targets=2, m=[4]))
    results = Results(Path("results/tiny/data"), description.read(Path("results/tiny")))
    assert results.table("reaches.csv")["reach"].sum() > 0 and facts.decoding(results) == {}
    (row,) = seqreach.load("results/tiny").tables["paired"].to_dict("records")
    passed = data()["reaches"].groupby("search", sort=False)["tokens_passed"].mean()
    assert [row["tokens_passed_a"], row["tokens_passed_b"]] == passed.tolist()


@pytest.mark.parametrize("name", ["data/cramming.json", "data/reaches.csv", "measurements/fetch/*"])
def test_a_truncated_file_names_its_remedy_and_that_works(config, here, name):
    settings = config(searches=["grow"], targets=2)
    tiny.measure(settings)
    (file,) = here.glob(f"results/tiny/{name}")
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(seqreach.SeqreachError, match="Delete it and run the workflow again"):
        tiny.check_before_start(config(searches=["grow"], targets=3)), data()
    file.unlink()
    assert searched(settings) == set() and len(data()["reaches"]) == 2


def test_status_names_a_report_only_if_it_is_there_and_current(config):
    settings = config(searches=["grow"], targets=2) | {"stages": ["cramming"]}
    assert seqreach.status(config=settings)["report"] is None
    tiny.make_everything(settings)
    assert seqreach.status(config=settings)["report"] == "results/tiny/paper.pdf"
    assert seqreach.status(config=settings | {"epsilon": 0.5})["report"] is None


def test_another_m_and_another_source_add_only_their_own_searches(config):
    tiny.measure(config())
    new = tiny.pending(config(m=[2, 3], sources=["prose", "random"]))
    asked = [job.params.settings for job in new if job.rule.name != "sample_targets"]
    searches = {(each.targets.source.name, each.setup.m) for each in asked}
    assert searches == {("prose", 3), ("random", 2), ("random", 3)}


@pytest.mark.parametrize("change", [{"before": "So"}, {"steps": {"grow": 7, "tuned": 7}}])
def test_a_search_under_other_settings_is_never_adopted(config, change):
    tiny.measure(config(targets=2))
    assert searched(config(targets=3, **change)) == {0, 1, 2}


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
    assert {job.params.settings.identity().get("m") for job in new} == {None, 3}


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
