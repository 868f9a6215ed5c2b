"""Format version 1. The archive holds files that commit 1c4cf15 really wrote."""

import pandas as pd
import pytest
import tiny

import seqreach


@pytest.fixture
def settings(here):
    return tiny.unpack("1c4cf15", here)


def test_its_run_is_redrawn_with_the_numbers_that_it_had(settings, here):
    names = ("table2", "table3", "upper_bounds", "n50")
    then = {name: pd.read_csv(here / f"results/tiny/tables/{name}.csv") for name in names}
    then["n50"] = then["n50"][["search", "status", "n50", "r2"]]
    then["n50"] = then["n50"].rename(columns={"n50": "n50_least_squares"})
    tiny.make_everything({"redraw": "results/tiny", "run": "again"})
    assert (here / "results/again/paper.pdf").is_file()
    for name, expected in then.items():
        now = pd.read_csv(here / f"results/again/tables/{name}.csv")
        pd.testing.assert_frame_equal(now[list(expected)], expected)


def test_its_witnesses_verify(settings, here):
    answer = seqreach.verify(["witnesses.safetensors", *here.glob("results/tiny/*/cram/*/*/*/*")])
    assert answer["verified"] and all(file["model_matches"] for file in answer["files"])


def test_an_upgrade_keeps_its_tables_and_only_its_searches_are_made_again(settings):
    then = seqreach.load("results/tiny").tables["n50"]
    assert seqreach.upgrade("results/tiny")["carried"] == 0  # they name no attention kernel
    assert {job.rule.name for job in tiny.measure(settings)} == {"sample_targets", "pilot", "cram"}
    assert seqreach.load("results/tiny/older/before-upgrade").tables["n50"].equals(then)
