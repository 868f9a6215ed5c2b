"""What the workflow says, and refuses, before it starts any job."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import tiny

from seqreach.errors import SeqreachError


class MockHub(BaseHTTPRequestHandler):
    """Knows one model, which is gated."""

    def do_GET(self):
        listed = self.path == "/api/models/org/gated"
        self.send_response(200 if listed else 403 if "gated" in self.path else 404)
        self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
        self.end_headers()
        files = [{"rfilename": name} for name in ("config.json", "model.safetensors")]
        self.wfile.write(json.dumps({"siblings": files}).encode() * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_every_gated_or_missing_model_is_named_before_any_compute(model_folder, tmp_path):
    settings = tiny.config(model_folder)
    settings["models"] += [{"name": name, "path": f"org/{name}"} for name in ("gated", "absent")]
    server = HTTPServer(("127.0.0.1", 0), MockHub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
    try:
        printed = tiny.run_workflow(
            tmp_path, settings, status=2, env=hub | {"HF_HOME": str(tmp_path)}
        )
    finally:
        server.shutdown()
        server.server_close()
    assert re.search("org/gated is gated.*hf auth login", printed)
    assert re.search("org/absent.* unknown", printed) and "To leave a model out" in printed
    assert "Traceback" not in printed and not (tmp_path / "results").exists()


def test_a_misspelt_key_stops_the_workflow_with_one_line(tmp_path):
    printed = tiny.run_workflow(tmp_path, {"modles": []}, status=2)
    assert printed.splitlines()[-1].endswith("unknown config key 'modles' (did you mean 'models'?)")
    assert "Traceback" not in printed and not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cramming": {"lengths": [64]}}, "context window of 64"),
        ({"cramming": {"before": "far too long " * 20}}, "with a context of"),
        ({"cramming": {"chat": True}}, "has no chat template"),
        ({"copying": {"max_length": 31}}, "context window of 64"),
        ({"sources": [{"name": "brief", "path": "."}]}, "source brief is too short"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*begin with the same")
def test_lengths_and_texts_that_do_not_fit(model_folder, tmp_path, monkeypatch, change, cause):
    monkeypatch.chdir(tmp_path)
    for index in range(4):
        (tmp_path / f"{index}.txt").write_text("Too brief.")
    with pytest.raises(SeqreachError, match=cause):
        tiny.check_before_start(tiny.config(model_folder, **change))


def test_the_paper_preset_states_its_cost_without_a_gpu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"preset": "paper", "cache_dir": "empty", "sources": ["random"]}
    settings["models"] = ["pythia-160m", "gemma-3-1b"]
    cost = pytest.warns(UserWarning, match=r"estimated [\d,]{5,} CPU core-hours")
    with cost, pytest.raises(SeqreachError, match=r"(?s)gemma-3-1b.*pythia-160m"):
        tiny.check_before_start(settings)


@pytest.mark.slow
def test_the_paper_dag_is_complete_without_any_download(tmp_path):
    settings = {"preset": "paper", "cache_dir": "cache"}
    printed = tiny.run_workflow(tmp_path, settings, "--dry-run", "--quiet", "rules")
    jobs = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", printed, re.M)}
    curves = 11 * 3 * 5  # of each search: models, sources, values of m
    assert jobs["reach"] == curves
    assert (jobs["pilot"], jobs["cram"], jobs["count_cells"]) == (curves, 7 * curves, 110)
    assert jobs["finetune"] == 11 and jobs["typeset"] == 1
    assert not (tmp_path / "cache").exists()


@pytest.mark.slow
def test_a_workstations_gpus_are_found_and_a_job_without_its_gpu_fails(model_folder, tmp_path):
    settings = tiny.config(model_folder, stages=["support"], compute={"device": "auto"})
    env = {"PATH": tiny.fake_gpus(tmp_path, 2), "CUDA_VISIBLE_DEVICES": "98,99"}
    printed = tiny.run_workflow(tmp_path, settings, "table2", status=1, env=env)
    assert re.search(r"Provided resources: gpu=\D*2\b", printed) and "gpu=1" in printed
    assert "this job was promised a GPU" in printed
