"""No path in a file that people share, no local name in a request, and no text kept for ever."""

import os
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
import tiny
import transformers

import seqreach
from seqreach.errors import SeqreachError
from seqreach.store import formats

QUICK = {"m": 4, "steps": 30, "progress": False}


@pytest.fixture
def private(here):
    folder = here / "home/someone"
    tiny.save(folder / "client-model")
    for place in (folder, folder / "more"):
        place.mkdir(exist_ok=True)
        (place / "case_7.txt").write_text(f"{len(place.name)} and the bread")
    return folder


@pytest.mark.parametrize("is_loaded", [False, True])
def test_shared_files_hold_names_and_no_paths(private, here, is_loaded):
    model, texts = (private / "client-model",), sorted(private.rglob("case_7.txt"))
    if is_loaded:
        model = transformers.AutoModelForCausalLM.from_pretrained(*model), tiny.tokenizer()
    result = seqreach.limit(
        *model, texts=texts, after="!", out="w.safetensors", csv="w.csv", **QUICK
    )
    seqreach.predict(*model, texts=texts, html="w.html", progress=False)
    seqreach.prove(*model, out="p.safetensors", progress=False)
    seqreach.export("w.safetensors", "adapters")
    shared = [*here.glob("[wp].*"), *here.glob("adapters/*/*")]
    assert len(shared) > 5 and not [file for file in shared if b"someone" in file.read_bytes()]
    assert result["model"] == "client-model"
    assert list(result.table["name"]) == ["case_7.txt", "case_7.txt (2)"]
    assert seqreach.verify("w.safetensors", model=private / "client-model")["verified"]


def test_a_runs_witnesses_proofs_and_tables_hold_no_path(private, here):
    cramming = {"searches": ["grow"], "steps": {"grow": 2}, "targets": 1}
    source = {"name": "cases", "label": "=1+1", "path": str(private / "case_7.txt")}
    options = {"stages": ["cramming", "proofs"], "sources": [source], "cramming": cramming}
    tiny.make_everything(tiny.config(private / "client-model", **options))
    run = here / "results/tiny"
    own = ("logs", "fetch")  # these stay with the run
    files = [f for f in run.rglob("*.*") if f.is_file() and not set(own) & set(f.parts)]
    assert len(files) > 30 and not [file for file in files if b"someone" in file.read_bytes()]
    cells = {c for f in run.rglob("*.csv") for c in pd.read_csv(f, dtype=str).to_numpy().ravel()}
    assert "'=1+1" in cells and "=1+1" not in cells


@pytest.mark.parametrize("origin", ["a local folder", "a model in memory"])
def test_verify_sends_no_local_name_to_the_hub(private, monkeypatch, origin):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(401)

        do_HEAD = do_GET

    model = (private / "client-model",)
    if origin == "a model in memory":
        model = transformers.AutoModelForCausalLM.from_pretrained(*model), tiny.tokenizer()
    seqreach.limit(*model, random=1, out="w.safetensors", **QUICK)
    seqreach.prove(*model, out="p.safetensors", progress=False)
    with tiny.mock_hub(Hub, monkeypatch):
        for file in ("w.safetensors", "p.safetensors"):
            with pytest.raises(SeqreachError, match=f"It was made from {origin}.*--model"):
                seqreach.verify(file)
        assert asked == []
        with pytest.raises(SeqreachError, match="hf auth login"):  # so the server does listen
            seqreach.limit("someone/else", random=1)
        assert asked


def test_only_the_files_that_are_loaded_identify_a_model(here):
    folder = tiny.save(here / "model")
    seqreach.limit("model", random=2, out="model/reach.safetensors", **QUICK)
    for name in ("notes.txt", "trainer_state.json", "README.md", "pytorch_model.bin"):
        (folder / name).write_text("{}")
    assert seqreach.verify("model/reach.safetensors")["verified"]
    (folder / "chat_template.jinja").write_text("{{ messages }}")
    assert seqreach.verify("model/reach.safetensors")["files"][0]["model_matches"] is False


def test_every_shard_identifies_a_model(here):
    folder = tiny.save(here / "model")
    (folder / "model.safetensors").unlink()
    revisions = set()
    for change in (0, 1):
        net = tiny.network()
        net.get_output_embeddings().weight.data[0, 0] += change
        net.save_pretrained(folder, max_shard_size="50KB")
        revisions.add(seqreach.predict(folder, random=1, progress=False)["revision"])
    assert len(revisions) == 2 and len(list(folder.glob("model-*.safetensors"))) > 1


def test_work_that_nobody_came_back_to_goes_after_a_month(model_folder, here, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
    for name, days in [("old", 31), ("recent", 29)]:
        file = here / f"cache/seqreach/{name}.unfinished/0-0-m1-n9.safetensors"
        formats.write_text(file, "someone's text")
        os.utime(file, (time.time() - days * 86400,) * 2)
    seqreach.limit(model_folder, random=1, out="w.safetensors", steps=1, progress=False)
    assert [each.name for each in (here / "cache/seqreach").iterdir()] == ["recent.unfinished"]


@pytest.mark.parametrize("name", ["export", "pdf", "png", "svg"])
def test_a_full_disk_is_one_line(model_folder, command, name):
    resource = pytest.importorskip("resource")
    seqreach.limit(model_folder, random=3, after="!", out="w.safetensors", **QUICK)
    arguments = ["compare", "w.safetensors", "w.safetensors", "--figure", f"f.{name}"]
    arguments = ["export", "w.safetensors", "adapters"] if name == "export" else arguments
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(formats, "check_writable", lambda *_: None)  # it fills up after this
            resource.setrlimit(resource.RLIMIT_FSIZE, (400, before[1]))
            status, _, said = command(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert status == 2 and said.count("\n") == 1 and "too large" in said
    assert not list(Path().glob("f.*")) and not Path("adapters").exists()
