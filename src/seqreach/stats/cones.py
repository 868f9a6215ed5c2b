"""The cost of a uniform token under the dimension law: see docs/method.md."""

from functools import cache

import numpy as np
from scipy.special import ndtri

from seqreach.errors import require_whole

VALUES_DRAWN, RIVALS = 2**22, 256


@cache
def uniform_cost(vocab: int) -> float:
    """The mean squared distance from noise to the cone in which one of `vocab` logits wins.

    That equals the mean number of rivals that the nearest point of the cone ties with the token.
    """
    rivals = min(vocab - 1, RIVALS)
    draws = VALUES_DRAWN // rivals
    generator = np.random.default_rng(0)
    own = ndtri((np.arange(draws)[:, None] + 0.5) / draws)
    # The largest of many normal values, drawn through the gaps between sorted uniform ones.
    sums = generator.exponential(size=(draws, rivals)).cumsum(1)
    strongest = -ndtri(sums / (sums[:, -1:] + generator.gamma(vocab - rivals, size=(draws, 1))))
    levels = np.hstack([own, strongest]).cumsum(1) / np.arange(1, rivals + 2)
    return float(levels.argmax(1).mean())


def summary(dim: int, vocab: int, m: int) -> dict[str, float]:
    for name, value, least in [("dim", dim, 1), ("vocab", vocab, 2), ("m", m, 1)]:
        require_whole(name, value, least, 10**9)
    cost = uniform_cost(vocab)
    return {"dim": dim, "vocab": vocab, "m": m, "cost": cost, "n50": m * dim / cost}
