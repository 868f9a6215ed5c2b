"""How dependable `grow` is, and how it compares with version 1 of it, at commit 1ca5a20.

Both versions run through `seqreach.limit`, each in a process of its own on one thread. Name rows to
run only those. This needs the checkout's git history.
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

import numpy as np

ROOT, RELEASE = Path(__file__).parents[1], "1ca5a20"
PYTHIA_70M, SMOL = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"
MODELS = [PYTHIA_70M, "EleutherAI/pythia-160m", SMOL, "openai-community/gpt2"]
ONE_SEARCH = """
import json, resource, sys, time
from pathlib import Path
import seqreach, torch

torch.set_flush_denormal(True)
model, options = json.loads(sys.argv[1])
options["texts"] = options.get("texts") and list(map(Path, options["texts"]))
started, wall = time.process_time(), time.perf_counter()
answer = seqreach.limit(model, collapse_whitespace=True, progress=False, **options)
busy = (time.process_time() - started) / (time.perf_counter() - wall)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(json.dumps(answer | {"seconds": busy * answer["seconds"], "peak": peak}))
"""


@cache
def limit(model, released=False, books=0, **options):
    if books:
        options["texts"] = list(map(str, args.text[:books]))
    source = Path(scratch if released else ROOT, "src")
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", ONE_SEARCH, json.dumps([model, options | {"seed": args.seed}])]
    answer = json.loads(subprocess.check_output(command, env=environment))
    answer["n"] = np.array([reach["n"] for reach in answer["reaches"]])
    options.pop("texts", None)
    which = f"{model}, version {1 if released else 2}, {books or ''} {options}"
    print(
        f"{which}: {answer['n'].tolist()}, {answer['seconds']:.0f} s", file=sys.stderr, flush=True
    )
    return answer


def stalls():
    """Only a token with a twin excuses a short reach."""
    for model in args.models or MODELS:
        answer = limit(model, random=args.random)
        short = answer["n"] < np.median(answer["n"]) / 2
        excused = np.array([reach["twin"] is not None for reach in answer["reaches"]])
        counts = (
            f"{(short & ~excused).sum()} of {len(short)}, and {(short & excused).sum()} at a twin"
        )
        yield f"random targets under half their median, {model}", counts


def vectors():
    one, three = limit(SMOL, random=args.random), limit(SMOL, random=args.few, m=3)
    yield "SmolLM2, random targets, n50 at m = 3 over m = 1", f"{three['n50'] / one['n50']:.2f}"


def time_to_reach():
    """Fewer steps are tried until they fall short, and the time is interpolated."""
    for model, targets in [(PYTHIA_70M, {"books": args.few}), (SMOL, {"random": args.few})]:
        if model not in (args.models or MODELS):
            continue
        old, tried = limit(model, released=True, **targets), []
        for steps in (100, 200, 300, 450):
            tried.append(limit(model, steps=steps, **targets))
            if tried[-1]["n"].mean() >= old["n"].mean():
                break
        means, seconds = np.transpose([(each["n"].mean(), each["seconds"]) for each in tried[-2:]])
        ratio = np.interp(old["n"].mean(), means, seconds) / old["seconds"]
        side = "at most " if len(tried) == 1 else "over " if means[-1] < old["n"].mean() else ""
        yield f"CPU time to version 1's mean reach, {model}", f"{side}{ratio:.2f}"


def auto():
    old = limit(PYTHIA_70M, released=True, books=args.few)
    new = limit(PYTHIA_70M, books=args.few, steps="auto")
    steps = np.mean([reach["steps"] for reach in new["reaches"]])
    ratio = f"{new['n'].mean() / old['n'].mean():.2f}, in {steps:.0f} steps"
    yield "mean reach with --steps auto over version 1's, Pythia-70M", ratio


def memory():
    small = "EleutherAI/pythia-14m"
    for more, sizes in [("targets", [(20, 30), (200, 30)]), ("steps", [(4, 300), (4, 3000)])]:
        one, ten = (limit(small, random=count, steps=steps)["peak"] for count, steps in sizes)
        yield f"peak memory at ten times the {more}, Pythia-14M", f"{ten / one:.2f}"


ROWS = {row.__name__: row for row in (stalls, vectors, time_to_reach, auto, memory)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
parser.add_argument("--text", nargs="+", type=Path, default=sorted(ROOT.glob("config/prose/*.txt")))
parser.add_argument("--models", nargs="+", help="in place of all four")
parser.add_argument("--random", type=int, default=14, help="targets a model, for the stalls")
parser.add_argument("--few", type=int, default=6, help="targets for the other rows")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

with tempfile.TemporaryDirectory() as scratch:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "src", "config"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as released_code:
        released_code.extractall(scratch, filter="data")
    print("| measure | measured |\n|---|---|")
    for name in args.rows or ROWS:
        for measure, value in ROWS[name]():
            print(f"| {measure} | {value} |", flush=True)
