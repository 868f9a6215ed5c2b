"""The engine against a plain baseline, and against this machine's matrix-product rate."""

import common
import torch
from seqreach.measure.searches import Paper, Tuned

from seqreach.lm import seeds
from seqreach.search.engine import Engine


def baseline(model, tokens, index, steps):
    """The paper's recipe for one target, with the stock forward pass and full logits.

    Returns the steps taken and whether teacher forcing succeeded. It decodes nothing.
    """
    network, tokens = model.plain, tokens.to(model.device)
    noise = torch.randn(1, model.dim, generator=seeds.generator(0, index))
    prompt = (noise.to(model.device) * model.embedding_std).requires_grad_()
    optimizer = torch.optim.AdamW([prompt], lr=0.01, betas=(0.9, 0.9), weight_decay=0.01)
    best, best_step = 0, 0
    for step in range(steps + 1):
        inputs = torch.cat([prompt, network.get_input_embeddings()(tokens[:-1])])
        logits = network(inputs_embeds=inputs[None], use_cache=False).logits[0]
        correct = int((logits.argmax(1) == tokens).sum())
        if correct > best:
            best, best_step = correct, step
        if correct == len(tokens) or step - best_step >= 500:
            break
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, tokens).backward()
        optimizer.step()
    return step, correct == len(tokens)


def run_baseline(model, tokens, steps):
    return common.timed(lambda: [baseline(model, row, i, steps) for i, row in enumerate(tokens)])


def throughput(model, tokens, steps, rounds=3):
    """The two take turns, so that a busy moment does not fall on one alone."""
    engine = Engine(model, Paper(steps))
    Engine(model, Paper(1)).run(tokens, 1)  # warm up, and pack the weights
    speeds = {"baseline": [], "engine": []}
    for _ in range(rounds):
        seconds, outcomes = run_baseline(model, tokens, steps)
        speeds["baseline"].append(sum(taken + 1 for taken, _ in outcomes) / seconds)
        seconds, results = common.timed(lambda: engine.run(tokens, 1))
        speeds["engine"].append(float((results["steps"] + 1).sum()) / seconds)

    layers = [each for each in model.plain.modules() if isinstance(each, torch.nn.Linear)]
    operations = 4 * sum(layer.weight.numel() for layer in layers)  # forward, and input gradients
    rates = common.product_rates(model.device)
    medians = {name: sorted(each)[rounds // 2] * tokens.shape[1] for name, each in speeds.items()}
    for name, speed in medians.items():
        print(f"{name}: {speed:.0f} token-steps/s, {common.shares(speed * operations, rates)}")
    print(f"engine over baseline: {medians['engine'] / medians['baseline']:.2f}")


def time_to_solve(model, tokens):
    """The engine's time includes packing the weights and decoding each witness."""
    ours, results = common.timed(lambda: Engine(model, Tuned()).run(tokens, 1))
    outcomes = list(zip(results["steps"].tolist(), results["success"].tolist(), strict=True))
    print(f"tuned: {ours:.1f} s, (steps, solved) {outcomes}", flush=True)
    theirs, outcomes = run_baseline(model, tokens, Paper().steps)
    print(f"baseline: {theirs:.1f} s, (steps, solved) {outcomes}")
    print(f"tuned is {theirs / ours:.1f} times as fast")


parser = common.parser(__doc__, "EleutherAI/pythia-14m")
parser.add_argument("measure", choices=["throughput", "solve"])
parser.add_argument("-n", type=int, default=64)
parser.add_argument("--targets", type=int, default=8)
parser.add_argument("--steps", type=int, default=10, help="a round of `throughput`")
args = parser.parse_args()

model, _, tokens = common.load(args)
tokens = tokens[: args.targets, : args.n]
if args.measure == "throughput":
    throughput(model, tokens, args.steps)
else:
    time_to_solve(model, tokens)
