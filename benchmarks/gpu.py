"""Every stage and search on a GPU against the CPU, then speed against the plain baseline.

It needs no network, and none of Snakemake, datasets, matplotlib or Typst.
"""

import argparse
import os
import runpy
import sys
import tempfile
from functools import partial
from pathlib import Path

import baselines
import common
import numpy as np
import torch
import transformers

import seqreach
from seqreach.bundle import CONFIG, ROOT
from seqreach.errors import exit_on_error
from seqreach.lm import devices
from seqreach.lm.handle import ModelHandle
from seqreach.lm.model import LanguageModel
from seqreach.runs import measurements, searches
from seqreach.runs.config import ModelEntry
from seqreach.runs.stages import Cells
from seqreach.search.catalogue import Recipe, Variant
from seqreach.texts.sources import Source
from seqreach.texts.targets import Targets

SHAPES = {"Pythia-160M": (768, 12, 12, 50_304), "Pythia-1.4B": (2048, 24, 16, 50_304)}
SMALL_SHAPES = {"small": (32, 2, 4, 500)}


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
    answer = seqreach.verify(files, device="cpu")
    claimed = sum(file["claimed"] for file in answer["files"])
    outcome = "decode" if answer["verified"] else "FAIL"
    print(f"{claimed} witnesses from {device}; on the CPU they {outcome}")
    return faults + ["witnesses"] * (not answer["verified"])


def network_of(shape, device):
    dim, layers, heads, vocab = shape
    config = transformers.GPTNeoXConfig(
        hidden_size=dim,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        intermediate_size=4 * dim,
        vocab_size=vocab,
    )
    with torch.device(device):
        return transformers.GPTNeoXForCausalLM(config)


def benchmark(name, shape, device, small):
    vocab = shape[-1]
    model = LanguageModel(network_of(shape, device), torch.device(device), name, "random")
    count, n, steps = (2, 8, 2) if small else (32, 256, 4)
    wanted = Targets.of(np.random.default_rng(0).integers(vocab, size=(count, n)))
    for autocast in ("none", "bf16"):
        loop = partial(baselines.paper, model, wanted.tokens[0], 0, 5 * steps, autocast)
        loop()
        plain = n * (5 * steps + 1) / common.timed(loop)[0]
        for search in (seqreach.Paper(steps=steps), seqreach.Tuned(steps=steps)):
            engine = common.engine(model, search, autocast=autocast)
            for engine.batch_tokens in (1024, 4096, 16_384):
                engine.run(wanted.part(0, 1))
                rate = count * n * (steps + 1) / common.timed(partial(engine.run, wanted))[0]
                cells = [
                    name,
                    autocast,
                    search.title(),
                    engine.batch_tokens,
                    f"{rate:.0f}",
                    f"{rate / plain:.1f}",
                ]
                print(f"| {' | '.join(map(str, cells))} |", flush=True)


def time_grow(name, shape, device, small, tokenizer):
    """One target and many, in each dtype."""
    handle = ModelHandle.of(network_of(shape, device), tokenizer)
    n, steps = (8, 2) if small else (256, 20)
    for dtype in ("float32", "bfloat16", "float16"):
        model = handle.load_on(torch.device(device), dtype)
        engine = common.engine(model, seqreach.Grow(steps=10 * steps, first_bits=100), tokenizer)
        for count in (1, 2 if small else 32):
            wanted = Targets.of(np.random.default_rng(0).integers(3, shape[-1], size=(count, n)))
            take_steps = common.stepping(engine, wanted, steps)
            take_steps()
            rate = count * n * steps / common.timed(take_steps)[0]
            print(f"| {name} | {dtype} | grow | {count} x {n} | {rate:.0f} | |", flush=True)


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
    print("| shape | autocast | search | batch_tokens | token-steps a second | over the baseline |")
    for title, sizes in (SMALL_SHAPES if args.small else SHAPES).items():
        benchmark(title, sizes, args.device, args.small)
        time_grow(title, sizes, args.device, args.small, ModelHandle.of(place).tokenizer)
sys.exit(f"FAILED: {', '.join(failed)}" if failed else 0)
