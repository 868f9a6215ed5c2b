"""The searches on a GPU: their speed by batch and precision, and what TF32 does to their results.

Speed is measured on random weights in the shapes of two Pythias, so it needs no download.
"""

from functools import partial
from pathlib import Path
from unittest import mock

import baselines
import common
import numpy as np
import torch
import transformers

import seqreach
from seqreach.lm import devices, kernels
from seqreach.lm.handle import ModelHandle
from seqreach.texts.targets import Targets

SHAPES = {"Pythia-160M": (768, 12, 12, 50_304), "Pythia-1.4B": (2048, 24, 16, 50_304)}
SMALL_SHAPES = {"small": (32, 2, 4, 500)}


def products(name):
    """`float32` switches the tensor cores off."""
    return mock.patch.object(
        kernels, "has_tf32", kernels.has_tf32 if name == "tf32" else lambda _: False
    )


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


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


def rate(engine, wanted, steps):
    """Tokens a second, forward and back, in one batch."""
    take_steps = common.stepping(engine, wanted, steps)
    take_steps()
    return wanted.lengths.sum() * steps / common.timed(take_steps)[0]


def speeds(title, shape, tokenizer, args):
    handle = ModelHandle.of(network_of(shape, args.device), tokenizer)
    n, counts, steps = (8, [1, 2], 2) if args.small else (512, [1, 8, 32], 3)
    tokens = np.random.default_rng(0).integers(3, shape[-1], size=(max(counts), n))
    model = handle.load_on(torch.device(args.device))
    loop = partial(baselines.paper, model, tokens[0], 0, 3 * steps)
    loop()
    row(title, "a plain loop", "float32", f"{n * (3 * steps + 1) / common.timed(loop)[0]:.0f}")
    searches = seqreach.Paper(), seqreach.Grow(first_bits=100)
    for name in ("float32", "tf32", "bfloat16"):
        model = handle.load_on(torch.device(args.device), name) if name == "bfloat16" else model
        for search in searches:
            with products(name):
                engine = common.engine(model, search, tokenizer)
                rates = [rate(engine, Targets.of(tokens[:count]), steps) for count in counts]
            row(title, search.title(), name, *(f"{each:.0f}" for each in rates))


def results(model, tokenizer, args):
    """Of the same targets and seeds."""
    count, scale = (2, 100) if args.small else (32, 1)
    wanted = common.uniform(model, tokenizer, count)
    for search, m, n in [
        (seqreach.Grow(steps=300 // scale), 2, 40),
        (seqreach.Tuned(steps=300 // scale), 2, 10),
        (seqreach.Paper(steps=600 // scale), 2, 6),
    ]:
        for name in ("float32", "tf32"):
            with products(name):
                found = common.engine(model, search, tokenizer, m=m).run(wanted.cut(n))
            reached = (found["lengths"] * found["success"]).float().mean()
            row(
                search.title(),
                name,
                f"{reached:.1f} of {n}",
                f"{found['steps'].float().mean():.0f}",
            )


parser = common.parser(__doc__, "model" if Path("model").is_dir() else "EleutherAI/pythia-14m")
parser.add_argument("--small", action="store_true", help="sizes for a CPU")
parser.set_defaults(device="cuda")
args = parser.parse_args()

with devices.exact_arithmetic():
    model, tokenizer, _ = common.load(args)
    row("search", "products", "mean reach", "mean steps")
    results(model, tokenizer, args)
    row("shape", "search", "products", "tokens a second, for more and more targets")
    for title, shape in (SMALL_SHAPES if args.small else SHAPES).items():
        speeds(title, shape, tokenizer, args)
