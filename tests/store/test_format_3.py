"""Format version 3. The archive holds files that commit 84b93d4 really wrote."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest
import tiny
import yaml

import seqreach
from seqreach.pipeline.plan import Plan


@pytest.fixture
def settings(here):
    with tarfile.open(Path(__file__).with_name("written_by_84b93d4.tar.xz")) as archive:
        archive.extractall(here, filter="data")
    return yaml.safe_load((here / "mine.yaml").read_text())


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


def test_only_searches_whose_method_changed_are_measured_again(settings, here):
    assert [job.settings.variant.name for job in Plan(settings).pending()] == ["grow", "typed"]
    penalised = yaml.safe_load((here / "penalised.yaml").read_text())
    assert [job.kind for job in tiny.measure(penalised)] == ["cram"]
    assert Plan(penalised).pending() == []


def test_the_older_reaches_stay_whole_and_are_never_mixed_with_new_ones(settings, here):
    files = {path: path.read_bytes() for path in here.glob("results/tiny/measurements/*/*/*/*/*")}
    then = seqreach.load("results/tiny").tables["n50"]
    assert "redraw results/tiny/older/grow-2_typed-2" in tiny.run_workflow(here, settings, "n50")
    assert all(path.read_bytes() == content for path, content in files.items())
    pd.testing.assert_frame_equal(
        seqreach.load("results/tiny/older/grow-2_typed-2").tables["n50"], then
    )
    with pytest.raises(seqreach.SeqreachError, match="differ in the version of the grow search"):
        Plan({"redraw": ["results/tiny/older/grow-2_typed-2", "results/tiny"]})


def test_its_reaches_are_not_merged_with_those_of_another_dtype(settings):
    settings["cramming"] |= {"searches": ["tuned"], "decoding": [{"dtype": "bfloat16"}]}
    tiny.measure(settings | {"run": "half"})
    with pytest.raises(seqreach.SeqreachError, match=r"first entry of cramming\.decoding"):
        Plan({"redraw": ["results/tiny", "results/half"]})
