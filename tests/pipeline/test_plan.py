import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import tiny
import yaml

import seqreach
from seqreach.errors import SeqreachError
from seqreach.pipeline import config_files, costs, machine
from seqreach.pipeline.plan import Plan
from seqreach.search.catalogue import SEARCHES


def plan(**settings):
    return Plan(settings)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"craming": {}}, "unknown config key 'craming' .did you mean 'cramming'"),
        ({"cramming": {"target": 3}}, "'cramming.target' .did you mean 'targets'"),
        ({"cramming": {"m": [0]}}, "cramming.m.0"),
        ({"cramming": {"lengths": ["autto"]}}, "cramming.lengths"),
        ({"cramming": 3}, "config cramming"),
        ({"preset": "fast"}, "not one of cpu, decoding, law, paper, proofs, quick, survey, typed"),
        ({"epsilon": float("nan")}, "epsilon must be a finite number"),
        ({"models": ["pythia-160"]}, "did you mean 'pythia-160m'"),
        ({"models": [{"name": "a b", "path": "x"}]}, "only letters"),
        ({"models": ["pythia-14m", {"name": "pythia-14m", "path": "x"}]}, "used twice"),
        ({"run": "../elsewhere"}, "only letters"),
        ({"sources": [{"name": "mine"}]}, "exactly one of"),
        ({"sources": [{"name": "mine", "path": "absent"}]}, "no such file"),
        ({"stages": ["cells"]}, "add support"),
        ({"cramming": {"targets": True}}, "cramming.targets must be a number"),
        ({"cramming": {"targets": 2.5}}, "cramming.targets must be a valid integer"),
        ({"cramming": {"searches": ["tunde"]}}, "did you mean 'tuned'"),
        ({"cramming": {"first_token": {"papr": "given"}}}, "first_token.papr, which is no search"),
        ({"cramming": {"first_token": "gvien"}}, "first_token must be 'predicted' or 'given'"),
        ({"cramming": {"steps": {"tunde": 5}}}, "steps.tunde, which is no search"),
        ({"cramming": {"searches": [{"name": "a", "base": "tuned", "bost": 1}]}}, "mean 'boost'"),
        ({"cramming": {"searches": [{"name": "a", "class": "absent:A"}]}}, "cannot import"),
        ({"cramming": {"searches": [{"name": "a", "class": "json:loads"}]}}, "not a subclass"),
        ({"models": [{"name": "a"}]}, "models.0 needs the key path"),
        ({"figures": {"formats": ["jpg"]}}, "figures.formats.0 must be 'pdf', 'png' or 'svg'"),
        ({"cluster": {"gpu_model": "a100; rm"}}, "cluster.gpu_model"),
        ({"redraw": "absent"}, "no data/run.json"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(SeqreachError, match=cause) as refusal:
        plan(**settings)
    assert "\n" not in str(refusal.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 10))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOMB, "expands to more than"),
        ("models: " + "[" * 5000 + "]" * 5000, "nested more than"),
        ("models: &self [*self]", "nested more than"),
        ("run: a\nmodels: [b", "line 2"),
        ("- a list", "must hold a mapping"),
        ("cramming: {m: [1]}\ncramming: {targets: 2}", "line 2: the key 'cramming' stands twice"),
        ("cluster: {max_runtime: 12:00:00}", "cluster.max_runtime must be"),
    ],
    ids=["aliases", "nesting", "cycle", "syntax", "list", "twice", "time"],
)
def test_a_hostile_or_broken_config_file_gets_a_quick_refusal(here, text, cause):
    (here / "mine.yaml").write_text(text)
    with pytest.raises(SeqreachError, match=cause):
        seqreach.plan(configfile="mine.yaml")


def test_numbers_that_arrive_as_text_mean_the_same():
    as_text = plan(
        copying={"learning_rate": "1e-3"}, cramming={"m": ["1"]}, cells={"points": "5e4"}
    )
    typed = plan(copying={"learning_rate": 0.001}, cramming={"m": [1]}, cells={"points": 50_000})
    assert as_text.jobs == typed.jobs


@pytest.mark.parametrize(
    ("change", "new_jobs"),
    [
        ({"epsilon": 0.1, "cells": {"floor": -30}}, {}),
        ({"compute": {"threads": 4, "batch_tokens": 7}, "cache_dir": "elsewhere"}, {}),
        ({"cramming": {"lengths": ["auto", 9], "searches": ["grow", "paper"]}}, {"cram": 2}),
        (
            {"cramming": {"m": {"grow": [1, 6], "paper": [1, 2]}}},
            {"reach": 2, "pilot": 2, "cram": 8},
        ),
        ({"cramming": {"steps": {"grow": 7}}}, {"reach": 10}),
        ({"cramming": {"before": "So"}}, {"reach": 10, "pilot": 2, "cram": 8}),
        ({"cramming": {"targets_per_job": 8}}, {"reach": 30}),
        ({"copying": {"learning_rate": 0.1}}, {"finetune": 1, "copy": 1}),
        ({"copying": {"lengths": [7]}}, {"copy": 1}),
        ({"cells": {"rule": "nearest"}}, {"count": 2, "sample": 1}),
        ({"support": {"angle_states": 9}}, {"support": 1, "count": 2, "sample": 1}),
    ],
)
def test_a_change_adds_exactly_the_jobs_that_depend_on_it(change, new_jobs):
    before, after = plan().jobs, plan(**change).jobs
    assert Counter(job.kind for path, job in after.items() if path not in before) == new_jobs


def test_adding_a_model_keeps_the_others_jobs():
    assert plan().jobs.keys() < plan(models=["pythia-70m", "pythia-14m"]).jobs.keys()


def test_paths_follow_the_content_of_models_and_texts_not_their_place(model_folder, tmp_path):
    def cells(folder, text):
        settings = tiny.config(folder, sources=[{"name": "mine", "path": str(text)}])
        return {job.path for job in plan(**settings).of_kind("cram")}

    original = cells(model_folder, tiny.PROSE[0])
    moved = shutil.copytree(model_folder, tmp_path / "moved")
    assert cells(moved, shutil.copy(tiny.PROSE[0], tmp_path)) == original
    assert not cells(moved, tiny.PROSE[1]) & original
    tiny.save(moved, tiny.network(initializer_range=0.1))
    assert not cells(moved, tiny.PROSE[0]) & original


def test_a_changed_hyperparameter_changes_that_searchs_paths_alone(monkeypatch):
    class Tuned(seqreach.Tuned):
        boost: float = 11

    before = plan(preset="cpu").jobs
    monkeypatch.setitem(SEARCHES, "tuned", Tuned)
    new = [path for path in plan(preset="cpu").jobs if path not in before]
    assert len(new) == 3 and all("/tuned/" in path for path in new)


def test_the_paper_preset_is_priced_with_the_network_off(here, command, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    answer = json.loads(command("plan", "--config", "preset=paper", "--json")[1])
    assert answer["jobs"] == 1727 and len(answer["models"]) == 11 and not list(here.iterdir())
    assert answer["gpu_hours"] == pytest.approx(sum(m["gpu_hours"] for m in answer["models"]))
    assert 100 < answer["gpu_hours"] < 10_000 < answer["cpu_hours"]
    assert "pythia-2.8b" in command("plan", "--config", "preset=paper", "cramming={m: [1]}")[1]


def test_requests_grow_with_the_model_the_job_and_the_attempt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paper = plan(preset="paper")
    estimate = costs.Costs(on_gpu=True)
    cells = {(j.model.name, j.settings.setup.m): j for j in reversed(paper.of_kind("cram"))}
    small, large, longer = cells["pythia-160m", 1], cells["pythia-1b", 1], cells["pythia-1b", 5]
    assert estimate.memory(small, 1) < estimate.memory(large, 1) < estimate.memory(large, 2)
    assert estimate.runtime(small, 1) < estimate.runtime(large, 1) < estimate.runtime(longer, 1)
    assert estimate.runtime(longer, 1) < estimate.runtime(longer, 2)
    assert estimate.runtime(longer, 20) == paper.config.cluster.max_runtime
    assert sum(job.settings.points for job in paper.of_kind("count")) == 11 * 50_000_000


@pytest.mark.parametrize(("visible", "count"), [(None, 3), ("2,0", 2), ("", 0), ("-1", 0)])
def test_gpus_are_counted_within_those_visible(tmp_path, monkeypatch, visible, count):
    monkeypatch.setenv("PATH", tiny.fake_gpus(tmp_path, 3))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.count_gpus() == count


def test_the_conda_environment_has_the_pinned_versions():
    environment = yaml.safe_load((tiny.ROOT / "envs/environment.yaml").read_text())
    pinned = (tiny.ROOT / "envs/requirements.txt").read_text().splitlines()
    assert set(environment["dependencies"][-1]["pip"]) < set(pinned)


TYPED = """
run: 2026-13-01
models: [{name: 2.10, path: org/model, revision: 0123456}]
cluster: {<<: {account: 01234}, partition: 1.0}
copying: {learning_rate: 3.0e-4}
cramming:
  # targets: 3
"""


def test_a_config_means_what_was_typed(here):
    (here / "mine.yaml").write_text(TYPED)
    config = Plan(config_files.from_arguments(["mine.yaml"], ["seed=007"])).config
    assert (config.run, config.seed, config.copying.learning_rate) == ("2026-13-01", 7, 3e-4)
    assert (config.models[0].name, config.models[0].revision) == ("2.10", "0123456")
    assert (config.cluster.account, config.cluster.partition) == ("01234", "1.0")
    assert config.cramming == plan(models=[{"name": "own", "path": "org/model"}]).config.cramming


def test_the_rules_get_what_was_typed_and_not_what_snakemake_made_of_it(here):
    (here / "mine.yaml").write_text(TYPED.replace("2026-13-01", "1.50"))
    command = [sys.executable, "-m", "seqreach", "run", "fetch", "-n", "--configfile", "mine.yaml"]
    assert "results/1.50/measurements/fetch/2.10-" in subprocess.getoutput(shlex.join(command))


def test_a_config_that_gets_the_older_searches_says_so():
    with pytest.warns(seqreach.SeqreachWarning, match="`cramming` gets searches"):
        plan(cramming={"lengths": [4]})


def test_a_cue_for_one_search_plans_what_two_runs_would():
    def paths(searches, first_token):
        cramming = {"searches": searches, "first_token": first_token}
        return plan(stages=["cramming"], cramming=cramming).jobs.keys()

    apart = paths(["paper"], "given") | paths(["grow"], "predicted")
    assert paths(["paper", "grow"], {"paper": "given"}) == apart
    assert paths(["paper", "grow"], "given") != apart


@pytest.mark.parametrize(("cued", "expected"), [("paper", "predicted"), ("grow", "given")])
def test_predictions_take_the_cue_of_the_search_that_they_are_compared_with(cued, expected):
    cramming = {"searches": ["paper", "grow"], "first_token": {cued: "given"}}
    jobs = plan(preset="law", cramming=cramming).of_kind("predict")
    assert {job.settings.first_token for job in jobs} == {expected}


def test_without_a_knob_the_law_stage_only_predicts():
    planned = plan(preset="law", law={"bits": [], "free": []})
    assert planned.of_kind("predict") and not planned.of_kind("confined")


def test_only_the_presets_that_test_the_paper_measure_in_fp32():
    def dtypes(**settings):
        return {job.settings.setup.dtype for job in plan(**settings).of_kind("reach", "cram")}

    own = [{"name": "own", "path": "org/model"}]
    assert dtypes() == dtypes(preset="paper") == dtypes(preset="quick", models=own) == {"float32"}
    assert dtypes(preset="survey") == dtypes(models=own) == {"auto"}


def test_no_test_sees_the_checkouts_results():
    assert not Path.cwd().is_relative_to(tiny.ROOT)


def test_imported_as_a_module_it_takes_the_config_that_it_is_handed(model_folder, here):
    settings = tiny.config(model_folder, run="handed", stages=["support"])
    module = (
        f"module ours:\n    snakefile: {str(tiny.ROOT / 'Snakefile')!r}\n    config: {settings}\n"
    )
    (here / "Snakefile").write_text(f"{module}use rule * from ours as ours_*\n")
    line = [sys.executable, "-m", "snakemake", "ours_table2", "--cores", "1"]
    subprocess.run(line, check=True, capture_output=True)
    assert [path.name for path in (here / "results").iterdir()] == ["handed"]
    assert (here / "results/handed/tables/table2.csv").is_file()


def test_unset_cluster_keys_leave_the_sites_defaults_alone(model_folder, here):
    settings = tiny.config(model_folder, stages=["support"], cluster={"partition": "ours"})
    defaults = ["--default-resources", "slurm_account=lab", "slurm_partition=long"]
    printed = tiny.run_workflow(here, settings, "table2", "-n", *defaults)
    (resources,) = re.findall(r"rule measure_support:.*?resources: (.*?)\n", printed, re.DOTALL)
    assert "slurm_account=lab" in resources and "slurm_partition=ours" in resources


def test_a_redraw_never_replaces_another_runs_data(here):
    shutil.copytree(tiny.ROOT / "results/recorded/typed/data", "results/shared/data")
    with pytest.raises(SeqreachError, match="results/shared holds a run's data"):
        plan(run="shared", redraw=str(tiny.ROOT / "results/recorded/quick"))


def test_null_in_quotation_marks_is_text(here):
    (here / "mine.yaml").write_text('cramming: {before: "null"}\ncache_dir: null')
    assert config_files.from_arguments(["mine.yaml"], ["run=null"]) == {
        "cramming": {"before": "null"},
        "cache_dir": None,
        "run": None,
    }


def test_the_paper_preset_gives_the_first_token_to_the_papers_search_alone():
    jobs = plan(preset="paper").of_kind("cram", "reach")
    ways = {(job.settings.variant.name, job.settings.setup.first_token) for job in jobs}
    assert ways == {("paper", "given"), ("grow", "predicted")}
