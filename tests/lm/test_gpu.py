import os
import subprocess
import sys

import pytest
import tiny
import torch

from seqreach.lm import devices

# What a bare GPU machine lacks. Marked absent, each is neither found nor imported.
WITHOUT = ["snakemake", "datasets", "typst", "matplotlib", "pyarrow", "jsonschema", "peft"]
WITHOUT += ["ruamel"]


REFUSED = """
import pytest, torch
from seqreach.lm import seeds

here, cpu = torch.ones(3, device="standin"), torch.ones(3)
assert (here + torch.tensor(2.0))[torch.tensor([0, 2])].tolist() == [3, 3]
for fault in (
    lambda: here + cpu,
    lambda: cpu[here.long()],
    lambda: torch.rand(3, device="standin", generator=seeds.generator(0)),
    lambda: torch.rand(3, generator=seeds.generator(0, device="standin")),
    here.numpy,
):
    with pytest.raises((RuntimeError, TypeError)):
        fault()
"""
EVERY_JOB = """
import sys, tiny
from seqreach.runs.measurements import read

settings = tiny.every_stage(sys.argv[1])
for count in (2, 3):  # the second takes targets from the first
    settings["cramming"]["targets"] = count
    for job in tiny.pending(settings):
        tiny.run_job(job)
        if "gpu" in job.resources.keys():
            print(job.rule.name, read(job.output[0])[1]["provenance"]["device"])
"""


def on_the_second_device(script, *arguments, **environment):
    command = [sys.executable, tiny.ROOT / "tests/second_device.py", script, *arguments]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


@pytest.mark.slow
def test_the_second_device_refuses_what_cuda_refuses(here):
    (here / "script.py").write_text(REFUSED + "print('refused')")
    assert on_the_second_device("script.py") == "refused\n"


@pytest.mark.slow
def test_every_job_runs_on_the_second_device(model_folder, here):
    (here / "script.py").write_text(EVERY_JOB)
    printed = on_the_second_device("script.py", model_folder, SEQREACH_DEVICE="standin")
    assert set(printed.splitlines()) == {f"{rule} standin" for rule in tiny.COMPUTING}


@pytest.mark.slow
def test_the_scripts_for_a_gpu_run_small_on_the_second_device(model_folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules |= dict.fromkeys({WITHOUT})"
    )
    options = ["--device", "standin", "--small", "--model", model_folder]
    script = tiny.ROOT / "benchmarks/gpu.py"
    printed = on_the_second_device(script, *options, PYTHONPATH=str(tmp_path))
    assert all(f"ok: {kind}" in printed for kind in ("cram", "reach", "count", "copy", "outputs"))
    assert "on the CPU they decode" in printed
    printed = on_the_second_device(
        script.with_stem("gpu_speed"), *options, PYTHONPATH=str(tmp_path)
    )
    assert "| grow | tf32 |" in printed and "| small | grow | bfloat16 |" in printed


@pytest.mark.gpu
def test_a_job_gets_a_numbered_gpu():
    with devices.claim(wants_gpu=True) as device:
        assert torch.zeros(1, device="cuda").device == device


@pytest.mark.gpu
def test_the_workflow_runs_on_a_gpu(model_folder, tmp_path):
    tiny.run_workflow(tmp_path, tiny.config(model_folder, compute={"device": "auto"}))
    assert torch.cuda.get_device_name() in (tmp_path / "results/tiny/provenance.json").read_text()


WAITS = """
import tiny, torch
from torch.utils._python_dispatch import TorchDispatchMode
from seqreach import Grow

class Waits(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name, options = operation.overloadpacket.__name__, options or {}
        result = operation(*arguments, **options)
        here = [x for x in torch.utils._pytree.tree_leaves(arguments) if getattr(x, "is_cuda", 0)]
        masks = [x for x in here[1:] if x.dtype == torch.bool and name.startswith("index")]
        is_copy = name == "_to_copy" and bool(here) != result.is_cuda
        self.count += bool(here and name in ("_local_scalar_dense", "nonzero") or masks)
        self.count += is_copy and not options.get("non_blocking")
        return result

device = torch.device("standin", 0)
model = tiny.language_model(tiny.network("llama"), device)
assert model.stream_scales  # measured once, at the first step
for temperature in (None, 1):
    engine = tiny.engine(model, Grow(steps=40), m=4, temperature=temperature)
    work, batch = tiny.first_batch(engine, tiny.random_tokens(8, 30), list(range(8)))
    for _ in range(20):
        engine.widths(work, batch)  # it waits only for a batch that is new
        with Waits() as waits:
            batch, *ended = engine.step(work, batch)
            engine.widths(work, batch)
        print("" if ended else waits.count)
"""


@pytest.mark.slow
def test_a_step_of_grow_waits_for_the_device_twice(here):
    (here / "script.py").write_text(WAITS)
    printed = on_the_second_device("script.py", PYTHONPATH=str(tiny.ROOT / "tests"))
    assert set(printed.split()) == {"2"} and len(printed.split()) > 30
