"""`grow` beside an earlier release, with one core for each at the same time. It prints a table.

Each measurement is a process of its own, which runs this file on one of the two sources.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub.constants import HF_HOME

ROOT = Path(__file__).parents[1]
LARGE, LONG = "EleutherAI/pythia-1b", 800
# With the number of texts that each gets.
SMALL = {"EleutherAI/pythia-70m": 6, "EleutherAI/pythia-160m": 2, "openai-community/gpt2": 2}
SMALL["HuggingFaceTB/SmolLM2-135M"] = 2
TIMED_STEPS = 5  # the first warms up, three are rough where they can be, and one is exact


class Enough(BaseException):
    """Ends a search before its judge."""


def searched(model, dtype, texts, passes=None, **settings):
    """The CPU time and the tokens at each pass that takes a gradient, and then the result."""
    import seqreach

    marks = []

    class Watched(seqreach.Grow):
        def start(self, model, noise):
            watch(type(model))
            return super().start(model, noise)

    def watch(kind):
        if (forward := kind.forced_states).__name__ == "marked":
            return

        def marked(self, prompts, tokens):
            if prompts.requires_grad:
                marks.append((time.process_time(), tokens.numel()))
                if passes is not None and len(marks) > passes:
                    raise Enough
            return forward(self, prompts, tokens)

        kind.forced_states = marked

    try:
        options = {"dtype": dtype, "collapse_whitespace": True, "progress": False}
        return marks, seqreach.limit(model, texts=texts, search=Watched(**settings), **options)
    except Enough:
        return marks, None


def speed(marks):
    """Tokens a second, without the first step."""
    return sum(tokens for _, tokens in marks[1:-1]) / (marks[-1][0] - marks[1][0])


def steps(dtype, texts):
    marks, _ = searched(LARGE, dtype, texts[:1], TIMED_STEPS, steps=TIMED_STEPS)
    return {"tokens a second": speed(marks), "CPU seconds before the first step": marks[0][0]}


def memory(dtype, texts):
    """The first step makes every copy of the weights that a search keeps."""
    import transformers

    tokens = transformers.AutoTokenizer.from_pretrained(LARGE)(texts[0].read_text()).input_ids
    marks, _ = searched(LARGE, dtype, [tokens[:LONG]], 1, steps=1, first_bits=100)
    assert marks[0][1] == LONG
    return {f"peak GB at {LONG} tokens": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def reaches(model, texts):
    marks, result = searched(model, "auto", texts[: SMALL[model]], steps=args.steps)
    found = np.array([row["n"] for row in result.rows])
    stalls = int((found < np.median(found) / 2).sum())
    return {"tokens a second": speed(marks), "mean reach": found.mean(), "stalls": stalls}


def compare(sources, measure, subject):
    """Unfinished work goes to a cache of each process's own."""
    command = [sys.executable, __file__, "--measure", measure, subject, "--steps", str(args.steps)]
    with tempfile.TemporaryDirectory() as cache:
        shared = os.environ | {"OMP_NUM_THREADS": "1", "HF_HOME": HF_HOME}
        running = [
            subprocess.Popen(
                [*command, "--text", *args.text],
                env=shared | {"PYTHONPATH": str(source), "XDG_CACHE_HOME": f"{cache}/{number}"},
                stdout=subprocess.PIPE,
            )
            for number, source in enumerate(sources)
        ]
        then, now = (json.loads(process.communicate()[0]) for process in running)
    for name in now:
        ratio = f"{now[name] / then[name]:.2f}" if then[name] else "-"
        whose = subject if measure == "reaches" else f"{LARGE}, {subject}"
        print(f"| {whose} | {name} | {then[name]:.4g} | {now[name]:.4g} | {ratio} |", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--release", default="932334b")
parser.add_argument("--text", nargs="+", type=Path, required=True, help="six long texts")
parser.add_argument("--steps", type=int, default=100, help="on the small models")
parser.add_argument("--only", choices=["steps", "memory", "reaches"], help="one part of the table")
parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
args = parser.parse_args()

if args.measure:
    measures = {each.__name__: each for each in (steps, memory, reaches)}
    print(json.dumps(measures[args.measure[0]](args.measure[1], args.text)))
    sys.exit()

with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["git", "archive", "-o", f"{folder}/a.tar", args.release], cwd=ROOT, check=True)
    with tarfile.open(f"{folder}/a.tar") as archive:
        archive.extractall(folder, filter="data")
    print(f"| model | measure | {args.release} | today | ratio |\n|---|---|---|---|---|")
    cases = [("steps", "float32"), ("steps", "auto"), ("memory", "float32")]
    for case in [*cases, *(("reaches", model) for model in SMALL)]:
        if args.only in (None, case[0]):
            compare([Path(folder, "src"), ROOT / "src"], *case)
