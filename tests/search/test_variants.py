"""Trying an idea without forking, with the very example of docs/own-search.md."""

import re
import sys
from importlib import import_module

import pytest
import tiny
import yaml

import seqreach

PAGE = (tiny.ROOT / "docs/own-search.md").read_text()
IDEA, CONFIG = re.findall(r"```(?:python|yaml)\n(.*?)```", PAGE, re.DOTALL)[:2]
IDEA = IDEA.replace("grows = True", "grows = False")  # so that all three try the same lengths


@pytest.fixture
def settings(model_folder, here, monkeypatch):
    (here / "ideas.py").write_text(IDEA)
    monkeypatch.syspath_prepend(here)
    monkeypatch.delitem(sys.modules, "ideas", raising=False)
    cramming = yaml.safe_load(CONFIG)["cramming"] | {"lengths": [1, 12]}
    return tiny.config(model_folder, stages=["cramming"], cramming=cramming)


def test_variants_get_their_own_curves_and_opening_the_run_imports_none(settings, here):
    tiny.run_workflow(here, settings, "n50")
    (here / "ideas.py").write_text("raise SystemExit('it was imported')")
    names = ["tuned", "gentle", "sign"]
    assert seqreach.load("results/tiny").tables["n50"]["search"].tolist() == names
    assert tiny.described({"redraw": "results/tiny"}).cramming.steps.keys() == set(names)
    assert seqreach.verify(list(here.glob("results/tiny/measurements/cram/*/*/sign/*")))["verified"]
    assert "ideas" not in sys.modules
    norms = seqreach.load("results/tiny").data["cramming"].groupby("search")["norm"].max()
    assert norms["gentle"] < norms["tuned"] / 3


def test_settings_and_source_decide_a_variants_paths(settings, here):
    def changed_searches():
        jobs = tiny.jobs_of(settings, "cram")
        return {job.params.settings.variant.name for job in jobs if job.output[0] not in before}

    before = tiny.paths(tiny.jobs_of(settings, "cram"))
    (here / "ideas.py").write_text(IDEA + "\nHELPER = 1\n")
    assert changed_searches() == {"sign"}
    settings["cramming"]["searches"][1]["step_size"] = 2
    assert changed_searches() == {"sign", "gentle"}


def test_python_takes_the_same_objects(settings, model_folder):
    for search in (seqreach.Tuned(step_size=1), import_module("ideas").SignDescent(rate=0.05)):
        found = seqreach.cram(model_folder, random=2, n=1, m=2, search=search, progress=False)
        assert found.table["success"].any()
    with pytest.raises(seqreach.SeqreachError, match="step_size must be greater than 0, not -1"):
        seqreach.Tuned(step_size=-1)


def test_a_typed_search_with_a_method_that_would_be_ignored_is_refused():
    class Mine(seqreach.Typed):
        def update(self, model, state, gradient, step):
            return {}

    with pytest.raises(seqreach.SeqreachError, match="Mine defines update"):
        seqreach.limit(tiny.network(), tiny.tokenizer(), random=1, search=Mine())
