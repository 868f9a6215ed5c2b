"""Format version 4. The archive holds files that commit 932334b really wrote."""

import json

import pytest
import tiny
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import seqreach
from seqreach.lm.handle import ModelHandle

RESULTS = ["limit", "blocked", "typed", "sweep", "cram", "shortest"]
FITTED = ["n50_least_squares", "r2"]


@pytest.fixture
def settings(here):
    return tiny.unpack("932334b", here)


def stored(name):
    with safe_open(f"{name}.safetensors", "numpy") as file:
        return file.metadata(), json.loads(file.metadata()["details"])


def test_its_files_verify_against_the_folder_as_it_was_hashed_then(settings, here):
    files = [*here.glob("*.safetensors"), *here.glob("results/*/measurements/[cr]*/*/*/*/*.s*")]
    answer = seqreach.verify(files)
    assert answer["verified"] and all(file["model_matches"] for file in answer["files"])
    assert stored("limit")[0]["revision"] != answer["files"][0]["revision"]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_with_all_that_it_showed(settings, name):
    then, now = stored(name)[1]["result"]["values"], seqreach.load(f"{name}.safetensors")
    key = "targets" if now.command == "cram" else "reaches"
    for old, new in zip(then.pop(key), now[key], strict=True):
        old |= {"stopped_by": "lead"} if old.get("stopped_by") == "proof" else {}
        assert {column: new[column] for column in old} == old
    if name == "sweep":  # which targets were solved at each length was not stored
        then = {key: then[key] for key in ("n50", "cells", "status")}
    # The sigmoid is fitted again on opening, and its last digits depend on the processor.
    then |= {key: pytest.approx(then[key], rel=1e-7) for key in FITTED if then.get(key)}
    assert {key: now[key] for key in then} == then


def test_its_proofs_are_read_as_leads(settings):
    assert stored("blocked")[1]["stops"][0]["stopped_by"] == "proof"
    assert seqreach.load("blocked.safetensors").rows[0]["stopped_by"] == "lead"


def test_an_edited_n50_is_never_shown_and_an_edited_text_fails(settings):
    (metadata, details), true = stored("limit"), seqreach.load("limit.safetensors")["n50"]
    values = details["result"]["values"]
    values["n50"], values["reaches"][0]["n"], values["reaches"][0]["text"] = 500, 50, "Forged."
    save_file(
        load_file("limit.safetensors"), "e.safetensors", metadata | {"details": json.dumps(details)}
    )
    assert (
        seqreach.load("e.safetensors")["n50"]
        == seqreach.fit("e.safetensors")["curves"][0]["n50"]
        == true
    )
    assert seqreach.compare("limit.safetensors", "e.safetensors")["difference"] == 0
    assert seqreach.verify("e.safetensors")["files"][0]["misstated"] == ["text"]


def test_a_search_goes_on_from_its_witnesses(settings, here):
    then = seqreach.load("limit.safetensors")
    now = seqreach.limit("model", texts=sorted(here.glob("texts/*")), start=then, steps=2)
    assert (now.table["reach"] >= then.table["reach"]).all()


def test_its_run_goes_on_and_repeats_only_the_search_that_has_changed(settings, here, monkeypatch):
    then = {name: table.copy() for name, table in seqreach.load("results/tiny").data.items()}
    loaded, load = [], ModelHandle.load_on
    monkeypatch.setattr(ModelHandle, "load_on", lambda *given: loaded.append(1) or load(*given))
    assert tiny.searched(settings) == {("grow", number) for number in range(4)}
    # Both automatic lengths need the model's window. No other job but that of `grow` loads it.
    assert len(loaded) == 3
    now = seqreach.load("results/tiny").data
    for name in ("cramming", "support", "volumes", "predictions"):
        assert (
            now[name]
            .drop(columns="tokens_passed", errors="ignore")
            .equals(then[name].drop(columns="tokens_passed", errors="ignore"))
        )
    assert seqreach.load("results/tiny/older/grow-3").data["reaches"].equals(then["reaches"])
    assert tiny.pending(settings) == []
