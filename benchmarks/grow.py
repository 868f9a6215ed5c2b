"""How far `grow` reaches, what its n50 costs beside `tuned`'s, and what predicts a reach."""

import textwrap
from pathlib import Path

import common
import numpy as np
import pandas as pd
import torch

from seqreach import Grow, Tuned
from seqreach.lm import surprisal
from seqreach.search import lengths
from seqreach.search.finding import find
from seqreach.stages.cramming.settings import Auto
from seqreach.stats import prediction
from seqreach.stats.curves import Curve
from seqreach.store.checkpoint import Checkpoint
from seqreach.texts import targets
from seqreach.texts.targets import Targets


def grown(wanted):
    engine = common.engine(model, Grow(steps=args.steps), tokenizer, m=args.m)
    return common.timed(lambda: find(engine, wanted))


def reach():
    seconds, found = grown(texts)
    bits = found.statistics["surprisal_bits"]
    print(f"reaches {found.lengths.tolist()}, {seconds / len(texts):.0f} s a target")
    print(f"mean {found.lengths.mean():.1f}, median {np.median(found.lengths):g} tokens")
    print(f"surprisal {bits.mean():.0f} bits, standard deviation {bits.std(ddof=1):.0f}")


def cost():
    """`tuned` runs as the workflow's defaults run it: a pilot, then seven points."""
    ours, found = grown(texts)
    outcomes = {"reach": found.lengths, "censored": found.statistics["censored"]}
    curve = Curve.of_reaches(pd.DataFrame(outcomes | {"target": range(len(texts))}))
    print(f"grow: n50 {curve.fit.n50:.1f} in {ours:.0f} s", flush=True)
    engine, auto = common.engine(model, Tuned(), m=args.m), Auto()

    def points():
        centre, _ = lengths.pilot(engine, texts.part(0, auto.pilot_targets), Checkpoint())
        for n in lengths.place(centre, auto.cells, auto.spread, *lengths.limits(engine, texts)):
            solved = engine.run(texts.cut(n))["success"]
            yield pd.DataFrame({"n": n, "target": range(len(texts)), "success": solved})

    theirs, table = common.timed(lambda: pd.concat(points()))
    n50 = Curve.of_outcomes(table).fit.n50
    print(f"tuned: n50 {n50:.1f} in {theirs:.0f} s")
    print(f"grow takes 1/{theirs / ours:.1f} of the time, for {curve.fit.n50 / n50:.0%} of the n50")


def predict():
    """Leave one text out, among prose, Python's own source, spaced digits and random tokens."""
    count, generator = len(texts), np.random.default_rng(0)
    modules = sorted(
        f for f in Path(textwrap.__file__).parent.glob("*.py") if f.stat().st_size > 20e3
    )
    code = [f.read_text(encoding="utf-8").partition("\ndef ")[2] for f in modules]
    digits = [" ".join(map(str, generator.integers(10, size=1000))) for _ in range(count)]
    kinds = {
        "prose": [row[:n] for row, n in zip(texts.tokens, texts.lengths, strict=True)],
        "code": [targets.encode(tokenizer, "def " + text) for text in code if len(text) > 5000][
            :count
        ],
        "digits": [targets.encode(tokenizer, text) for text in digits],
        "random": list(common.uniform(model, tokenizer, count).tokens),
    }
    rows, kind = (
        [row[:800] for rows in kinds.values() for row in rows],
        np.repeat(list(kinds), count),
    )
    reaches = grown(Targets.of(rows))[1].lengths
    bits = [
        surprisal.unprompted(model, tokenizer, torch.as_tensor(row, device=model.device))
        for row in rows
    ]
    predictors = {
        "tokens": np.ones_like,
        "surprisal": lambda each: each,
        "surprisal, capped at a uniform token's": lambda each: np.minimum(
            each, np.log2(model.vocab)
        ),
        "that of `limit`": lambda each: prediction.token_costs(each, model.vocab),
    }
    for name in kinds:
        spent = [
            each[:n].sum() for each, n, k in zip(bits, reaches, kind, strict=True) if k == name
        ]
        print(f"{name}: reaches {reaches[kind == name].tolist()}, {np.mean(spent):.0f} bits")
    print(f"| a token costs | {' | '.join(kinds)} | all | worst |")
    for name, cost_of in predictors.items():
        predicted = prediction.leave_one_out(list(map(cost_of, bits)), reaches)
        errors = [
            prediction.Error.of(predicted[kind == k], reaches[kind == k]).median for k in kinds
        ]
        errors += vars(prediction.Error.of(predicted, reaches)).values()
        print(f"| {name} | {' | '.join(f'{error:.0%}' for error in errors)} |")
    if args.keep:
        np.savez(
            args.keep, reaches=reaches, kind=kind, **{f"bits{i}": b for i, b in enumerate(bits)}
        )


parser = common.parser(__doc__, "EleutherAI/pythia-70m")
parser.add_argument("measure", choices=["reach", "cost", "predict"])
parser.add_argument("-m", type=int, default=1)
parser.add_argument("--steps", type=int, default=Grow().steps)
parser.add_argument("--keep", help="with `predict`: a file for the reaches and bits, to try more")
args = parser.parse_args()

model, tokenizer, texts = common.load(args)
{"reach": reach, "cost": cost, "predict": predict}[args.measure]()
