"""How well `predict` foresees `grow`, how fast, and how near a coarse grid comes to its count.

Searches are kept in --store and never repeated. This needs the checkout's git history.
"""

import argparse
import math
import subprocess
from pathlib import Path

import common
import dimension
import numpy as np
import pandas as pd
import torch

import seqreach
from seqreach.commands import predicting, searching
from seqreach.commands.request import Options, Request
from seqreach.lm import surprisal
from seqreach.stats import prediction
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import ordinary_tokens

ROOT = Path(__file__).parents[1]
KINDS = ("prose", "random", "code", "digits")
SMALL, LARGE = "EleutherAI/pythia-14m", "EleutherAI/pythia-160m"
# Each model, with its targets of each kind.
FITTED = {
    SMALL: (6, 6, 6, 6),
    "EleutherAI/pythia-70m": (4, 4, 4, 4),
    LARGE: (1, 1, 1, 1),
    "HuggingFaceTB/SmolLM2-135M": (1, 1, 0, 0),
}
UNSEEN = {"distilbert/distilgpt2": (3, 3, 3, 3), "openai-community/gpt2": (1, 1, 1, 1)}
CODE = ["lm/model", "stats/curves", "commands/display", "lm/head", "commands/api", "lm/hub"]


def targets(kind, count, prose):
    """As keywords of `limit` and `predict`."""
    if kind == "random":
        return {"random": count}
    if kind == "prose":
        return {"texts": prose[:count], "collapse_whitespace": True}
    if kind == "digits":
        rows = np.random.default_rng(0).integers(10, size=(count, 1000))
        return {"texts": [" ".join(map(str, row)) for row in rows]}
    commands = (["git", "-C", ROOT, "show", f"1ca5a20:src/seqreach/{n}.py"] for n in CODE[:count])
    return {"texts": [subprocess.check_output(command, text=True) for command in commands]}


def searched(model, name, **options):
    path = args.store / f"{model.rpartition('/')[2]}-{name}.safetensors"
    if not path.exists():
        seqreach.limit(model, out=path, progress=False, **options)
    return Witnesses.load(path)


def measured(models, prose):
    """One row a target: its reach, and each token's cost under both predictors."""
    for name, counts in models.items():
        for kind, count in zip(KINDS, counts, strict=True):
            if not count:
                continue
            asked = targets(kind, count, prose)
            request = Request(name, None, Options(**asked))
            model, tokenizer = request.model, request.handle.tokenizer
            about = {"model": name, "kind": kind, "dim": model.dim, "size": model.body_parameters}
            (piece,), reaches = request.pieces(1), searched(name, kind, **asked).lengths
            for tokens, n in zip(piece.wanted.tokens, reaches, strict=True):
                start = torch.tensor(tokens[: min(2 * n + 20, model.room(1))])
                states = surprisal.unprompted_states(model, tokenizer, start)
                law = dimension.costs(torch.cat(list(model.head.logits(states))), start)
                bits = surprisal.unprompted(model, tokenizer, start)
                yield about | {"n": n, "dimension law": law, "surprisal": bits[None]}


def budgets(rows, costs):
    """Three ways to give a coordinate its budget, from the models that are there for fitting."""
    spent = [
        row[costs].cumsum(1).min(0)[row.n - 1 : row.n + 1].mean() / row.dim
        for _, row in rows.iterrows()
    ]
    by_size = pd.Series(np.log(spent), rows["size"]).groupby(level=0).median()
    exponent, level = np.polyfit(np.log(by_size.index / 1e8), by_size, 1)
    one, sizes = math.exp(by_size.mean()), (by_size.index.min(), by_size.index.max())
    return ({"unfitted": lambda size: 1} if costs == "dimension law" else {}) | {
        f"{one:.2f} for all models": lambda size: one,
        f"{math.exp(level):.2f} × (size / 1e8)^{exponent:.3f}": (
            lambda size: math.exp(level) * (np.clip(size, *sizes) / 1e8) ** exponent
        ),
    }


def errors():
    fitted = pd.DataFrame(measured(FITTED, args.text))
    rivals = {
        (costs, name): budget_of
        for costs in ("dimension law", "surprisal")
        for name, budget_of in budgets(fitted, costs).items()
    }
    rivals["surprisal", "that of `predict`"] = prediction.bits_a_coordinate
    _print_errors("the models that were fitted", fitted, rivals)
    if not args.only_fitted:
        unseen = pd.DataFrame(measured(UNSEEN, args.held_out or args.text))
        _print_errors("other models", unseen, rivals)


def _print_errors(title, rows, rivals):
    print(f"\nMedian errors on {title}\n\n| costs | budget | {' | '.join(KINDS)} | all |")
    for (costs, name), budget_of in rivals.items():
        guesses = [
            dimension.reach(r[costs], r.dim * budget_of(r["size"])) for _, r in rows.iterrows()
        ]
        off = (guesses / rows["n"] - 1).abs()
        medians = [*off.groupby(rows["kind"]).median()[list(KINDS)], off.median()]
        print(f"| {costs} | {name} | {' | '.join(f'{each:.0%}' for each in medians)} |")
    both = rows.assign(predicted=guesses).groupby(["model", "kind"], sort=False)[["n", "predicted"]]
    print(both.agg(list).to_string(), flush=True)


def time():
    request = Request(LARGE, None, Options(**targets("prose", 1, args.text), progress=False))
    loading, _ = common.timed(lambda: request.model)
    quick, _ = common.timed(lambda: predicting.predict(request, "prose", html=None))
    slow, _ = common.timed(lambda: searching.limit(request, "prose"))
    print(
        f"\nA prediction takes {quick:.1f} s, or 1/{slow / quick:.0f} of the search's {slow:.0f} s"
    )
    print(f"Either first takes {loading:.1f} s to load and probe the model")


def grid():
    request = Request(SMALL, None, Options(random=1))
    choices = len(ordinary_tokens(request.handle.tokenizer, request.model.vocab))
    for bits, steps in [(1, 300), (2, 300), (4, 300), (1, 1500)]:
        options = {"random": 20, "m": 2, "bits": bits, "steps": steps}
        reach = searched(SMALL, f"{bits}-bits-{steps}-steps", **options).lengths.mean()
        gap = bits * 2 * request.model.dim / (reach * math.log2(choices))
        print(f"{bits} bits, {steps} steps: mean reach {reach:.2f}, exact bound / bits {gap:.1f}")


ROWS = {row.__name__: row for row in (errors, time, grid)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", help=", ".join(ROWS))
parser.add_argument("--store", type=Path, default=ROOT / "build/law")
parser.add_argument("--text", nargs="+", type=Path, default=sorted(ROOT.glob("config/prose/*.txt")))
parser.add_argument("--held-out", nargs="+", type=Path, help="prose for the other models")
parser.add_argument("--only-fitted", action="store_true", help="leave the other models unseen")
args = parser.parse_args()

torch.set_flush_denormal(True)
for name in args.rows or ROWS:
    ROWS[name]()
