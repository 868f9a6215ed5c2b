"""The committed results, which are also format 1 as it was released. No model is loaded."""

import math
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
import tiny
from pypdf import PdfReader

import seqreach
from seqreach.report import tally, typeset
from seqreach.stages.frame import stored
from seqreach.store.witnesses import Witnesses

RECORDED = tiny.ROOT / "results/recorded"


def snakemake(folder, *arguments):
    command = [sys.executable, "-m", "seqreach", "run", "--cores", "2", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def redraw(folder, run, *targets, settings=()):
    shutil.copytree(RECORDED / run / "data", folder / "stored/data")
    done = snakemake(folder, *targets, "--config", "redraw=stored", *settings)
    assert done.returncode == 0, done.stderr
    return folder / f"results/{run}-redrawn"


def assert_as_recorded(redrawn, run, table):
    ours, recorded = (pd.read_csv(at / f"tables/{table}.csv") for at in (redrawn, RECORDED / run))
    pd.testing.assert_frame_equal(ours, recorded, rtol=1e-3)


def test_a_run_is_redrawn_whole_for_another_epsilon(tmp_path):
    redrawn = redraw(tmp_path, "cpu", settings=["epsilon=0.01"])
    for pattern in ("figures/*.pdf", "tables/*.csv"):
        names = [{path.name for path in at.glob(pattern)} for at in (redrawn, RECORDED / "cpu")]
        assert names[0] >= names[1] != set()
    assert "pythia-160m" in PdfReader(redrawn / "paper.pdf").pages[0].extract_text()
    text = tiny.pdf_text(redrawn / "paper.pdf")
    # Its n50 is near the published one, but an interval with no ends cannot agree with anything.
    reproduced = text.partition("What reproduces")[2].partition("What does not")[0]
    assert "factor of 10" in reproduced and "n50" not in reproduced
    assert "tuned search reaches at least 2.70 times" in text
    assert not (redrawn / "measurements").exists()
    for table in ("n50", "table2", "table3"):
        assert_as_recorded(redrawn, "cpu", table)
    radius = pd.read_csv(RECORDED / "cpu/tables/table2.csv")["radius"][0]
    ball = 768 * math.log(1 + 2 * radius / 0.01) / math.log(50304)
    assert pd.read_csv(redrawn / "tables/upper_bounds.csv")["ball"][0] == pytest.approx(ball)


@pytest.mark.parametrize("run", ["survey", "main", pytest.param("quick", marks=pytest.mark.slow)])
def test_the_recorded_verdicts_follow_from_the_recorded_data(tmp_path, run):
    assert_as_recorded(redraw(tmp_path, run, "claims"), run, "claims")


@pytest.mark.slow
def test_a_figure_with_no_numbers_is_left_out_of_the_report(tmp_path):
    redrawn = redraw(tmp_path, "law")  # its two models share no targets
    assert pd.read_csv(redrawn / "tables/paired.csv").empty
    text = tiny.pdf_text(redrawn / "paper.pdf")
    assert "reach on one side" not in text and "measured reach against" in text


@pytest.mark.slow
def test_a_run_that_only_predicts_does_not_speak_of_knobs(tmp_path):
    data = shutil.copytree(RECORDED / "law/data", tmp_path / "stored/data")
    pd.read_csv(data / "knobs.csv").head(0).to_csv(data / "knobs.csv", index=False)
    stored.StageRecord.read(data, "law").changed(rows={}).write(data, "law")
    done = snakemake(tmp_path, "--config", "redraw=stored")
    assert done.returncode == 0, done.stderr
    text = tiny.pdf_text(tmp_path / "results/law-redrawn/paper.pdf")
    assert "predicts its reach" in text and "Two knobs" not in text


def test_the_figures_of_the_appendix_stand_in_their_sections_after_the_tables(tmp_path):
    run = shutil.copytree(RECORDED / "main", tmp_path / "main")
    typeset.build(run, stored.read(run))
    text = tiny.pdf_text(run / "paper.pdf")
    in_order = ["Reach bits.", "Paired.", "Capacity.", "Pairs.", "D The bounds", "Figure 5."]
    in_order += ["Figure 9.", "E Bounds beside reaches", "Figure 10.", "Figure 3.", "G Copying"]
    assert sorted(in_order, key=text.index) == in_order


def test_figure2_leaves_no_gap_where_two_searches_have_other_sources():
    axes = seqreach.load(RECORDED / "main").figures["models/pythia-160m"].axes
    assert len(axes) == 6 and {ax.get_gridspec().get_geometry() for ax in axes} == {(2, 3)}


@pytest.mark.slow
def test_the_points_of_a_merged_run_are_said_to_have_their_own_numbers_of_strings(tmp_path):
    text = tiny.pdf_text(redraw(tmp_path, "copying") / "paper.pdf")
    assert "Each point has 20 to 200 strings" in text


@pytest.mark.slow
def test_the_names_in_a_table_of_twelve_columns_do_not_run_into_each_other(tmp_path):
    table = tiny.pdf_text(redraw(tmp_path, "survey") / "paper.pdf").partition("Table 1.")[2]
    assert "smollm2-135m PG19 excerpts grow slope" in table


@pytest.mark.slow
def test_the_terminal_says_that_quick_shortens_the_papers_search(tmp_path):
    done = snakemake(tmp_path, "--config", f"redraw={RECORDED / 'quick'}")
    assert "the paper's search had 400 steps, where the paper gives it 3000" in done.stdout


def copy_some_points(folder, query):
    """The trials of the paper's search alone."""
    others = shutil.ignore_patterns("law.*", "cells.*", "copying.*")
    data = shutil.copytree(RECORDED / "main/data", folder / "data", ignore=others)
    pd.read_csv(data / "cramming.csv").query(query).to_csv(data / "cramming.csv", index=False)
    pd.read_csv(data / "reaches.csv").head(0).to_csv(data / "reaches.csv", index=False)
    pd.read_parquet(data / "traces.parquet").head(0).to_parquet(data / "traces.parquet")
    stored.StageRecord.read(data, "cramming").changed(rows={"reaches.csv": 0}).write(
        data, "cramming"
    )


@pytest.mark.slow
def test_merged_pieces_count_the_targets_that_they_measured(tmp_path):
    copy_some_points(tmp_path / "stored", "target % 4 < 2")  # six pairs, with gaps between them
    done = snakemake(tmp_path, "--config", "redraw=stored")
    assert done.returncode == 0, done.stderr
    assert "up to 12 a curve" in tiny.pdf_text(tmp_path / "results/main-redrawn/paper.pdf")


@pytest.mark.slow
def test_the_recorded_point_follows_from_its_trials(tmp_path):
    assert_as_recorded(redraw(tmp_path, "main", "n50"), "main", "n50")


def test_effort_leaves_out_a_search_that_tried_each_target_at_one_length():
    def drawn(run):
        return [text.get_text() for text in seqreach.load(run).figures["effort"].legends[0].texts]

    assert drawn(RECORDED / "main") == ["grow search"]
    assert drawn(RECORDED / "cpu") == ["paper search", "tuned search"]


def test_a_redraw_refuses_settings_that_would_need_a_measurement(tmp_path):
    done = snakemake(tmp_path, "--config", f"redraw={RECORDED / 'quick'}", "seed=1")
    assert done.returncode and "only epsilon and run can be set" in done.stderr


def test_the_published_target_recomputes_the_papers_rows(tmp_path):
    done = snakemake(tmp_path, "published")
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "results/published"
    ratios = pd.read_csv(folder / "table1.csv")
    assert len(ratios) == 14 and (ratios["recomputed"] - ratios["published"]).abs().max() < 0.1
    slopes = pd.read_csv(folder / "slopes.csv", index_col=["model", "source"])["slope"]
    assert slopes["pythia-160m", "pg19"] == pytest.approx(90.37, rel=0.01)
    assert "Published, not measured here" in (folder / "table1.md").read_text()
    assert "ublished" in PdfReader(folder / "n50.pdf").pages[0].extract_text()
    assert not list(tmp_path.glob("results/*/measurements"))


@pytest.mark.parametrize("words", [["plan"], ["run", "n50", "--cores=1"]], ids=["plan", "run"])
def test_a_reader_that_has_seen_enough_does_not_stop_a_command(tmp_path, words):
    reader, writer = os.pipe()
    os.close(reader)
    config = ["--config", f"redraw={RECORDED / 'cpu'}"] * ("run" in words)
    command = [sys.executable, "-m", "seqreach", *words, *config]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "results/cpu-redrawn/tables/n50.csv").exists() == ("run" in words)


def test_the_recorded_witnesses_open():
    witnesses = Witnesses.load(RECORDED / "witnesses.safetensors")
    assert witnesses.model == "EleutherAI/pythia-160m" and witnesses.success.sum() >= 3
    assert witnesses.prompts.shape[1:] == (1, 768) and witnesses.tokens.shape[1] >= 150


@pytest.mark.parametrize("name", ["longest", "code"])
def test_the_longest_witnesses_claim_what_the_manual_says(name):
    manual = (tiny.ROOT / "docs/results.md").read_text()
    said = re.search(rf"\| `{name}.safetensors` \|([^|]*)\|", manual)[1]
    witnesses = Witnesses.load(RECORDED / f"{name}.safetensors")
    assert list(witnesses.claimed_lengths) == list(map(int, re.findall(r"\d+", said)))
    assert witnesses.prompts.shape[1:] == (1, 768)


def test_the_recorded_gap_is_the_bit_count_over_what_one_vector_reached():
    run = seqreach.load(RECORDED / "survey")
    reaches = run.data["reaches"].query("model == 'pythia-160m' and source == 'random' and m == 1")
    bits = (reaches["reach"].median() + 0.5) * math.log2(reaches["choices"].iloc[0])
    (row,) = run.tables["gap"].query("model == 'pythia-160m'").itertuples()
    assert (row.bound, row.m, row.gap) == ("bit_count", 1, pytest.approx(12_288 / bits, rel=0.01))


def recorded_tally(run):
    return tally.sentence(seqreach.load(RECORDED / run).tables["claims"]["verdict"])


def test_the_readme_and_the_tables_have_one_tally():
    assert recorded_tally("main") in (tiny.ROOT / "README.md").read_text()


@pytest.mark.parametrize("run", ["main", "survey"])
def test_the_pdf_and_the_tables_have_one_tally(run):
    text = tiny.pdf_text(RECORDED / run / "paper.pdf")
    assert recorded_tally(run).replace("'", "") in re.sub("['’]", "", text)


def test_the_recorded_results_are_small_and_name_no_folder():
    files = [path for path in RECORDED.rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in files) < 8e6
    for path in files:
        assert "measurements" not in path.parts
        assert path.suffix != ".json" or '"/' not in path.read_text(), path


def test_a_place_that_a_merged_run_found_at_another_reach_is_not_counted(tmp_path):
    shutil.copytree(RECORDED / "typed/data", tmp_path / "data")
    places = pd.read_csv(tmp_path / "data/containment.csv")
    other = places.assign(n=places["n"] + 1, outside_box=1.0)
    pd.concat([places, other]).to_csv(tmp_path / "data/containment.csv", index=False)
    ours, recorded = (
        seqreach.load(at).tables["containment"] for at in (tmp_path, RECORDED / "typed")
    )
    assert recorded["box"].notna().all() and ours.equals(recorded)


def test_the_table_of_stops_shows_one_token_and_its_file_names_all(tmp_path):
    shown = (redraw(tmp_path, "main", "stops") / "tables/stops.md").read_text()
    run = seqreach.load(RECORDED / "main")
    blocked = run.data["reaches"].query("model == 'pythia-14m' and stopped_by == 'token'")
    named = "".join(run.tables["stops"]["tokens"])
    assert all(token in named for token in blocked["token"])
    assert f"and {len(blocked.drop_duplicates(['token', 'twin'])) - 1} more" in shown


def test_an_open_interval_asks_for_other_lengths_and_not_for_a_count_of_targets(tmp_path):
    copy_some_points(tmp_path, "target < 20")  # without the lengths that close the intervals
    claims = seqreach.load(tmp_path).tables["claims"].set_index("claim")
    further = claims.loc["Natural text reaches further than random"]
    assert further["low"] == 0 and "lengths on both sides" in further["remedy"]


def test_the_order_in_which_runs_were_merged_does_not_order_the_tables(tmp_path):
    shutil.copytree(RECORDED / "typed/data", tmp_path / "data")
    path = tmp_path / "data/reaches.csv"
    reaches = pd.read_csv(path, dtype=str, keep_default_na=False)
    first_run = reaches["m"] == "4"
    pd.concat([reaches[first_run], reaches[~first_run]]).to_csv(path, index=False)
    ours, recorded = (seqreach.load(at).tables for at in (tmp_path, RECORDED / "typed"))
    for name in ("n50", "reach_bits", "typed_prompts"):
        pd.testing.assert_frame_equal(ours[name], recorded[name])


def test_the_exact_bound_on_typed_prompts_does_not_decide_the_papers_claims(tmp_path):
    no_support = shutil.ignore_patterns("support.json")
    shutil.copytree(RECORDED / "typed/data", tmp_path / "data", ignore=no_support)
    found = seqreach.load(tmp_path).tables
    overall, by_search = (
        found[name].query("claim.str.contains('factor of 10')")
        for name in ("claims", "claims_by_search")
    )
    assert overall["reason"].tolist() == ["support was not run"]
    assert by_search[["search", "verdict"]].values.tolist() == [["typed", "supported"]]
