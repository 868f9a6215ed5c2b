"""Whether more vectors reach further, in fp32, and `grow` beside its version 2 at commit 84b93d4.

Each search has a process of its own and one thread. Name rows to run only those. The comparison
needs the checkout's git history.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import common
import numpy as np

from seqreach.lm.handle import ModelHandle
from seqreach.texts import targets

ROOT, RELEASE = Path(__file__).parents[1], "84b93d4"
PYTHIA = "EleutherAI/pythia-{}m".format
ONE_SEARCH = """
import json, resource, sys, time
from pathlib import Path
import seqreach, torch

torch.set_flush_denormal(True)
model, options = json.load(sys.stdin)
options["texts"] = [Path(t) if isinstance(t, str) else t for t in options["texts"]]
started, wall = time.process_time(), time.perf_counter()
answer = seqreach.limit(model, collapse_whitespace=True, progress=False, **options)
busy = (time.process_time() - started) / (time.perf_counter() - wall)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps(answer | {"seconds": busy * answer["seconds"], "peak": peak}))
"""


def limit(model, texts, released=False, **options):
    options |= {} if released else {"dtype": "float32"}
    source = Path(scratch if released else ROOT, "src")
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
    asked = json.dumps([model, options | {"texts": texts}], default=str).encode()
    line = [sys.executable, "-c", ONE_SEARCH]
    answer = json.loads(subprocess.check_output(line, input=asked, env=environment))
    answer["n"] = np.array([reach["n"] for reach in answer["reaches"]])
    which = f"{model}, m = {answer['m']}{', released' * released}"
    print(
        f"{which}: {answer['n'].tolist()}, {answer['seconds']:.0f} s", file=sys.stderr, flush=True
    )
    return answer


@cache
def uniform(model, m, count, letters=False, steps=None):
    """The median reach. Tokens made of letters leave out those that a Pythia can hardly emit."""
    handle = ModelHandle.of(model)
    pool = targets.ordinary_tokens(handle.tokenizer, handle.vocab)
    if letters:
        pool = pool[[targets.decode(handle.tokenizer, [t]).strip().isalpha() for t in pool]]
    out = common.kept(args, model, f"m{m}-{steps or 'usual'}")
    return np.median(
        limit(model, targets.random(pool, count, args.seed), m=m, steps=steps, out=out)["n"]
    )


def doubling():
    medians = {2**k: uniform(PYTHIA(14), 2**k, 4 if k < 5 else 2, letters=True) for k in range(7)}
    ratio = medians[32] / medians[4] / 8
    yield "tokens a vector at m = 32 over m = 4, Pythia-14M", f"{ratio:.2f}"
    yield "median reaches at m = 1, 2, 4, ..., 64", ", ".join(f"{n:g}" for n in medians.values())


def families():
    for model, count in [(PYTHIA(70), 2), ("distilbert/distilgpt2", 1)]:
        few, many = uniform(model, 2, 4, letters=True), uniform(model, 16, count, letters=True)
        yield f"tokens a vector at m = 16 over m = 2, {model}", f"{many / few / 8:.2f}"


def smol():
    one, two = (uniform("HuggingFaceTB/SmolLM2-135M", m, 4) for m in (1, 2))
    yield "SmolLM2, the median at m = 2 over m = 1", f"{two / one:.2f}: {two:g} and {one:g}"


def bend():
    """If more steps straighten the line, its bend was the search's."""
    for steps in (300, 600):
        one, three = (uniform(PYTHIA(160), m, 2, True, steps) for m in (1, 3))
        yield (
            f"Pythia-160M, m = 3 over m = 1, in {steps} steps",
            f"{three / one:.2f}: {three:g} and {one:g}",
        )


def release():
    for model, count, every_m in [(PYTHIA(14), 8, range(1, 6)), (PYTHIA(70), 3, (1, 2))]:
        both = [
            [limit(model, args.text[:count], old, m=m) for old in (False, True)] for m in every_m
        ]
        reach = (f"{new['n'].mean() / old['n'].mean():.2f}" for new, old in both)
        time = (f"{new['seconds'] / old['seconds']:.2f}" for new, old in both)
        yield f"mean reach over version 2's at m = 1 to {max(every_m)}, {model}", ", ".join(reach)
        yield "CPU time over version 2's", ", ".join(time)


def memory():
    """With more steps than the 200 gradients that the optimiser keeps."""
    few, many = (limit(PYTHIA(14), args.text[:2], m=m, steps=220) for m in (3, 30))
    tokens = f"for {many['n'].mean() / few['n'].mean():.1f} times the tokens"
    yield (
        "peak memory at m = 30 over m = 3, Pythia-14M",
        f"{many['peak'] / few['peak']:.2f}, {tokens}",
    )


ROWS = {row.__name__: row for row in (doubling, families, smol, bend, release, memory)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
parser.add_argument("--text", nargs="+", type=Path, default=sorted(ROOT.glob("config/prose/*.txt")))
parser.add_argument("--keep", type=Path, help="a folder for the witnesses, to go on from")
parser.add_argument("--seed", type=int, default=1, help="of the targets; tuning used 0")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "src", "config"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as released_code:
        released_code.extractall(scratch, filter="data")
    print("| measure | measured |\n|---|---|")
    for name in args.rows or ROWS:
        for measure, value in ROWS[name]():
            print(f"| {measure} | {value} |", flush=True)
