"""The real DAG on tiny models, in a folder whose name would break a careless shell command."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
import tiny

import seqreach
from seqreach.report.products import PRODUCTS

pytestmark = pytest.mark.xdist_group("workflow")  # one worker makes the run that all share

LABEL = "#mine $x$ *prose* \\ <b>"
MEASURING = tiny.COMPUTING
STAGES = ["cramming", "support", "cells", "copying", "census", "law", "proofs"]
FIGURES = {name for name, listed in PRODUCTS.items() if listed.is_figure}


@pytest.fixture(scope="module")
def finished(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my run's $HOME"
    shutil.copytree(model_folder, folder / "a {model}; x")
    shutil.copytree(tiny.ROOT / "config/prose", folder / 'the "texts"')
    models = [{"name": "pythia-160m", "path": "a {model}; x"}]
    for name in ("llama", "gpt2"):
        models.append({"name": name, "path": tiny.save(folder / name, tiny.network(name)).name})
    cramming = {"searches": ["tuned", "grow", "typed"], "lengths": [1, 12], "targets_per_job": 4}
    cramming |= {"m": {"tuned": [1], "grow": [1, 2], "typed": [2]}}
    cramming |= {"steps": {"tuned": 20, "grow": 20, "typed": 3}}
    sources = [{"name": "mine", "label": LABEL, "path": 'the "texts"'}, "random"]
    settings = tiny.config("", models=models, sources=sources, cramming=cramming, stages=STAGES)
    settings["law"] = {"bits": [16], "free": [16], "targets": 3, "steps": 20}
    for model, size in zip(models, (1, 30, 900), strict=True):
        model["x"] = size
    with contextlib.chdir(folder):  # each job of a real run would import torch anew
        tiny.measure(settings | {"models": models[1:]})
        tiny.measure(settings | {"stages": ["cramming"], "sources": ["random"]})
    (home := folder / "home").mkdir()
    printed = tiny.run_workflow(folder, settings, env={"HOME": str(home)}, plain=False)
    return folder, settings, printed


@pytest.fixture
def copy(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    return folder, finished[1]


def rules_run(printed):
    return set(re.findall(r"^(?:local)?rule (\w+):", printed, re.MULTILINE))


def test_three_models_reach_every_figure_and_table_and_the_pdf(finished):
    run = finished[0] / "results/tiny"
    assert {path.stem for path in run.glob("figures/*.png")} == FIGURES - {
        "decoding",
        "reproduced",
        "tuning",
    }
    assert {path.stem for path in run.glob("tables/*.tex")} == PRODUCTS.keys() - FIGURES
    text = tiny.pdf_text(run / "paper.pdf")
    assert text.startswith("What these models can reach") and "Figure 1. n50 against each" in text
    assert LABEL in text and "never learned to copy" in text and "supported" not in text
    table2 = pd.read_csv(run / "tables/table2.csv")
    assert len(table2) == 3 and len(list(run.glob("figures/models/*.pdf"))) == 3
    assert table2["published_radius"].isna().all()  # whatever a model's nickname


def test_seqreach_run_prints_a_line_a_job_then_its_own_results_and_the_path(finished):
    lines = finished[2].splitlines()
    done = [line for line in lines if line.startswith("[")]
    assert done[-1] == f"[{len(done)}/{len(done)}] all" and len(lines) < len(done) + 40
    assert re.search(r"\] measure_support pythia-160m, about \d+ \w+ left", finished[2])
    assert re.search("model +targets +search +m +n50", finished[2]) and "claim" not in lines[-9:]
    assert lines[-1] == "The report is results/tiny/paper.pdf"
    assert "rule typeset:" in (finished[0] / lines[0].split(": ")[1]).read_text()


def test_the_tables_count_witnesses_that_verify(finished, monkeypatch):
    monkeypatch.chdir(finished[0])
    files = sorted(finished[0].glob("results/tiny/measurements/*/*/*/*/*"))
    answer, data = seqreach.verify(files), seqreach.load("results/tiny").data
    solved = data["cramming"]["success"].sum() + (data["reaches"]["reach"] > 0).sum()
    assert answer["verified"] and sum(file["claimed"] for file in answer["files"]) == solved > 0


def test_searches_and_models_are_paired_by_their_targets(finished):
    run = seqreach.load(finished[0] / "results/tiny")
    (row,) = (
        run.tables["paired"]
        .query("model_b == 'gpt2' and search == search_b == 'grow'")
        .query("source == 'mine' and m == 2")
        .itertuples()
    )
    reaches = run.data["reaches"].query("source == 'mine' and m == 2 and search == 'grow'")
    means = reaches.groupby("model")["reach"].mean()
    assert (row.model, row.pairs, row.unit) == ("pythia-160m", 4, "tokens")
    assert row.difference == pytest.approx(means["gpt2"] - means["pythia-160m"])
    assert set(reaches["document"]) < {f"document {number}" for number in range(1, 11)}


def test_containment_is_counted_from_the_witnesses_themselves(finished):
    run = seqreach.load(finished[0] / "results/tiny")
    box = run.data["ranges"].query("model == 'llama' and length == 16")
    outside = []
    for path in run.folder.glob("measurements/reach/llama/*/grow/*"):
        witnesses = seqreach.store.witnesses.Witnesses.load(path)
        for prompt in witnesses.prompts[witnesses.success]:
            outside.append(((prompt < box["low"].values) | (prompt > box["high"].values)).mean())
    (row,) = run.tables["containment"].query("model == 'llama' and search == 'grow'").itertuples()
    assert (row.witnesses, row.box) == (len(outside), outside.count(0))
    assert row.coordinates_outside == pytest.approx(sum(outside) / len(outside))


def test_a_second_run_does_nothing_even_with_other_threads_and_batches(finished):
    settings = finished[1] | {"compute": {"device": "cpu", "threads": 2, "batch_tokens": 9}}
    assert "Nothing to be done" in tiny.run_workflow(finished[0], settings, plain=False)


def test_a_deleted_figure_is_redrawn_alone(copy):
    (copy[0] / "results/tiny/figures/figure5.pdf").unlink()
    assert rules_run(tiny.run_workflow(*copy, "figure5")) == {"figure5"}


def test_a_deleted_table_of_data_is_rebuilt(copy):
    path = copy[0] / "results/tiny/data/reaches.csv"
    before = path.read_bytes()
    path.unlink()
    assert "tidy_cramming" in rules_run(tiny.run_workflow(*copy, "--dry-run"))
    assert not rules_run(tiny.run_workflow(*copy, path.relative_to(copy[0]))) & MEASURING
    assert path.read_bytes() == before


@pytest.mark.parametrize("records_kept", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_another_epsilon_changes_the_bound_and_measures_nothing(copy, records_kept):
    folder, settings = copy
    table = folder / "results/tiny/tables/upper_bounds.csv"
    before = pd.read_csv(table)["ball"][0]
    if not records_kept:
        shutil.rmtree(folder / ".snakemake")
    printed = tiny.run_workflow(folder, settings | {"epsilon": 0.1}, table.relative_to(folder))
    assert not rules_run(printed) & MEASURING and pd.read_csv(table)["ball"][0] < 0.6 * before


@pytest.mark.slow
def test_each_analysis_setting_in_turn_gives_the_outputs_of_a_fresh_run(copy, tmp_path):
    folder, settings = copy

    def run(folder, settings):
        with contextlib.chdir(folder):
            assert not tiny.pending(settings)
            tiny.make_everything(settings)

    def outputs(folder):
        files = [
            *folder.glob("results/tiny/tables/*"),
            *folder.glob("results/tiny/figures/**/*.pdf"),
        ]
        files += [folder / "results/tiny/paper.pdf", *folder.glob("results/tiny/data/*")]
        return {file.name: file.read_bytes() for file in files}

    changes = [
        {"models": settings["models"][1:2]},
        {"epsilon": 0.1},
        {"cells": settings["cells"] | {"floor": -6}},
        {"sources": [settings["sources"][0] | {"label": "renamed"}, "random"]},
        {"cramming": settings["cramming"] | {"lengths": [1], "searches": ["tuned", "grow"]}},
        {"figures": {"font_size": 10}},
    ]
    for number, change in enumerate(changes):
        before, settings = outputs(folder), settings | change
        run(folder, settings)
        made = shutil.ignore_patterns(".snakemake", "data", "tables", "figures", "paper.pdf")
        fresh = shutil.copytree(folder, tmp_path / f"fresh{number}", ignore=made)
        run(fresh, settings)
        ours, expected = outputs(folder), outputs(fresh)
        assert ours.keys() == expected.keys(), change
        assert [name for name in expected if ours[name] != expected[name]] == [], change
        assert any(ours[name] != before[name] for name in ours if not name.startswith("run.")), (
            change
        )


@pytest.mark.slow
def test_new_copying_lengths_and_the_way_back(copy):
    folder, settings = copy
    changed = settings | {"copying": settings["copying"] | {"lengths": [3, 5]}}
    table = folder / "results/tiny/data/copying.csv"
    ran = rules_run(tiny.run_workflow(folder, changed, "copying"))
    assert ran & MEASURING == {"evaluate_copying"}
    assert list(pd.read_csv(table)["length"]) == [3, 5] * 3
    assert not rules_run(tiny.run_workflow(folder, settings, "copying")) & MEASURING
    assert list(pd.read_csv(table)["length"]) == [2, 4, 30] * 3


def test_edited_code_and_published_numbers_redraw_and_measure_nothing(copy, tmp_path):
    """A newer copy of all the code, with an edited rule, and inputs newer than their outputs."""
    code = tmp_path / "checkout"
    for name in ("rules", "workflow", "config", "envs", "paper", "profiles", "src"):
        shutil.copytree(tiny.ROOT / name, code / name, copy_function=shutil.copyfile)
    shutil.copyfile(tiny.ROOT / "Snakefile", code / "Snakefile")
    for name, old, new in [
        ("workflow/scripts/reach.py", "start = ", "start =  "),
        ("config/published/models.csv", "63.62", "63.63"),
    ]:
        (code / name).write_text((code / name).read_text().replace(old, new))
    for path in copy[0].glob("results/tiny/measurements/targets/*/*"):
        path.touch()
    env = {"PYTHONPATH": str(code / "src")}
    planned = rules_run(tiny.run_workflow(*copy, "--dry-run", env=env, plain=False))
    assert "table2" in planned and not planned & MEASURING


@pytest.mark.slow
def test_the_html_report_has_captions_and_provenance(finished):
    tiny.run_workflow(*finished[:2], "--report", "report.html", plain=False)
    html = (finished[0] / "report.html").read_text()
    assert "Cell volume against rank" in html and "provenance.json" in html


@pytest.mark.slow
def test_a_broken_model_is_named_and_costs_the_other_nothing(copy, command, monkeypatch):
    folder, settings = copy
    monkeypatch.chdir(folder)
    broken = tiny.network()
    broken.get_output_embeddings().weight.data.fill_(float("nan"))
    models = [
        {"name": "broken", "path": str(tiny.save(folder / "nan", broken))},
        settings["models"][1],
    ]
    cramming = settings["cramming"] | {"searches": ["typed"]}
    settings = settings | {
        "models": models,
        "stages": ["cramming", "support"],
        "cramming": cramming,
    }
    printed = tiny.run_workflow(folder, settings, status=1, plain=False)
    assert "its weights are damaged" in printed and "Traceback" not in printed

    before = {path: path.stat().st_mtime_ns for path in folder.glob("results/**/*")}
    answer = json.loads(command("status", "--configfile", "mine.yaml", "--json")[1])
    assert {path: path.stat().st_mtime_ns for path in folder.glob("results/**/*")} == before
    assert {job["model"] for job in answer["failed"]} == {"broken"}
    assert all(
        "finite" in job["cause"] in (folder / job["log"]).read_text() for job in answer["failed"]
    )
    assert {curve["model"] for curve in answer["n50"]} == {"llama"}
    assert "failed: support/broken" in command("status", "--configfile", "mine.yaml")[1]

    assert rules_run(tiny.run_workflow(folder, settings, "partial")) == {"partial"}
    text = tiny.pdf_text(folder / "results/tiny/partial/paper.pdf")
    assert "This report is partial" in text and "broken: cramming (2 of 2 jobs)" in text
    assert set(seqreach.load("results/tiny/partial").tables["n50"]["model"]) == {"llama"}
    # The failed run left the tables of the last whole one, and their settings with them.
    assert len(seqreach.load("results/tiny").tables["table2"]) == 3


@pytest.mark.slow
def test_partial_works_beside_a_run_and_leaves_out_a_curve_that_is_half_done(model_folder, here):
    cramming = {"searches": ["grow"], "m": [1, 2], "steps": {"grow": 10}, "targets_per_job": 2}
    endless = {"steps": 10**6, "check_every": 10**6}
    settings = tiny.config(
        model_folder, stages=["cramming", "copying"], cramming=cramming, copying=endless
    )
    with subprocess.Popen(tiny.workflow_command(here, settings), start_new_session=True) as run:
        try:
            tiny.wait_for((here / "results/tiny/tables/slopes.csv").exists, "the curves")
            next(here.glob("results/tiny/measurements/reach/*/*/*/*-m2-*-2to4-*")).unlink()
            (running,) = seqreach.status(config=settings)["running"]
            assert running["stage"] == "copying"
            tiny.run_workflow(here, settings, "partial")
            assert run.poll() is None
        finally:
            os.killpg(run.pid, 9)
    reaches = seqreach.load("results/tiny/partial").data["reaches"]
    assert reaches["m"].tolist() == [1] * 4
    assert "cramming (2 of 4 jobs), copying" in tiny.pdf_text("results/tiny/partial/paper.pdf")


def test_a_dry_run_writes_nothing_and_a_clean_run_has_nothing_changed(copy):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in copy[0].glob("results/**/*")}

    before = stamps()
    assert "table1" in rules_run(tiny.run_workflow(copy[0], copy[1] | {"epsilon": 0.1}, "-n"))
    summary = [line for line in tiny.run_workflow(*copy, "--summary").splitlines() if "\t" in line]
    assert stamps() == before and len(summary) > 100
    assert {tuple(line.split("\t")[-2:]) for line in summary[1:]} == {("ok", "no update")}


def test_a_deleted_measurement_is_left_to_do_for_plan_status_and_snakemake_alike(copy, monkeypatch):
    monkeypatch.chdir(copy[0])
    assert seqreach.plan(config=copy[1])["jobs"] == 0
    assert seqreach.status(config=copy[1])["report"] == "results/tiny/paper.pdf"
    next(copy[0].glob("results/tiny/measurements/support/llama*")).unlink()
    assert seqreach.plan(config=copy[1])["jobs"] == seqreach.status(config=copy[1])["waiting"] == 1
    assert rules_run(tiny.run_workflow(*copy, "-n")) & MEASURING == {"measure_support"}


def test_the_shared_data_name_no_folder_or_file_of_the_user(finished):
    files = finished[0].glob("results/tiny/data/*")
    text = "".join(file.read_text() for file in files if file.suffix != ".parquet")
    assert not re.search(r"my run|a \{model\}|ferry|\.txt|/tmp", text)


def test_a_grid_of_16_bits_is_a_knob_of_its_own(finished):
    rows = seqreach.load(finished[0] / "results/tiny").tables["limits"].query("model == 'gpt2'")
    assert rows["knob"].tolist() == ["none", "bits", "free"] and set(rows["bits"]) == {16}
