"""Whether witnesses hold in the model as transformers loads it, and what that costs.

`table` searches each model in fp32, as it loads, and as it loads at a temperature of 0.7.
`speed` times a step in half precision beside fp32, and beside a plain loop in the same dtype.
"""

import argparse
from functools import partial
from pathlib import Path

import baselines
import common
import numpy as np
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

import seqreach
from seqreach.bundle import CONFIG

TARGETS = {
    "EleutherAI/pythia-14m": 12,
    "EleutherAI/pythia-70m": 6,
    "EleutherAI/pythia-160m": 3,
    "HuggingFaceTB/SmolLM2-135M": 3,
}
WAYS = {"fp32": {"dtype": "float32"}, "own": {}, "sampled": {"temperature": 0.7}}


def emitted(net, prompt, tokens):
    """How many of the tokens plain `generate` gives."""
    said = net.generate(inputs_embeds=prompt[None], max_new_tokens=len(tokens), do_sample=False)[0]
    return int((said == tokens[: len(said)]).cumprod(0).sum())


def holds_otherwise(net, prompt, tokens):
    """Under teacher forcing, in a batch of two, with another attention kernel."""
    inputs = torch.cat([prompt, net.get_input_embeddings()(tokens[:-1])]).expand(2, -1, -1)
    with sdpa_kernel(SDPBackend.MATH):
        return torch.equal(net(inputs_embeds=inputs).logits[0, len(prompt) - 1 :].argmax(1), tokens)


@torch.no_grad()
def checked(net, result):
    """The tokens that `generate` emits, and whether each witness holds otherwise too."""
    pairs = zip(torch.tensor(result.prompts).to(net.dtype), result.tokens, strict=True)
    claims = [(prompt, torch.tensor(tokens)) for prompt, tokens in pairs if tokens]
    return sum(emitted(net, *each) for each in claims), [holds_otherwise(net, *c) for c in claims]


def table():
    titles = ["model", "dtype", "mean reach in fp32", "of that, emitted", "mean reach as it loads"]
    titles += ["of that, emitted", "whole otherwise", "over fp32", "at T = 0.7, over that"]
    print(f"| {' | '.join(titles)} | error of `predict` |\n{'|---' * 10}|", flush=True)
    for model in args.models or TARGETS:
        found, errors = {}, []
        for way, options in WAYS.items():
            options |= {"texts": args.text[: TARGETS.get(model, 3)], "collapse_whitespace": True}
            found[way] = seqreach.limit(model, out=common.kept(args, model, way), **options)
            predicted = seqreach.predict(model, progress=False, **options).table["reach"]
            reaches = found[way].table["reach"]
            errors.append(f"{np.median(abs(predicted - reaches) / reaches.clip(lower=1)):.0%}")
        net = transformers.AutoModelForCausalLM.from_pretrained(model)
        exact, own, sampled = (result.table["reach"] for result in found.values())
        (of_exact, _), (of_own, whole) = (checked(net, found[way]) for way in ("fp32", "own"))
        cells = [model.partition("/")[2], found["own"]["dtype"]]
        cells += [f"{exact.mean():.1f}", f"{of_exact / exact.sum():.0%}"]
        cells += [f"{own.mean():.1f}", f"{of_own / own.sum():.0%}", f"{sum(whole)} of {len(whole)}"]
        cells += [f"{own.mean() / exact.mean():.0%}", f"{sampled.mean() / own.mean():.0%}"]
        print(f"| {' | '.join(cells)} | {', '.join(errors)} |", flush=True)


def speed(n=96, steps=10, rounds=3):
    """The three take turns, so that a busy moment does not fall on one alone."""
    for name in args.models or ["HuggingFaceTB/SmolLM2-135M"]:
        args.model = name
        (exact, tokenizer, texts), (half, _, _) = (
            common.load(args, d) for d in ("float32", "auto")
        )
        wanted, search = texts.part(0, 2).cut(n), seqreach.Grow(steps=steps, first_bits=100)
        engines = [common.engine(model, search, tokenizer) for model in (exact, half)]
        works = [common.stepping(engine, wanted, steps) for engine in engines]
        works.append(partial(baselines.paper, half, wanted.tokens[0], 0, 0))  # one step
        seconds = [[common.timed(work)[0] for work in works] for _ in range(rounds + 1)][1:]
        in_fp32, in_half, plain = np.median(seconds, axis=0) / [2 * steps, 2 * steps, 1]
        print(
            f"{half.dtype_name}: {1 / in_half:.1f} steps a second, {in_fp32 / in_half:.2f} times "
            f"fp32's, and {plain / in_half:.1f} times the plain loop's"
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("measure", choices=["table", "speed"])
parser.add_argument("--models", nargs="+")
parser.add_argument("--text", nargs="+", type=Path, default=sorted(CONFIG.glob("prose/*.txt")))
parser.add_argument("--keep", type=Path, help="a folder for the witnesses, to go on from")
parser.add_argument("--device")
parser.add_argument("--threads", type=int, default=torch.get_num_threads())
args = parser.parse_args()

transformers.logging.set_verbosity_error()
torch.set_num_threads(args.threads)
torch.set_flush_denormal(True)
{"table": table, "speed": speed}[args.measure]()
