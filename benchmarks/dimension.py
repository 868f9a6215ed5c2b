"""The dimension law for any text. It is the rival of the predictor that seqreach uses."""

import numpy as np
import torch

from seqreach.stats.prediction import reach_within

SPREADS = (1.5, 2, 3, 4, 6, 10, np.inf)  # how far the prompt moves a logit
RIVALS = 256


def distance(own, rivals):
    """The squared distance to the cone in which `own` [...] beats `rivals` [..., k], largest first.

    The nearest point lifts the token, and lowers its strongest rivals, to one level.
    """
    own = own[..., None]
    means = (own + rivals.cumsum(-1)) / np.arange(2, rivals.shape[-1] + 2)
    level = np.maximum(own, means.max(-1, keepdims=True))
    return ((level - own) ** 2)[..., 0] + (np.maximum(rivals - level, 0) ** 2).sum(-1)


def costs(logits, tokens, draws=2):
    """[spreads, positions], in coordinates. The token's own noise is integrated, not drawn."""
    points, weights = np.polynomial.hermite_e.hermegauss(9)
    generator, found = torch.Generator().manual_seed(0), np.zeros((len(SPREADS), len(tokens)))
    leads = logits - logits.gather(1, tokens[:, None])
    for _ in range(draws):
        noise = torch.randn(logits.shape, generator=generator)
        noise.scatter_(1, tokens[:, None], -torch.inf)
        for row, spread in zip(found, SPREADS, strict=True):
            rivals = (leads / spread + noise).topk(min(RIVALS, logits.shape[1] - 1)).values
            row += distance(points, rivals.double().numpy()[:, None]) @ weights / weights.sum()
    return found / draws


def reach(costs_by_spread, coordinates):
    return max(reach_within(row, coordinates) for row in costs_by_spread)
