"""Every stage and search on a GPU, against the CPU.

It needs no network, and none of Snakemake, datasets, matplotlib or Typst.
"""

import argparse
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import seqreach
from seqreach.bundle import CONFIG, ROOT
from seqreach.errors import exit_on_error
from seqreach.lm import devices
from seqreach.runs import measurements, searches
from seqreach.runs.config import ModelEntry
from seqreach.runs.stages import Cells
from seqreach.search.catalogue import Recipe, Variant
from seqreach.texts.sources import Source


def jobs(model, small):
    """Each script with its settings, after those that it builds on."""
    fetch = measurements.Fetch.of(ModelEntry(name="model", path=model), None)
    seeded, prose = {"model": fetch, "seed": 0}, Source(name="prose", path=str(CONFIG / "prose"))
    drawn = searches.Draw(**seeded, source=prose, content=prose.content, count=3 if small else 10)
    yield from [("fetch_model", fetch), ("sample_targets", drawn)]
    for name, steps in {"paper": 150, "tuned": 100, "grow": 100, "typed": 15}.items():
        variant = Variant(name=name)
        search = variant.build(steps // (5 if small else 1))
        asked = {"model": fetch, "targets": drawn, "variant": variant, "recipe": Recipe.of(search)}
        asked["setup"] = {"m": 2, "dtype": "float32"}
        if search.grows:
            yield "reach", searches.Reach(**asked)
        else:
            yield from (("cram", searches.Point(**asked, n=n)) for n in (2, 6))
    support = measurements.SampleStates(**seeded, prompts=[{"length": 32, "count": 200}])
    box = seeded | {"support": support, "rule": "argmax"}
    weights = measurements.Finetune(**seeded, max_length=10, steps=20, check_every=20)
    yield from {
        "measure_support": support,
        "count_cells": measurements.CountCells(**box, shard=0, points=20_000),
        "sample_cells": measurements.SampleCells(**box, sampled_tokens=48, points_per_token=64),
        "cut_plane": measurements.CutPlane(model=fetch, prompts=Cells().plane),
        "finetune": weights,
        "evaluate_copying": measurements.Copy(**seeded, weights=weights, lengths=[5, 10]),
        "count_outputs": measurements.CountOutputs(model=fetch, length=2),
    }.items()


class Named(dict):
    __getattr__ = dict.__getitem__


def run(script, settings, folder):
    """A script of the workflow, handed what Snakemake would hand it. Returns its output."""
    Path(folder).mkdir(exist_ok=True)
    output, log = f"{folder}/{settings.key}.safetensors", Path(folder, "log")
    inputs = Named(
        {name: f"{folder}/{each.key}.safetensors" for name, each in settings.inputs.items()}
    )
    handed = Named(input=inputs, output=[output], log=[log], params=Named(settings=settings))
    handed |= {"resources": {}, "threads": min(torch.get_num_threads(), 8)}
    try:
        runpy.run_path(str(ROOT / f"workflow/scripts/{script}.py"), {"snakemake": handed})
    except SystemExit:
        sys.exit(log.read_text())
    return output


# For each kind of job: what is compared, and by how much the devices may differ.
# Searches magnify rounding, and the samplers draw other numbers on a GPU.
COMPARED = {
    "cram": (lambda arrays, _: arrays["success"].mean(), {"atol": 0.4}),
    "reach": (lambda arrays, _: arrays["lengths"].mean(), {"rtol": 0.25, "atol": 1}),
    "support": (lambda arrays, _: np.r_[arrays["radius"], arrays["angle"]], {"rtol": 0.01}),
    "count": (lambda arrays, _: np.sort(arrays["counts"])[-5:], {"rtol": 0.15, "atol": 50}),
    "sample": (lambda arrays, _: np.median(arrays["log_share"]), {"atol": 1}),
    "plane": (lambda arrays, _: np.bincount(arrays["winners"].ravel()).max(), {"rtol": 0.02}),
    "finetune": (lambda _, details: details["checks"][0]["loss"], {"rtol": 0.05}),
    "copy": (lambda arrays, _: arrays["copied"], {"atol": 4}),
    "outputs": (lambda arrays, _: arrays["outputs"], {"rtol": 0.02}),
}


def check_stages(model, device, small):
    faults, files = [], []
    for script, settings in jobs(model, small):
        outputs = []
        for folder, where in [("reference", "cpu"), ("device", device)]:
            os.environ["SEQREACH_DEVICE"] = where
            outputs.append(run(script, settings, folder))
        if not settings.is_local:
            read, tolerance = COMPARED[settings.kind]
            cpu, gpu = (read(*measurements.read(output)) for output in outputs)
            agrees = np.allclose(gpu, cpu, **tolerance)
            name = f"{settings.kind} {settings.identity().get('search', '')}".strip()
            print(f"{'ok' if agrees else 'DIFFERS'}: {name}: {cpu} and {gpu}")
            faults += [name] * (not agrees)
            files += outputs[1:] * (script in ("cram", "reach"))
    for precision in ("bf16", "fp16"):
        files.append(f"{precision}.safetensors")
        try:
            seqreach.cram(
                model,
                random=4,
                n=2,
                m=2,
                steps=50,
                autocast=precision,
                dtype="float32",
                device=device,
                out=files[-1],
                progress=False,
            )
        except seqreach.SeqreachError as error:  # small Pythias overflow in fp16
            print(f"{precision}: {error}")
            faults += [files.pop()] * ("not finite" not in str(error))
    for dtype in ("bfloat16", "float16"):
        options = {"random": 4, "m": 4, "steps": 50, "device": device, "progress": False}
        files.append(seqreach.limit(model, dtype=dtype, **options))
    answer = seqreach.verify(files, device="cpu", model=model)
    claimed = sum(file["claimed"] for file in answer["files"])
    outcome = "decode" if answer["verified"] else "FAIL"
    print(f"{claimed} witnesses from {device}; on the CPU they {outcome}")
    return faults + ["witnesses"] * (not answer["verified"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--model", default="model" if Path("model").is_dir() else "EleutherAI/pythia-14m"
)
parser.add_argument("--device", default="cuda")
parser.add_argument("--small", action="store_true", help="sizes for a CPU")
args = parser.parse_args()

with exit_on_error(), devices.exact_arithmetic(), tempfile.TemporaryDirectory() as scratch:
    print(f"{devices.describe(devices.choose(args.device))}, torch {torch.__version__}")
    place = str(Path(args.model).resolve()) if Path(args.model).is_dir() else args.model
    os.chdir(scratch)
    failed = check_stages(place, args.device, args.small)
sys.exit(f"FAILED: {', '.join(failed)}" if failed else 0)
