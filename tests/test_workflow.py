"""The real DAG on a tiny model, in a folder whose name would break a careless shell command."""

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
from seqreach.pipeline import products

LABEL = "#mine $x$ *prose* \\ <b>"
MEASURING = {"pilot", "cram", "measure_support", "count_cells", "sample_cells", "cut_plane"}
MEASURING |= {"finetune", "evaluate_copying"}


@pytest.fixture(scope="module")
def finished(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my run's $HOME"
    shutil.copytree(model_folder, folder / "a {model}; x")
    shutil.copytree(tiny.ROOT / "config/prose", folder / 'the "texts"')
    sources = [{"name": "mine", "label": LABEL, "path": 'the "texts"'}]
    settings = tiny.config("a {model}; x", sources=sources)
    (home := folder / "home").mkdir()
    printed = tiny.run_workflow(folder, settings, env={"HOME": str(home)})
    return folder, settings, printed


@pytest.fixture
def copy(finished, tmp_path):
    folder = shutil.copytree(finished[0], tmp_path / "copy")
    return folder, finished[1]


def rules_run(printed):
    return set(re.findall(r"^(?:local)?rule (\w+):", printed, re.MULTILINE))


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())


def test_every_figure_and_table_is_made_and_reported(finished):
    run = finished[0] / "results/tiny"
    assert {path.stem for path in run.glob("figures/*.png")} == set(products.FIGURES)
    assert {path.stem for path in run.glob("tables/*.tex")} == set(products.TABLES)
    text = pdf_text(run / "paper.pdf")
    assert "Preset: quick" in text and LABEL in text and "never learned to copy" in text
    assert all(f"Figure {number}." in text for number in (1, 2, 3, 4, 5, 7, 8, 9, 10, 11))
    radius = pd.read_csv(run / "tables/table2.csv")["radius"][0]
    assert f"{radius:.2f}" in text
    assert "results/tiny/. Start with paper.pdf" in finished[2] and "preset=paper" in finished[2]


def test_the_tables_count_witnesses_that_verify(finished, monkeypatch):
    monkeypatch.chdir(finished[0])
    answer = seqreach.verify(list(finished[0].glob("results/tiny/measurements/cram/*/*/*/*")))
    solved = pd.read_csv("results/tiny/data/cramming.csv")["success"].sum()
    assert answer["verified"] and sum(file["claimed"] for file in answer["files"]) == solved > 0


def test_a_second_run_does_nothing_even_with_other_threads_and_batches(finished):
    settings = finished[1] | {"compute": {"device": "cpu", "threads": 2, "batch_tokens": 9}}
    assert "Nothing to be done" in tiny.run_workflow(finished[0], settings)


def test_a_deleted_figure_is_redrawn_alone(copy):
    (copy[0] / "results/tiny/figures/figure5.pdf").unlink()
    assert rules_run(tiny.run_workflow(*copy, "figure5")) == {"draw", "figure5"}


def test_another_epsilon_measures_nothing_even_without_snakemakes_records(copy):
    folder, settings = copy
    table = folder / "results/tiny/tables/upper_bounds.csv"
    before = pd.read_csv(table)["ball"][0]
    shutil.rmtree(folder / ".snakemake")
    printed = tiny.run_workflow(folder, settings | {"epsilon": 0.1}, "upper_bounds")
    assert not rules_run(printed) & MEASURING and pd.read_csv(table)["ball"][0] < 0.6 * before


def test_new_copying_lengths_and_the_way_back(copy):
    folder, settings = copy
    changed = settings | {"copying": settings["copying"] | {"lengths": [3, 5]}}
    table = folder / "results/tiny/data/copying.csv"
    assert rules_run(tiny.run_workflow(folder, changed, "copying")) & MEASURING == {
        "evaluate_copying"
    }
    assert list(pd.read_csv(table)["length"]) == [3, 5]
    assert not rules_run(tiny.run_workflow(folder, settings, "copying")) & MEASURING
    assert list(pd.read_csv(table)["length"]) == [2, 4, 30]


def test_measurements_survive_a_checkout(copy, tmp_path):
    """A newer copy of all the code, with an edited rule, and inputs newer than their outputs."""
    code = tmp_path / "checkout"
    for name in ("rules", "workflow", "config", "envs", "paper", "profiles", "src"):
        shutil.copytree(tiny.ROOT / name, code / name, copy_function=shutil.copyfile)
    shutil.copyfile(tiny.ROOT / "Snakefile", code / "Snakefile")
    common = code / "rules/common.smk"
    common.write_text(common.read_text().replace("exec python", "exec  python"))
    for path in copy[0].glob("results/tiny/measurements/fetch/*"):
        path.touch()
    planned = rules_run(
        tiny.run_workflow(*copy, "--dry-run", env={"PYTHONPATH": str(code / "src")})
    )
    assert "draw" in planned and not planned & MEASURING


def test_the_report_says_which_stages_are_missing(copy):
    folder, settings = copy
    printed = tiny.run_workflow(folder, settings | {"stages": ["copying"]})
    text = pdf_text(folder / "results/tiny/paper.pdf")
    assert not rules_run(printed) & MEASURING
    assert "Stages missing from this run: cramming, support and cells" in text
    assert "Figure 4." in text and "Figure 2." not in text


def test_the_html_report_has_captions_and_provenance(finished):
    tiny.run_workflow(*finished[:2], "--report", "report.html")
    html = (finished[0] / "report.html").read_text()
    assert "Cell volume against rank" in html and "provenance.json" in html


def test_analysis_never_imports_torch():
    modules = "seqreach.report, seqreach.figures.cells, seqreach.analysis.verdicts"
    check = f"import sys, {modules}, seqreach.pipeline.preflight; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], env=os.environ).returncode == 0
