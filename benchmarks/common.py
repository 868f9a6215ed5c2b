"""What the benchmarks share: their inputs, and this machine's matrix-product rate."""

import argparse
import time
from pathlib import Path

import torch

from seqreach.bundle import CONFIG
from seqreach.lm import devices, kernels
from seqreach.lm.handle import ModelHandle
from seqreach.search.base import Setup
from seqreach.search.finding import engine_class
from seqreach.texts import files, targets
from seqreach.texts.targets import Targets


def parser(description, model):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=model)
    parser.add_argument("--text", nargs="+", type=Path, default=sorted(CONFIG.glob("prose/*.txt")))
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    return parser


def load(args, dtype="float32"):
    """The model, its tokenizer, and the texts as targets."""
    torch.set_flush_denormal(True)
    torch.set_num_threads(args.threads)
    handle, device = ModelHandle.of(args.model), devices.choose(args.device)
    print(f"{args.model} on {devices.describe(device)}, {args.threads} threads", flush=True)
    tokenizer = handle.tokenizer
    texts = [targets.encode(tokenizer, targets.clean(files.read_text(f))) for f in args.text]
    return handle.load_on(device, dtype), tokenizer, Targets.of(texts)


def kept(args, model, name):
    """Where a search's witnesses go, so that a benchmark that is run again need not repeat it."""
    return args.keep and args.keep / f"{model.rpartition('/')[2]}-{name}.safetensors"


def uniform(model, tokenizer, count):
    return Targets.of(
        targets.random(targets.ordinary_tokens(tokenizer, model.vocab), count, seed=0)
    )


def engine(model, search, tokenizer=None, **setup):
    return engine_class(search)(model, tokenizer, search, Setup(**setup))


def stepping(engine, wanted, steps):
    """A function that takes the first steps of one batch, without its start or its judge."""
    work = engine.prepare(wanted)
    first = engine.start(work, torch.arange(len(wanted), device=engine.model.device))

    def take_steps():
        batch = first
        for _ in range(steps):
            (batch,) = engine.step(work, batch)

    return take_steps


def timed(work):
    """(seconds, result)"""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    started = time.perf_counter()
    result = work()
    wait()
    return time.perf_counter() - started, result


def product_rates(device, size=2048):
    """fp32 operations a second in a large product: stock, and with the kernel that we use."""
    a, b = torch.randn(2, size, size, device=device)
    ours = kernels.FrozenLinear(b, None, pack=True)
    products = {"torch.mm": lambda: a @ b, "our kernel": lambda: ours.forward(a)}
    return {
        name: 2 * size**3 / sorted(timed(product)[0] for _ in range(11))[5]
        for name, product in products.items()
    }


def shares(operations_a_second, rates):
    parts = (
        f"{operations_a_second / r:.0%} of {name} ({r / 1e9:.0f})" for name, r in rates.items()
    )
    return f"{operations_a_second / 1e9:.0f} GFLOP/s: " + ", ".join(parts)
