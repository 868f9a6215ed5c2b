"""Format version 3. The archive holds files that commit 84b93d4 really wrote."""

import shutil
from pathlib import Path

import pytest
import tiny
import yaml

import seqreach


@pytest.fixture
def settings(here):
    return tiny.unpack("84b93d4", here)


def test_its_witnesses_verify_load_and_go_on(settings, here):
    files = [*here.glob("*.safetensors"), *here.glob("results/*/measurements/*/*/*/*/*")]
    answer = seqreach.verify(files)
    assert answer["verified"] and answer["dtype"] == "float32"
    then = seqreach.load("rows.safetensors")
    now = seqreach.limit("model", table="t.csv", start=then, steps=2, progress=False)
    assert list(then.table["name"]) == ["why", "how"] and seqreach.compare(then, now)["pairs"] == 2
    assert (now.table["reach"] >= then.table["reach"]).all() and any(then.tokens)


def test_its_claims_on_the_raw_logits_stand_and_are_said_to_ignore_the_penalty(settings):
    answer = seqreach.verify("penalised.safetensors")
    assert answer["verified"] and "own repetition_penalty=1.5" in " ".join(answer["caveats"])


def searched(settings):
    return sorted({search for search, _ in tiny.searched(settings)})


def test_its_run_is_not_measured_over_before_an_upgrade(settings):
    with pytest.raises(seqreach.SeqreachError, match="first run: seqreach upgrade results/tiny"):
        tiny.check_before_start(settings)


def test_after_an_upgrade_only_searches_whose_method_changed_are_measured(settings, here, command):
    assert "1 measurements go on, and 2 are" in command("upgrade", "results/tiny")[1]
    assert "needs no upgrade" in command("upgrade", "results/tiny")[1]
    then = seqreach.load("results/tiny").data["cramming"]
    assert searched(settings) == ["grow", "typed"]
    now, same = (
        seqreach.load("results/tiny").data["cramming"],
        ["target", "success", "steps", "norm"],
    )
    assert now[same].equals(then[same]) and now["document"].str.startswith("document").all()
    assert seqreach.verify(list(here.glob("results/tiny/measurements/cram/*/*/*/*")))["verified"]


def test_a_search_that_ignored_the_models_penalty_is_measured_again(settings, here):
    penalised = yaml.safe_load((here / "penalised.yaml").read_text())
    assert seqreach.upgrade("results/penalised")["outdated"] == 1
    assert searched(penalised) == ["tuned"] and not tiny.pending(penalised)


def test_the_older_reaches_stay_whole_and_are_never_mixed_with_new_ones(settings, here):
    def contents(run):
        return {path.name: path.read_bytes() for path in run.glob("measurements/*/*/*/*/*")}

    files, then = contents(here / "results/tiny"), seqreach.load("results/tiny").tables["n50"]
    settings["cramming"]["decoding"] = [{"dtype": "float32"}]
    kept = here / seqreach.upgrade("results/tiny")["kept_in"]
    tiny.check_before_start(settings)
    tiny.measure(settings)
    assert (
        "redraw results/tiny/older/grow-2_typed-2"
        in Path("results/tiny/logs/settings.log").read_text()
    )
    assert contents(kept) == files and seqreach.load(kept).tables["n50"].equals(then)
    with pytest.raises(seqreach.SeqreachError, match="differ in the version of the grow search"):
        tiny.described({"redraw": [str(kept), "results/tiny"]})


def test_its_pilots_automatic_lengths_pieces_and_predictions_all_go_on(here):
    settings = tiny.unpack("84b93d4_extended", here)
    then = seqreach.load("results/tiny").data
    then = {
        name: then[name].drop(columns=["document", "tokens_passed"], errors="ignore")
        for name in ("cramming", "predictions")
    }
    assert seqreach.upgrade("results/tiny")["outdated"] == 0 and searched(settings) == []
    for name, table in then.items():
        assert seqreach.load("results/tiny").data[name][list(table)].equals(table)


def test_an_upgraded_search_can_be_repeated_although_its_targets_are_gone(settings, here):
    seqreach.upgrade("results/tiny")
    (file,) = tiny.paths(job for job in tiny.measure(settings) if job.rule.name == "cram")
    shutil.rmtree(here / "results/tiny/measurements/targets")
    assert "rule sample_targets" not in tiny.run_workflow(here, settings, file, "-n")
    assert "rule sample_targets" in tiny.run_workflow(
        here, settings, file, "-n", "--forcerun", file
    )


def test_an_upgraded_search_of_targets_that_are_now_read_otherwise_is_made_again(
    settings, monkeypatch
):
    seqreach.upgrade("results/tiny")
    monkeypatch.setattr("seqreach.texts.sources.read_documents", lambda path, *_: [path.name * 99])
    assert "tuned" in searched(settings)


def test_its_reaches_are_not_merged_with_those_of_another_dtype(settings):
    settings["cramming"] |= {"searches": ["tuned"], "decoding": [{"dtype": "bfloat16"}]}
    tiny.measure(settings | {"run": "half"})
    with pytest.raises(seqreach.SeqreachError, match=r"first entry of cramming\.decoding"):
        tiny.described({"redraw": ["results/tiny", "results/half"]})
