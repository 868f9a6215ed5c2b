"""From each token's cost to a predicted reach, and how far off such predictions are."""

from dataclasses import dataclass

import numpy as np

MIN_TARGETS = 3
# Fitted to `grow` on Pythia-14M, 70M and 160M and SmolLM2-135M, and not extended past their sizes.
BITS_AT_1E8_WEIGHTS, SIZE_EXPONENT = 1.66, 0.171
FITTED_WEIGHTS = (1.19e6, 1.06e8)


def bits_a_coordinate(body_weights: float) -> float:
    """The surprisal that a prompt's coordinate pays for, by the weights in a model's layers."""
    size = np.clip(body_weights, *FITTED_WEIGHTS) / 1e8
    return float(BITS_AT_1E8_WEIGHTS * size**SIZE_EXPONENT)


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
