"""Format version 2. The archive holds files that commit 1ca5a20 really wrote."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import tiny
import yaml

import seqreach
from seqreach.pipeline.plan import Plan
from seqreach.store.witnesses import Witnesses


@pytest.fixture
def settings(here):
    with tarfile.open(Path(__file__).with_name("written_by_1ca5a20.tar.xz")) as archive:
        archive.extractall(here, filter="data")
    return yaml.safe_load((here / "mine.yaml").read_text())


def test_its_run_is_redrawn_with_the_tables_that_it_had(settings, here):
    then = {path.name: pd.read_csv(path) for path in here.glob("results/tiny/data/*.csv")}
    assert len(seqreach.load("results/tiny").tables["n50"]) == 8
    tiny.measure({"redraw": "results/tiny", "run": "again"})
    for name, expected in then.items():
        now = pd.read_csv(here / "results/again/data" / name)
        pd.testing.assert_frame_equal(now[list(expected)], expected)


def test_its_witnesses_verify(settings, here):
    files = [*here.glob("*.safetensors"), *here.glob("results/tiny/measurements/*/*/*/*/*")]
    answer = seqreach.verify([file for file in files if "pilot" not in file.parts])
    assert answer["verified"] and all(file["model_matches"] for file in answer["files"])


def test_its_run_takes_more_targets(settings):
    settings["cramming"] |= {"targets": 6, "searches": ["tuned"]}
    new = [job.settings for job in Plan(settings).pending() if job.kind != "targets"]
    assert {(each.first, each.stop) for each in new} == {(4, 6)}


def test_a_search_goes_on_from_its_witnesses(settings):
    then = Witnesses.load(Path("grown.safetensors")).lengths
    options = {"random": 3, "steps": 5, "before": "So", "progress": False}
    answer = seqreach.limit("model", start="grown.safetensors", **options)
    assert then.any() and (answer.witnesses.lengths >= then).all()


def test_its_saved_progress_is_resumed(settings, here, capsys):
    killed = yaml.safe_load((here / "killed.yaml").read_text())
    saved = list(here.glob("results/killed/measurements/reach/*/*/typed/*"))
    tiny.measure(killed)
    # `tuned` goes on. `typed` has a new version, which starts afresh beside the older progress.
    assert capsys.readouterr().err.count("Resuming") == 1
    assert saved and all(path.exists() for path in saved)
    assert set(seqreach.load("results/killed").data["reaches"]["steps"]) == {6}


def test_its_table_of_reaches_is_held_against_its_records(settings, here):
    path = here / "results/tiny/data/reaches.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:15]))
    with pytest.warns(seqreach.SeqreachWarning, match="has 14 rows, and its run measured 24"):
        seqreach.load("results/tiny").tables["slopes"]


def test_searches_of_an_unnamed_kernel_are_not_mixed_silently_with_plain_ones(
    settings, here, monkeypatch
):
    tiny.break_the_fused_kernel(monkeypatch)
    settings["cramming"] |= {"targets": 5, "searches": ["tuned"], "lengths": [2]}
    with pytest.warns(seqreach.SeqreachWarning, match="needs plain attention"):
        tiny.measure(settings)
    records = json.loads((here / "results/tiny/data/cramming.json").read_text())["measurements"]
    assert {record.get("attention") for record in records} == {None, "plain"}
