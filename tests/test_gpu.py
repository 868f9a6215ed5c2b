import numpy as np
import pytest
import tiny
import torch

from seqreach.measure import cells, devices, support
from seqreach.measure.engine import Engine
from seqreach.measure.searches import Paper, Tuned

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")


@pytest.mark.parametrize("precision", ["none", "bf16", "fp16"])
@pytest.mark.parametrize("search", [Paper(steps=300), Tuned(steps=150)], ids=["paper", "tuned"])
def test_witnesses_found_on_a_gpu_decode_on_a_cpu(search, precision):
    net, tokens = tiny.network(), tiny.random_tokens(6, 2)
    results = Engine(tiny.language_model(net, CUDA), search, autocast=precision).run(tokens, 3)
    assert results["success"].any()
    for row in results["success"].nonzero()[:, 0]:
        assert tiny.plain_greedy(net, results["prompts"][row], 2) == tokens[row].tolist()


@pytest.mark.parametrize("search", [Paper(), Tuned()], ids=["paper", "tuned"])
def test_waits_for_the_host_do_not_grow_with_the_targets(search, recwarn):
    engine, tokens = Engine(tiny.language_model(device=CUDA), search), tiny.random_tokens(16, 30)
    tokens, waits = tokens.to(CUDA), []
    for count in (4, 16):
        batch = engine.step(engine.start(range(count), m=1), tokens, {})
        recwarn.clear()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            engine.step(batch, tokens, {})
        finally:
            torch.cuda.set_sync_debug_mode("default")
        waits.append(len(recwarn))
    assert 0 < waits[1] <= waits[0]


def test_the_geometry_agrees_with_the_cpu():
    found = []
    for device in (tiny.CPU, CUDA):
        model = tiny.language_model(device=device)
        box = support.measure(model, np.arange(2, 300), [{"length": 8, "count": 200}], 400, seed=0)
        ends = (torch.tensor(box[end][-1]) for end in ("low", "high"))
        decoder = cells.cube_decoder(model.head, *ends)
        sampled = cells.sample(decoder, torch.arange(64), 512, seed=0)["log_share"].mean()
        found.append((box["radius"], cells.count(decoder, 400_000, seed=0) / 400_000, sampled))
    for ours, theirs, tolerance in zip(*found, (1e-3, 2e-3, 0.2), strict=True):
        assert ours == pytest.approx(theirs, abs=tolerance)


def test_a_job_gets_a_numbered_gpu():
    with devices.claim(gpus=1) as device:
        assert torch.zeros(1, device="cuda").device == device


def test_the_workflow_runs_on_a_gpu(model_folder, tmp_path):
    tiny.run_workflow(tmp_path, tiny.config(model_folder, compute={"device": "auto"}))
    assert torch.cuda.get_device_name() in (tmp_path / "results/tiny/provenance.json").read_text()
