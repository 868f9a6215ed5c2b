"""Quantiles of reaches, with no assumption about the shape of their distribution.

Whatever that shape, the shares of it that lie between neighbouring reaches are those between sorted
uniform numbers. Drawing those shares gives each quantile's confidence distribution. With censored
reaches this is Kaplan and Meier's product with random factors (Cui and Hannig, 2019).
"""

import numpy as np
from scipy import special

from seqreach.stats.estimates import DRAWS, FAR

NUMBERS_AT_ONCE = 2**20  # a draw takes one for each target


def quartile_draws(reaches: np.ndarray, censored: np.ndarray, weight: float = 1) -> np.ndarray:
    """[3, draws]: the lengths that three quarters, half and a quarter of the targets reach.

    Each target counts `weight` times. A length beyond the last censored reach is FAR.
    """
    ended, cut_short = np.sort(reaches[~censored]), np.sort(reaches[censored])
    generator = np.random.default_rng(0)
    if len(ended) < 2:
        return _without_ends(reaches, weight, generator)
    followed = (
        np.arange(len(ended), 0, -1) + len(cut_short) - cut_short.searchsorted(ended, "right")
    )
    # It starts where the other will end, so the size of a batch changes no draw.
    for_shares = np.random.Generator(np.random.PCG64(0).advance(DRAWS * len(ended)))
    batches, size = [], max(NUMBERS_AT_ONCE // len(ended), 1)
    for done in range(0, DRAWS, size):
        shape = min(size, DRAWS - done), len(ended)
        # A reach of r means that the target fails somewhere from r to r + 1.
        lengths = np.sort(ended + generator.random(shape), axis=1)
        surviving = for_shares.beta(weight * followed, weight, shape).cumprod(1)
        batches.append(_quartiles(lengths, surviving))
    found, is_open = np.hstack(batches), reaches.max() > ended[-1]
    return np.where(is_open & (found > reaches.max()), FAR, found)


def _quartiles(lengths: np.ndarray, surviving: np.ndarray) -> np.ndarray:
    """Straight in the log odds between two reaches, and along their trend beyond them."""
    count = lengths.shape[1]
    odds = -special.logit(surviving.clip(1e-12, 1 - 1e-12))
    odds += 1e-9 * np.arange(count)  # strictly rising

    def length_at(level: float) -> np.ndarray:
        passed = (odds < special.logit(level)).sum(1, keepdims=True)
        is_inside = (passed > 0) & (passed < count)
        ends = np.where(is_inside, passed + np.array([-1, 0]), [0, count - 1])
        (x0, x1), (y0, y1) = (np.take_along_axis(a, ends, 1).T for a in (odds, lengths))
        return (y0 + (y1 - y0) * (special.logit(level) - x0) / (x1 - x0)).clip(0, FAR)

    return np.stack([length_at(level) for level in (0.25, 0.5, 0.75)])


def _without_ends(reaches: np.ndarray, weight: float, generator: np.random.Generator) -> np.ndarray:
    """With hardly a target that ended, the reaches give lower limits and nothing more."""
    known = quartile_draws(reaches, np.zeros(len(reaches), bool), weight)
    return np.where(generator.random(DRAWS) < 0.5, np.minimum(known, reaches.max()), FAR)


def share_reached(reaches: np.ndarray, censored: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's estimate: a censored target counts for as long as it was followed."""
    if not censored.any():
        return (reaches >= lengths[:, None]).mean(1)
    from scipy import stats  # slow to import

    first_failures = stats.CensoredData.right_censored(reaches + ~censored, censored)
    return stats.ecdf(first_failures).sf.evaluate(lengths)
