"""Quantiles of reaches, with no assumption about the shape of their distribution.

Whatever that shape, the shares of it that lie between neighbouring reaches are those between sorted
uniform numbers. Drawing those shares gives each quantile's confidence distribution. With censored
reaches this is Kaplan and Meier's product with random factors (Cui and Hannig, 2019).
"""

import numpy as np
from scipy import special

from seqreach.stats.estimates import DRAWS, FAR


def quartile_draws(reaches: np.ndarray, censored: np.ndarray, weight: float = 1) -> np.ndarray:
    """[3, draws]: the lengths that three quarters, half and a quarter of the targets reach.

    Each target counts `weight` times. A length beyond the last censored reach is FAR.
    """
    ended = np.sort(reaches[~censored])
    generator = np.random.default_rng(0)
    if len(ended) < 2:
        return _without_ends(reaches, weight, generator)
    # A reach of r means that the target fails somewhere from r to r + 1.
    lengths = np.sort(ended + generator.random((DRAWS, len(ended))), axis=1)
    followed = np.arange(len(ended), 0, -1) + (reaches[censored] > ended[:, None]).sum(1)
    surviving = generator.beta(weight * followed, weight, lengths.shape).cumprod(1)
    odds = -special.logit(surviving.clip(1e-12, 1 - 1e-12))
    odds += 1e-9 * np.arange(len(ended))  # strictly rising
    is_open = censored.any() and reaches[censored].max() > ended[-1]

    def length_at(level: float) -> np.ndarray:
        """Straight in the log odds between two reaches, and along their trend beyond them."""
        passed = (odds < special.logit(level)).sum(1, keepdims=True)
        is_inside = (passed > 0) & (passed < len(ended))
        ends = np.where(is_inside, passed + np.array([-1, 0]), [0, len(ended) - 1])
        (x0, x1), (y0, y1) = (np.take_along_axis(a, ends, 1).T for a in (odds, lengths))
        found = (y0 + (y1 - y0) * (special.logit(level) - x0) / (x1 - x0)).clip(0, FAR)
        return np.where(is_open & (found > reaches.max()), FAR, found)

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
