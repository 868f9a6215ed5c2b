"""How far `grow` reaches, and what its n50 costs beside `tuned`'s."""

import common
import numpy as np
import pandas as pd

from seqreach import Grow, Tuned
from seqreach.runs.cramming import Auto
from seqreach.search import lengths
from seqreach.search.finding import find
from seqreach.stats.curves import FixedLengths, Reaches
from seqreach.store.checkpoint import Checkpoint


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
    curve = Reaches.of(pd.DataFrame(outcomes | {"target": range(len(texts))}))
    print(f"grow: n50 {curve.fit.n50:.1f} in {ours:.0f} s", flush=True)
    engine, auto = common.engine(model, Tuned(), tokenizer, m=args.m), Auto()

    def points():
        centre, _ = lengths.pilot(engine, texts.part(0, auto.pilot_targets), Checkpoint())
        for n in lengths.place(centre, auto.cells, auto.spread, *lengths.limits(engine, texts)):
            solved = engine.run(texts.cut(n))["success"]
            yield pd.DataFrame({"n": n, "target": range(len(texts)), "success": solved})

    theirs, table = common.timed(lambda: pd.concat(points()))
    n50 = FixedLengths.of(table).fit.n50
    print(f"tuned: n50 {n50:.1f} in {theirs:.0f} s")
    print(f"grow takes 1/{theirs / ours:.1f} of the time, for {curve.fit.n50 / n50:.0%} of the n50")


parser = common.parser(__doc__, "EleutherAI/pythia-70m")
parser.add_argument("measure", choices=["reach", "cost"])
parser.add_argument("-m", type=int, default=1)
parser.add_argument("--steps", type=int, default=Grow().steps)
args = parser.parse_args()

model, tokenizer, texts = common.load(args)
{"reach": reach, "cost": cost}[args.measure]()
