"""The committed results, and those that the last release had on record. No model is loaded."""

import io
import math
import os
import re
import shutil
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import tiny
import transformers
import yaml
from pypdf import PdfReader

import seqreach
from seqreach.analysis import headline
from seqreach.analysis.results import Results
from seqreach.report import typeset
from seqreach.runs import description
from seqreach.runs.config import resolve
from seqreach.store.witnesses import Witnesses

RECORDED = tiny.ROOT / "results/recorded"


def snakemake(folder, *arguments):
    command = [sys.executable, "-m", "seqreach", "run", "--cores", "2", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_effort_leaves_out_a_search_that_tried_each_target_at_one_length():
    def drawn(run):
        return [text.get_text() for text in seqreach.load(run).figures["effort"].legends[0].texts]

    adams = [f"adam-{rate}" for rate in (0.01, 0.03, 0.1, 0.3, 1, 3, 10)]
    rates = [f"paper-{rate}" for rate in (0.01, 0.1, 1)]  # each book at every length
    names = ("grow", *adams, *rates, "grow-100")
    assert drawn(RECORDED / "main") == [f"{name} search" for name in names]
    assert drawn(tiny.recorded("cpu")) == ["paper search", "tuned search"]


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
    config = ["--config", f"redraw={tiny.recorded('cpu')}"] * ("run" in words)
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


def test_the_manual_lists_each_long_witness_with_its_reach():
    manual, paths = (tiny.ROOT / "docs/results.md").read_text(), sorted(RECORDED.glob("long/*"))
    listed = re.findall(r"\| `long/(.*)` \| (\d+) tokens", manual)
    assert paths and sorted(listed) == [
        (path.name, str(Witnesses.load(path).claimed_lengths[0])) for path in paths
    ]


def test_the_recorded_gap_is_the_bit_count_over_what_one_vector_reached():
    run = seqreach.load(RECORDED / "main")
    reaches = run.data["reaches"].query("model == 'pythia-160m' and source == 'random' and m == 1")
    bits = (reaches["reach"].median() + 0.5) * math.log2(reaches["choices"].iloc[0])
    (row,) = run.tables["gap"].query("model == 'pythia-160m'").itertuples()
    assert (row.bound, row.m, row.gap) == ("bit_count", 1, pytest.approx(12_288 / bits, rel=0.01))


def test_a_place_that_a_merged_run_found_at_another_reach_is_not_counted(tmp_path):
    shutil.copytree(tiny.recorded("typed") / "data", tmp_path / "data")
    places = pd.read_csv(tmp_path / "data/containment.csv")
    other = places.assign(n=places["n"] + 1, outside_box=1.0)
    pd.concat([places, other]).to_csv(tmp_path / "data/containment.csv", index=False)
    ours, recorded = (
        seqreach.load(at).tables["containment"] for at in (tmp_path, tiny.recorded("typed"))
    )
    assert recorded["box"].notna().all() and ours.equals(recorded)


def test_the_order_in_which_runs_were_merged_does_not_order_the_tables(tmp_path):
    shutil.copytree(tiny.recorded("typed") / "data", tmp_path / "data")
    path = tmp_path / "data/reaches.csv"
    reaches = pd.read_csv(path, dtype=str, keep_default_na=False)
    first_run = reaches["m"] == "4"
    pd.concat([reaches[first_run], reaches[~first_run]]).to_csv(path, index=False)
    ours, recorded = (seqreach.load(at).tables for at in (tmp_path, tiny.recorded("typed")))
    for name in ("n50", "typed_prompts"):
        pd.testing.assert_frame_equal(ours[name], recorded[name])


def test_a_search_that_had_other_texts_gets_no_bar_beside_ours(tmp_path):
    shutil.copytree(RECORDED / "main/data", tmp_path / "data")
    for name in ("cramming.csv", "reaches.csv"):
        rows = pd.read_csv(tmp_path / "data" / name, dtype=str, keep_default_na=False)
        rows.loc[(rows["search"] == "paper") & (rows["source"] != "words"), "source"] = "prose"
        rows.to_csv(tmp_path / "data" / name, index=False)
    before, after = (
        list(headline.bars(Results(at / "data", description.read(at)))["pythia-160m"])
        for at in (RECORDED / "main", tmp_path)
    )
    assert set(before) - set(after) == {headline.TITLES["paper"]} and "our search" in after


def test_a_run_of_format_1_is_redrawn_whole_for_another_epsilon(here):
    then, now = tiny.recorded("cpu"), here / "results/cpu-redrawn"
    tiny.make_everything({"redraw": str(then), "epsilon": 0.01})
    assert "pythia-160m" in PdfReader(now / "paper.pdf").pages[0].extract_text()
    for name in ("n50", "table2", "table3"):
        ours, recorded = (pd.read_csv(at / f"tables/{name}.csv") for at in (now, then))
        pd.testing.assert_frame_equal(ours, recorded, rtol=1e-3)
    ball = 768 * math.log(1 + 2 * pd.read_csv(then / "tables/table2.csv")["radius"][0] / 0.01)
    found = pd.read_csv(now / "tables/upper_bounds.csv")["ball"][0]
    assert found == pytest.approx(ball / math.log(50304)) and not (now / "measurements").exists()


@pytest.mark.parametrize("run", ["main", pytest.param("quick", marks=pytest.mark.slow)])
def test_the_recorded_tables_follow_from_the_recorded_data(run):
    for name, table in seqreach.load(RECORDED / run).tables.items():
        ours = pd.read_csv(io.StringIO(table.to_csv(index=False)))
        recorded = pd.read_csv(RECORDED / run / f"tables/{name}.csv")
        pd.testing.assert_frame_equal(ours, recorded, rtol=1e-3, atol=1e-6, check_dtype=False)


def test_the_paper_is_short_leads_with_the_reproduced_curves_and_numbers_in_order(tmp_path):
    run = shutil.copytree(RECORDED / "main", tmp_path / "main")
    typeset.build(run, description.read(run))
    pages = [" ".join(page.extract_text().split()) for page in PdfReader(run / "paper.pdf").pages]
    length = next(number for number, text in enumerate(pages, 1) if "Appendix Models:" in text)
    assert length <= 6 and "Figure 1. The share of targets that the paper" in " ".join(pages[:2])
    assert "Table 1. Whether each of the paper" in pages[0] and "6 Conclusion" in " ".join(pages)
    abstract = pages[0].partition("Abstract.")[2].partition("Table 1. ")[0]
    assert "88.9 to 210" in abstract  # the published reaches of Pythia-160M and 1B
    assert "on 6 models" in abstract and "Ours are in float32" in abstract
    assert "excludes the published" in " ".join(pages) and "grow@" not in " ".join(pages)
    paper = " ".join(pages[:length])
    assert all(name in paper for name in ("Kuratov", "Tarasov", "Jelassi", "not its appendices"))
    assert "The cue is given only to paper." in " ".join(pages)
    numbers = list(map(int, re.findall(r"(?<!paper’s )Figure (\d+)\. [A-Zn]", " ".join(pages))))
    assert list(dict.fromkeys(numbers)) == list(range(1, max(numbers) + 1))


@pytest.mark.parametrize("run", ["main", "frozen"])
def test_a_records_settings_are_those_of_its_measurements(run):
    settings = seqreach.load(RECORDED / run).settings["cells"]
    made = description.StageRecord.read(RECORDED / run / "data", "cells").measurements
    assert settings["points"] == sum(each.settings.get("points", 0) for each in made)
    assert settings["sampled_tokens"] == sum(
        each.settings.get("sampled_tokens", 0) for each in made
    )


def test_the_design_of_the_record_fits_the_frozen_tables(here):
    design = yaml.safe_load((tiny.ROOT / "config/record.yaml").read_text())
    (here / "config").symlink_to(tiny.ROOT / "config")
    described = tiny.described(design | {"include": str(RECORDED / "frozen")})
    hashes = {
        source.name: source.content
        for source in description.Description.of(resolve(design)).sources
    }
    frozen = description.read(RECORDED / "frozen").sources
    assert len(frozen) == 2 and all(hashes[each.name] == each.content for each in frozen)
    assert described.cells.points == 200_000 and described.cramming.cued[0] == "paper"


def design_of(folder):
    """The config that the Makefile measures a folder of the record with."""
    if folder.parent.name == "parts":
        return yaml.safe_load(Path(f"config/record/{folder.name}.yaml").read_text())
    design = yaml.safe_load(Path("config/record/paper-search.yaml").read_text())
    m, n, first, targets = map(int, folder.name.split("-"))
    design["cramming"] |= {"m": [m], "lengths": [n], "first_target": first, "targets": targets}
    return design


def trials_of(config):
    """The length of a growing search's trial is 0."""
    names = ([each.name for each in entries] for entries in (config.models, config.sources))
    growing = description.Description.of(config).growing
    for curve in config.cramming.curves(*names) if "cramming" in config.stages else []:
        search = curve.condition.name
        lengths = [0] if search in growing else config.cramming.lengths_of(curve.condition.variant)
        for n, target in product(lengths, curve.numbers):
            yield curve.model, curve.source, search, curve.m, n, target


def trials_in(run):
    rows = pd.concat([run.data["cramming"], run.data["reaches"].assign(n=0)])
    columns = ["model", "source", "search", "m", "n", "target"]
    return list(rows[columns].itertuples(index=False, name=None))


def test_the_record_holds_what_its_config_asks_for_and_no_more(here):
    design = yaml.safe_load((tiny.ROOT / "config/record.yaml").read_text())
    (here / "results").mkdir()
    (here / "results/recorded").symlink_to(RECORDED)
    (here / "config").symlink_to(tiny.ROOT / "config")
    config, run = resolve(design), seqreach.load(RECORDED / "main")
    frozen, *folders = map(Path, design["include"])
    assert sorted(folders) == sorted(Path("results/recorded").glob("pa*/*"))
    parts = [resolve(part) for part in map(design_of, folders) if "law" not in part]
    asked = [trial for each in [config, *parts] for trial in trials_of(each)]
    assert sorted(asked + trials_in(seqreach.load(frozen))) == sorted(trials_in(run))
    stored = description.read(RECORDED / "main")
    assert (stored.seed, stored.support) == (config.seed, config.support)
    for included in design["include"]:
        for name, rows in seqreach.load(included).data.items():
            rows = rows.dropna(axis=1, how="all")
            assert rows.empty or len(rows.merge(run.data[name][rows.columns])) == len(rows), name


def test_every_reach_of_our_own_texts_has_its_witness_and_no_other_is_shipped():
    shipped = []
    for path in RECORDED.glob("main/measurements/reach/*/*/*/*"):
        witnesses, (model, source) = Witnesses.load(path), path.parts[-4:-2]
        first, m = int(re.search(r"-(\d+)to", path.name)[1]), witnesses.prompts.shape[1]
        how = (model, source, witnesses.dtype, witnesses.temperature or 0, m)
        shipped += [(*how, *each) for each in enumerate(witnesses.claimed_lengths, first)]
    reaches = seqreach.load(RECORDED / "main").data["reaches"].fillna({"temperature": 0})
    own = reaches.query("source not in ('pg19-excerpts', 'words')")
    own = own[["model", "source", "dtype", "temperature", "m", "target", "reach"]]
    assert sorted(shipped) == sorted(own.itertuples(index=False, name=None))
    assert {path.name for path in RECORDED.glob("main/measurements/*")} == {"reach", "prove"}


@pytest.mark.slow
def test_the_recorded_witnesses_and_proofs_of_the_smallest_model_verify(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    patterns = ("reach/pythia-14m/prose/*/*", "reach/pythia-14m/many/*/*-m64-*", "prove/*")
    files = [path for each in patterns for path in (RECORDED / "main/measurements").glob(each)]
    command = [sys.executable, "-m", "seqreach", "verify", *files]
    assert len(files) == 3 and subprocess.run(command).returncode == 0


def test_the_ceiling_is_drawn_and_told_where_the_searches_met_it():
    run = seqreach.load(RECORDED / "main")
    assert len(run.tables["blocked"].query("blocked_fp32 > 0")) > 1
    assert [ax.get_title().split()[0] for ax in run.figures["ceiling"].axes] == ["pythia-14m"] * 2
    longest = run.data["reaches"].query("m == 64")
    ended = (longest["stopped_by"] == "lead").sum()
    paper = " ".join(tiny.pdf_text(RECORDED / "main/paper.pdf").split())
    assert f"{ended} of {len(longest)} searches" in paper


@pytest.mark.slow
def test_pythias_tokenizer_never_produces_a_blocked_ordinary_token(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    tokenizer = transformers.AutoTokenizer.from_pretrained("EleutherAI/pythia-14m")
    blocked = seqreach.load(RECORDED / "main").data["blocked"]
    tokens = blocked.query("model == 'pythia-14m' and most_lead < 0.001 and ordinary")["token"]
    assert len(tokens) == 213
    assert not [token for token in tokens if token in tokenizer(tokenizer.decode(token)).input_ids]


def test_the_papers_counts_follow_from_the_recorded_rows():
    data = seqreach.load(RECORDED / "main").data
    paper = " ".join(tiny.pdf_text(RECORDED / "main/paper.pdf").split())
    ran_out = (data["reaches"]["stopped_by"] == "effort").sum()
    assert f"Of {len(data['reaches'])} growing searches, {ran_out} ended" in paper
    blocked = data["blocked"].query("model == 'pythia-14m' and most_lead < 0.001 and ordinary")
    ceiling = math.log(0.5) / math.log(1 - len(blocked) / data["exact"]["choices"].max())
    assert f"draw on {len(blocked)} of those" in paper and f"at most {ceiling:.0f}," in paper


def test_the_recorded_results_are_small_and_name_no_folder():
    files = [path for path in RECORDED.rglob("*") if path.is_file()]
    assert 0 < sum(path.stat().st_size for path in files) < 12e6
    assert not [path for path in files if path.suffix == ".json" and '"/' in path.read_text()]


def test_the_table_of_stops_shows_one_token_and_its_file_names_all():
    run = seqreach.load(RECORDED / "main")
    blocked = run.data["reaches"].query("source == 'many' and token.notna()")
    assert all(token in "".join(run.tables["stops"]["tokens"]) for token in blocked["token"])
    more = len(blocked.drop_duplicates(["token", "twin"])) - 1
    assert more > 1 and f"and {more} more" in (RECORDED / "main/tables/stops.md").read_text()
