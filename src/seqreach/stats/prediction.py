"""Does one number a model, a budget of bits, predict how far any text is reached?"""

from dataclasses import dataclass

import numpy as np

MIN_TARGETS = 3


def token_costs(surprisals: np.ndarray, vocab: int) -> np.ndarray:
    """A confident mistake costs a prompt no more than two uniform tokens do."""
    return np.minimum(surprisals, 2 * np.log2(vocab))


def reach_within(costs: np.ndarray, budget: float) -> int:
    """The longest prefix whose tokens' `costs` the budget pays for."""
    return int(np.searchsorted(np.cumsum(costs), budget, side="right"))


def leave_one_out(costs: list[np.ndarray], reaches: np.ndarray) -> np.ndarray:
    """Each reach as predicted from the median budget of all the other targets."""
    # A budget that ends at a reach lies somewhere in the next token's cost.
    spent = np.array(
        [c[:n].sum() + c[n : n + 1].sum() / 2 for c, n in zip(costs, reaches, strict=True)]
    )
    budgets = (np.median(np.delete(spent, index)) for index in range(len(spent)))
    return np.array([reach_within(*pair) for pair in zip(costs, budgets, strict=True)])


@dataclass(frozen=True)
class Error:
    """How far predictions are off, as a share of the measured reach."""

    median: float
    worst: float

    @classmethod
    def of(cls, predicted: np.ndarray, reaches: np.ndarray) -> "Error":
        errors = np.abs(predicted - reaches) / np.maximum(reaches, 1)
        return cls(float(np.median(errors)), float(errors.max()))
