"""What the first release stored. The archive holds files that commit 1c4cf15 really wrote."""

import re
import tarfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import tiny
import yaml

import seqreach
from seqreach.pipeline.plan import Plan


@pytest.fixture
def released(here):
    with tarfile.open(Path(__file__).with_name("written_by_1c4cf15.tar.xz")) as archive:
        archive.extractall(here, filter="data")
    return here


def test_a_released_run_is_finished_and_gives_its_numbers_again(released):
    tables = released / "results/tiny/tables"
    then = {
        name: pd.read_csv(tables / f"{name}.csv") for name in ("table2", "table3", "upper_bounds")
    }
    then["n50"] = pd.read_csv(tables / "n50.csv")[["search", "status", "n50", "r2"]]
    then["n50"] = then["n50"].rename(columns={"n50": "n50_least_squares"})
    loaded = seqreach.load("results/tiny").tables["table2"]
    assert loaded["radius"][0] == pytest.approx(then["table2"]["radius"][0])
    printed = tiny.run_workflow(released, yaml.safe_load((released / "mine.yaml").read_text()))
    assert "rule typeset" in printed and not re.search("output: .*/measurements/", printed)
    for name, expected in then.items():
        pd.testing.assert_frame_equal(pd.read_csv(tables / f"{name}.csv")[list(expected)], expected)


def test_released_witnesses_verify(released):
    answer = seqreach.verify(
        ["witnesses.safetensors", *released.glob("results/tiny/*/cram/*/*/*/*")]
    )
    assert answer["verified"] and all(file["model_matches"] for file in answer["files"])


def test_only_what_the_release_got_wrong_is_measured_again(released):
    """It started Gemma's `paper` search too large, and read Windows-1251 as Windows-1252."""
    pending = Plan(yaml.safe_load((released / "gemma.yaml").read_text())).pending()
    assert Counter(re.sub(r"(/m1)?-.*", "", job.name) for job in pending) == {
        "tiny/prose/paper": 1,
        "tiny/russian": 1,
        "tiny/russian/paper": 1,
        "tiny/russian/tuned": 1,
    }
