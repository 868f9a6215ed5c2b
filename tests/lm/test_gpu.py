import os
import subprocess
import sys

import pytest
import tiny
import torch

from seqreach.lm import devices

# What a bare GPU machine lacks. Marked absent, each is neither found nor imported.
WITHOUT = ["snakemake", "datasets", "typst", "matplotlib", "pyarrow", "jsonschema", "peft"]


@pytest.mark.slow
def test_the_script_of_make_test_gpu_runs_small_on_a_cpu(model_folder, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules |= dict.fromkeys({WITHOUT})"
    )
    options = ["--device", "cpu", "--small", "--model", model_folder]
    printed = subprocess.check_output(
        [sys.executable, tiny.ROOT / "benchmarks/gpu.py", *options],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        text=True,
    )
    assert all(f"ok: {kind}/" in printed for kind in ("cram", "reach", "count", "copy", "outputs"))
    assert "on the CPU they decode" in printed and "| small | bf16 | tuned |" in printed


@pytest.mark.gpu
def test_a_job_gets_a_numbered_gpu():
    with devices.claim(gpus=1) as device:
        assert torch.zeros(1, device="cuda").device == device


@pytest.mark.gpu
def test_the_workflow_runs_on_a_gpu(model_folder, tmp_path):
    tiny.run_workflow(tmp_path, tiny.config(model_folder, compute={"device": "auto"}))
    assert torch.cuda.get_device_name() in (tmp_path / "results/tiny/provenance.json").read_text()
