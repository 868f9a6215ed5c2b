"""Format version 2. The archive holds files that commit 1ca5a20 really wrote."""

from pathlib import Path

import pandas as pd
import pytest
import tiny

import seqreach
from seqreach.store.witnesses import Witnesses


@pytest.fixture
def settings(here):
    return tiny.unpack("1ca5a20", here)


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


def test_a_search_goes_on_from_its_witnesses(settings):
    then = Witnesses.load(Path("grown.safetensors")).lengths
    options = {"random": 3, "steps": 5, "before": "So", "progress": False}
    answer = seqreach.limit("model", start="grown.safetensors", **options)
    assert then.any() and (answer.witnesses.lengths >= then).all()


def test_searches_of_an_unnamed_kernel_are_not_mixed_silently_with_plain_ones(
    settings, here, monkeypatch
):
    tiny.break_the_fused_kernel(monkeypatch)
    settings["cramming"] |= {"first_target": 4, "targets": 1, "searches": ["tuned"], "lengths": [2]}
    settings["cramming"]["decoding"] = [{"dtype": "float32"}]
    tiny.measure(settings | {"run": "more"})
    tiny.measure({"redraw": ["results/tiny", "results/more"]})
    assert "needs plain attention" in (here / "results/merged/logs/tidy_cramming.log").read_text()
