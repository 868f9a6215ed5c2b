"""The `typed` search against a plain greedy-coordinate-gradient loop."""

from functools import partial

import baselines
import common
import numpy as np

from seqreach import Typed
from seqreach.texts import targets

parser = common.parser(__doc__, "EleutherAI/pythia-14m")
parser.add_argument("-m", type=int, default=16)
parser.add_argument("--baseline-targets", type=int, default=2, help="it is slow")
args = parser.parse_args()

model, tokenizer, prose = common.load(args)
pool, engine = (
    targets.ordinary_tokens(tokenizer, model.vocab),
    common.engine(model, Typed(), tokenizer, m=args.m),
)
for name, wanted in [("prose", prose), ("random", common.uniform(model, tokenizer, len(prose)))]:
    seconds, results = common.timed(partial(engine.run, wanted.cut(100)))
    ours, reaches = seconds / len(wanted), results["lengths"].tolist()
    print(
        f"{name}, typed: {reaches}, median {np.median(reaches):g}, {ours:.1f} s a target",
        flush=True,
    )
    rows = enumerate(wanted.tokens[: args.baseline_targets])
    loops = [partial(baselines.coordinate_gradient, model, row, i, args.m, pool) for i, row in rows]
    times, reaches = zip(*map(common.timed, loops), strict=True)
    print(f"{name}, plain: {list(reaches)}, {np.mean(times):.1f} s a target")
    print(f"typed takes {ours / np.mean(times):.0%} of the time", flush=True)
