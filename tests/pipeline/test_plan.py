import json
import re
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
from seqreach import machine
from seqreach.errors import SeqreachError
from seqreach.pipeline import config_files
from seqreach.runs.config import resolve
from seqreach.search.catalogue import SEARCHES
from seqreach.store import formats


def plan(*rules, **settings):
    """The measuring jobs, by their outputs."""
    return {str(j.output[0]): j for j in tiny.jobs_of(settings, *rules) if tiny.is_measuring(j)}


def asked(*rules, **settings):
    return [job.params.settings for job in plan(*rules, **settings).values()]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"craming": {}}, "unknown config key 'craming' .did you mean 'cramming'"),
        ({"cramming": {"target": 3}}, "'cramming.target' .did you mean 'targets'"),
        ({"cramming": {"m": [0]}}, "cramming.m.0"),
        ({"cramming": {"lengths": ["autto"]}}, "cramming.lengths"),
        ({"cramming": 3}, "config cramming"),
        (
            {"preset": "fast"},
            "not one of cpu, decoding, law, norms, paper, proofs, quick, survey, typed",
        ),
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
        ({"models": [{"name": "a", "path": "a/b", "revision": 42798}]}, "revision must be text"),
        ({"cramming": {"parts": [{"models": ["other"]}]}}, "'other' is not one of this run's"),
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
        ("cramming: {m: [1]}\ncramming: {targets: 2}", 'line 2: found duplicate key "cramming"'),
        ("run: 2026-13-01", "put quotation marks round"),
    ],
    ids=["aliases", "nesting", "cycle", "syntax", "list", "twice", "date"],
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
    assert as_text.keys() == typed.keys()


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
        ({"cramming": {"targets_per_job": 8}}, {"reach": 20, "sample_targets": 2}),
        ({"copying": {"learning_rate": 0.1}}, {"finetune": 1, "evaluate_copying": 1}),
        ({"copying": {"lengths": [7]}}, {"evaluate_copying": 1}),
        ({"cells": {"rule": "nearest"}}, {"count_cells": 2, "sample_cells": 1}),
        (
            {"support": {"angle_states": 9}},
            {"measure_support": 1, "count_cells": 2, "sample_cells": 1},
        ),
    ],
)
def test_a_change_adds_exactly_the_jobs_that_depend_on_it(change, new_jobs):
    before, after = plan(), plan(**change)
    assert Counter(job.rule.name for path, job in after.items() if path not in before) == new_jobs


def test_adding_a_model_keeps_the_others_jobs():
    assert plan().keys() < plan(preset="quick", models=["pythia-70m", "pythia-14m"]).keys()


def test_paths_follow_the_content_of_models_and_texts_not_their_place(model_folder, tmp_path):
    def cells(folder, text):
        settings = tiny.config(folder, sources=[{"name": "mine", "path": str(text)}])
        return plan("cram", **settings).keys()

    original = cells(model_folder, tiny.PROSE[0])
    moved = shutil.copytree(model_folder, tmp_path / "moved")
    assert cells(moved, shutil.copy(tiny.PROSE[0], tmp_path)) == original
    assert not cells(moved, tiny.PROSE[1]) & original
    tiny.save(moved, tiny.network(initializer_range=0.1))
    assert not cells(moved, tiny.PROSE[0]) & original


@pytest.mark.slow
def test_the_paper_preset_is_priced_with_the_network_off(here, command, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    answer = json.loads(command("plan", "--config", "preset=paper", "--json")[1])
    assert (
        answer["jobs"] == 1727 and len(answer["models"]) == 11 and not (here / "results").exists()
    )
    assert answer["gpu_hours"] == pytest.approx(sum(m["gpu_hours"] for m in answer["models"]))
    assert 100 < answer["gpu_hours"] < 10_000 < answer["cpu_hours"]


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


def test_a_cue_for_one_search_plans_what_two_runs_would():
    def paths(searches, first_token):
        cramming = {"searches": searches, "first_token": first_token}
        return plan(stages=["cramming"], cramming=cramming).keys()

    apart = paths(["paper"], "given") | paths(["grow"], "predicted")
    assert paths(["paper", "grow"], {"paper": "given"}) == apart
    assert paths(["paper", "grow"], "given") != apart


@pytest.mark.parametrize(("cued", "expected"), [("paper", "predicted"), ("grow", "given")])
def test_predictions_take_the_cue_of_the_search_that_they_are_compared_with(cued, expected):
    cramming = {"searches": ["paper", "grow"], "first_token": {cued: "given"}}
    predictions = asked("predict_reaches", preset="law", cramming=cramming)
    assert {each.first_token for each in predictions} == {expected}


def test_only_the_presets_that_test_the_paper_measure_in_fp32():
    def dtypes(**settings):
        return {each.setup.dtype for each in asked("reach", "cram", **settings)}

    own = [{"name": "own", "path": "org/model"}]
    assert (
        dtypes()
        == dtypes(preset="paper", models=own)
        == dtypes(preset="quick", models=own)
        == {"float32"}
    )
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


@pytest.mark.parametrize("logs", ["", "logs/fetch"])
def test_a_redraw_never_replaces_another_runs_data(here, logs):
    shutil.copytree(tiny.recorded("typed") / "data", "results/shared/data")
    Path("results/shared", logs).mkdir(parents=True, exist_ok=True)
    with pytest.raises(SeqreachError, match="results/shared holds a run's data"):
        plan(run="shared", redraw=str(tiny.recorded("cpu")))
    with pytest.raises(SeqreachError, match="cannot include itself"):
        plan(run="shared", include="results/shared")


def test_a_changed_hyperparameter_changes_that_searchs_paths_alone(monkeypatch):
    class Tuned(seqreach.Tuned):
        boost: float = 11

    before = plan(preset="cpu")
    monkeypatch.setitem(SEARCHES, "tuned", Tuned)
    new = [path for path in plan(preset="cpu") if path not in before]
    assert len(new) == 3 and all("/tuned/" in path for path in new)


def test_requests_grow_with_the_model_the_job_and_the_attempt():
    def requests(model, m, attempt=1):
        cramming = {"m": [m], "lengths": [50 * m], "searches": ["paper"]}
        only = {"stages": ["cramming"], "sources": ["random"], "compute": {"device": "cuda"}}
        (job,) = plan("cram", preset="paper", models=[model], cramming=cramming, **only).values()
        job.attempt = attempt
        return job.resources.mem_mb, job.resources.runtime

    small, large, longer = (
        requests("pythia-160m", 1),
        requests("pythia-410m", 1),
        requests("pythia-410m", 5),
    )
    again = requests("pythia-410m", 5, attempt=2)
    assert small[0] < large[0] < again[0] and small[1] < large[1] < longer[1] < again[1]
    assert requests("pythia-160m", 1, attempt=20)[1] == 1440


def test_a_config_means_what_was_typed(here):
    (here / "mine.yaml").write_text('cramming: {before: "null"}\nfigures:\n  # width: 3\n')
    words = ["copying={row_tokens: null}", "cluster={account: 01234}", "seed=007"]
    config = resolve(config_files.read(["mine.yaml"], words))
    assert (config.cramming.before, config.copying.row_tokens) == ("null", None)
    assert (config.cluster.account, config.seed, config.figures.width) == ("01234", 7, 7)


def test_without_a_knob_the_law_stage_only_predicts():
    rules = {job.rule.name for job in plan(preset="law", law={"bits": [], "free": []}).values()}
    assert "predict_reaches" in rules and "confined_reach" not in rules


def test_the_paper_preset_gives_the_first_token_to_the_papers_search_alone():
    searches = asked("cram", "reach", preset="paper", models=["pythia-160m"], sources=["pg19"])
    ways = {(each.variant.name, each.setup.first_token) for each in searches}
    assert ways == {("paper", "given"), ("grow", "predicted")}
    source = searches[0].targets.source
    assert (source.dataset, source.from_middle) == ("yurakuratov/pg19_valid_1k_chunks", True)


def test_a_config_with_its_own_models_gets_full_effort_and_what_it_says():
    own = {"models": [{"name": "own", "path": "org/model"}], "cramming": {"lengths": [4]}}
    searches = asked("reach", "cram", **own)
    efforts = {(each.variant.name, each.recipe.steps, len(each.numbers)) for each in searches}
    assert efforts == {("grow", 300, 20), ("paper", 3000, 20)}


@pytest.mark.parametrize(
    ("groups", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b\n0::/", "memory/a/b/memory.limit_in_bytes")],
)
def test_a_control_groups_memory_limit_holds(here, groups, file):
    for name, text in [("proc/self/cgroup", groups), (f"sys/fs/cgroup/{file}", "123000000\n")]:
        formats.write_text(here / name, text)
    formats.write_text(here / "sys/fs/cgroup/a/b/memory.max", "max\n")
    assert machine.memory_mb(here) == 123


def test_every_rule_has_a_description_of_its_own(here):
    listing = tiny.run_workflow(here, {}, "--list-rules").splitlines()
    rules = dict(line.split(" ", 1) for line in listing if re.match(r"\w+( \(|$)", line))
    assert rules.keys() > tiny.COMPUTING | {"figure2", "table1", "tidy_cells"}
    assert len(set(rules.values())) == len(rules)


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["--touch"], "needs a finished run"), (["--config", "cramming.targets=3"], "top-level key")],
)
def test_what_snakemake_would_answer_with_a_traceback_gets_one_line(command, words, cause):
    status, _, said = command("run", "--cores", "1", *words)
    assert status == 2 and cause in said and len(said.splitlines()) == 1
