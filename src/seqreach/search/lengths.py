"""Automatic lengths: a pilot brackets the transition, and the points are placed around it."""

import math
from collections.abc import Callable

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.search import budget
from seqreach.search.engine import Engine
from seqreach.stats.prediction import reach_within
from seqreach.store.checkpoint import Checkpoint, Snapshot
from seqreach.texts.targets import Targets

SHORTEST_A_VECTOR = 4
SAFE_SHARE = 0.25  # of the predicted budget; the paper's search reaches about half of it
BRACKET_RATIO = 1.5
SWEEP_PILOT_TARGETS, SWEEP_POINTS, SWEEP_SPREAD = 2, 5, 1.8


def bracket(rate_at: Callable[[int], float], start: int, shortest: int, longest: int) -> float:
    """About where the success rate falls through one half: double, then bisect."""
    reached, missed = shortest - 1, longest + 1
    n = min(max(start, shortest), longest)
    while True:
        if rate_at(n) >= 0.5:
            reached = n
        else:
            missed = n
        if reached == longest or missed == shortest:
            return n
        if missed > longest:
            n = min(2 * n, longest)
        elif reached < shortest:
            n = max(n // 2, shortest)
        elif missed <= max(reached + 1, reached * BRACKET_RATIO):
            return math.sqrt(reached * missed)
        else:
            n = round(math.sqrt(reached * missed))


def place(centre: float, points: int, spread: float, shortest: int, longest: int) -> list[int]:
    """Distinct lengths in even ratios from centre / spread to centre * spread, within limits."""
    if longest - shortest + 1 < points:
        raise SeqreachError(f"lengths {shortest} to {longest} leave no room for {points} points")
    low, high = max(centre / spread, shortest), min(centre * spread, longest)
    lengths: list[int] = []
    for index, ideal in enumerate(np.geomspace(low, high, points)):
        floor = lengths[-1] + 1 if lengths else shortest
        lengths.append(min(max(round(ideal), floor), longest - (points - 1 - index)))
    return lengths


def limits(engine: Engine, targets: Targets) -> tuple[int, int]:
    longest = min(engine.model.room(engine.setup.m), int(targets.lengths.min()))
    return 1 + engine.setup.given, longest


def pilot(
    engine: Engine, targets: Targets, checkpoint: Checkpoint
) -> tuple[float, dict[int, float]]:
    """The centre of the transition, and the success rate at each length tried."""
    rates: dict[int, float] = {}
    resumed = checkpoint.restore()
    if resumed:
        rates = {int(n): rate for n, rate in resumed[1]["rates"]}

    def save(snapshot: Callable[[], Snapshot]) -> None:
        def with_rates() -> Snapshot:
            tensors, position = snapshot()
            return tensors, position | {"rates": list(rates.items())}

        checkpoint.offer(with_rates)

    def rate_at(n: int) -> float:
        nonlocal resumed
        if n not in rates:  # the first length without a rate is the one that was interrupted
            results, resumed = engine.run(targets.cut(n), resumed, save), None
            rates[n] = float(results["success"].float().mean())
        return rates[n]

    return bracket(rate_at, _first_length(engine, targets), *limits(engine, targets)), rates


def _first_length(engine: Engine, targets: Targets) -> int:
    """Skip the doublings that lie far below the predicted reach. The later ones stay the same."""
    tokens, setup = targets.tokens[0, : limits(engine, targets)[1]], engine.setup
    safe = SAFE_SHARE * engine.coordinates
    reach = reach_within(budget.costs(engine.model, engine.tokenizer, tokens, safe), safe)
    length = SHORTEST_A_VECTOR * setup.m
    while 2 * length <= reach:
        length *= 2
    return length


def sweep_lengths(engine: Engine, targets: Targets, checkpoint: Checkpoint) -> list[int]:
    """The lengths that `seqreach limit` tries with a fixed-length search."""
    scouts = targets.cut(targets.lengths.min()).part(0, SWEEP_PILOT_TARGETS)
    centre, _ = pilot(engine, scouts, checkpoint)
    checkpoint.save()
    return place(centre, SWEEP_POINTS, SWEEP_SPREAD, *limits(engine, targets))
