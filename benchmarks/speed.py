"""The engine against a plain baseline, and against this machine's matrix-product rate."""

import baselines
import common
import torch

from seqreach import Paper, Tuned


def run_baseline(model, wanted, steps):
    rows = enumerate(wanted.tokens)
    return common.timed(lambda: [baselines.paper(model, row, i, steps) for i, row in rows])


def throughput(model, wanted, steps, rounds=3):
    """The two take turns, so that a busy moment does not fall on one alone."""
    engine = common.engine(model, Paper(steps=steps))
    common.engine(model, Paper(steps=1)).run(wanted)  # warm up, and pack the weights
    speeds = {"baseline": [], "engine": []}
    for _ in range(rounds):
        seconds, outcomes = run_baseline(model, wanted, steps)
        speeds["baseline"].append(sum(taken + 1 for taken, _ in outcomes) / seconds)
        seconds, results = common.timed(lambda: engine.run(wanted))
        speeds["engine"].append(float((results["steps"] + 1).sum()) / seconds)

    layers = [each for each in model.plain.modules() if isinstance(each, torch.nn.Linear)]
    operations = 4 * sum(layer.weight.numel() for layer in layers)  # forward, and input gradients
    rates = common.product_rates(model.device)
    medians = {name: sorted(each)[rounds // 2] * args.n for name, each in speeds.items()}
    for name, speed in medians.items():
        print(f"{name}: {speed:.0f} token-steps/s, {common.shares(speed * operations, rates)}")
    print(f"engine over baseline: {medians['engine'] / medians['baseline']:.2f}")


def time_to_solve(model, wanted):
    """The engine's time includes packing the weights and decoding each witness."""
    ours, results = common.timed(lambda: common.engine(model, Tuned()).run(wanted))
    outcomes = list(zip(results["steps"].tolist(), results["success"].tolist(), strict=True))
    print(f"tuned: {ours:.1f} s, (steps, solved) {outcomes}", flush=True)
    theirs, outcomes = run_baseline(model, wanted, Paper().steps)
    print(f"baseline: {theirs:.1f} s, (steps, solved) {outcomes}")
    print(f"tuned is {theirs / ours:.1f} times as fast")


parser = common.parser(__doc__, "EleutherAI/pythia-14m")
parser.add_argument("measure", choices=["throughput", "solve"])
parser.add_argument("-n", type=int, default=64)
parser.add_argument("--targets", type=int, default=8)
parser.add_argument("--steps", type=int, default=10, help="a round of `throughput`")
args = parser.parse_args()

model, _, texts = common.load(args)
wanted = texts.part(0, args.targets).cut(args.n)
if args.measure == "throughput":
    throughput(model, wanted, args.steps)
else:
    time_to_solve(model, wanted)
