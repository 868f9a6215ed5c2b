"""Automatic lengths: a pilot brackets the transition, and the cells are placed around it."""

import math
from collections.abc import Callable

import numpy as np
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.measure.checkpoint import Checkpoint, Snapshot
from seqreach.measure.engine import Engine

FIRST_GUESS_PER_VECTOR = 4
BRACKET_RATIO = 1.5
SWEEP_PILOT_TARGETS, SWEEP_CELLS, SWEEP_SPREAD = 2, 5, 1.8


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


def place(centre: float, cells: int, spread: float, shortest: int, longest: int) -> list[int]:
    """Distinct lengths in even ratios from centre / spread to centre * spread, within limits."""
    if longest - shortest + 1 < cells:
        raise SeqreachError(f"lengths {shortest} to {longest} leave no room for {cells} cells")
    low, high = max(centre / spread, shortest), min(centre * spread, longest)
    lengths: list[int] = []
    for index, ideal in enumerate(np.geomspace(low, high, cells)):
        floor = lengths[-1] + 1 if lengths else shortest
        lengths.append(min(max(round(ideal), floor), longest - (cells - 1 - index)))
    return lengths


def limits(engine: Engine, tokens: Tensor, m: int) -> tuple[int, int]:
    return 1 + engine.given, min(engine.model.window - m, tokens.shape[1])


def pilot(
    engine: Engine, tokens: Tensor, m: int, checkpoint: Checkpoint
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
            results, resumed = engine.run(tokens[:, :n], m, resumed, save), None
            rates[n] = float(results["success"].float().mean())
        return rates[n]

    return bracket(rate_at, FIRST_GUESS_PER_VECTOR * m, *limits(engine, tokens, m)), rates


def sweep(engine: Engine, tokens: Tensor, m: int) -> dict[int, list[bool]]:
    """A pilot and its cells in one go: for each length, which targets were solved."""
    centre, _ = pilot(engine, tokens[:SWEEP_PILOT_TARGETS], m, Checkpoint())
    placed = place(centre, SWEEP_CELLS, SWEEP_SPREAD, *limits(engine, tokens, m))
    return {n: engine.run(tokens[:, :n], m)["success"].tolist() for n in placed}
