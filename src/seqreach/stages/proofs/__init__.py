"""Proofs that tokens are never emitted, and the ceiling that they put on prompts of any length."""

from seqreach.settings import Settings
from seqreach.stages.frame.jobs import Cost, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage


class Proving(Settings):
    """It has no keys: it decides every token."""


class Prove(Measurement):
    kind = "prove"

    def cost(self, size: Size) -> Cost:
        vocab = size.head / size.dim
        return Cost(4 * size.head * vocab, 2, 500, disk_mb=10)


def plan(planner: Planner) -> None:
    planner.add(Prove())


STAGE = Stage(
    "proofs",
    settings=Proving,
    kinds=(Prove,),
    plan=plan,
    data=("blocked.csv", "exact.csv"),
    gathers=(Prove,),
    figures=(
        Product(
            "ceiling",
            "Uniform targets under the ceiling that the proofs put on every prompt, however long. "
            "Left, the share that is reached against n, on a log axis, where exponential decay is "
            "a straight line. Right, n50 against m with 95% intervals. The ceiling holds for the "
            "share of all sequences, and a small sample scatters round it.",
            ("proofs", "cramming"),
            when=lambda run: any(s.kind == "random" and not s.subset for s in run.sources),
        ),
    ),
    tables=(
        Product("blocked", "How many tokens can never win, or never by much."),
        Product("blocked_tokens", "Each token that can never lead by 1."),
        Product("exact_bounds", "The bounds on the exact support.", ("proofs", "support")),
    ),
)
