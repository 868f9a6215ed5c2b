"""By how much a token must win. Its lead is its logit less the largest other one."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from seqreach.libraries import Tensor, torch

if TYPE_CHECKING:
    from seqreach.lm.model import LanguageModel

# A closer win is within the rounding, and could be lost on another machine or with another kernel.
SAFE_SHARE = 1e-5  # of the largest logit, in fp32
LEAST_LEAD = 1e-3
LEAD_IN_HALF_PRECISION = 0.5
ROOM = 0.15  # between what a search aims at and what its judge asks, in half precision
# A prefix is reached at a temperature if it is sampled this often.
PROBABILITY = 0.5


def least(model: LanguageModel) -> float:
    return LEAD_IN_HALF_PRECISION if model.is_half else LEAST_LEAD


def needed(model: LanguageModel, peaks: Tensor) -> Tensor:
    """What the judge of a search asks, where the largest absolute logits are `peaks`."""
    return (SAFE_SHARE * peaks).clamp(min=least(model))


def wanted(model: LanguageModel, peaks: Tensor) -> Tensor:
    """What a search aims at. Its logits are not rounded, and the judge's are."""
    if not model.is_half:
        return 3 * needed(model, peaks)
    spacing = torch.finfo(model.precision).eps * peaks  # of logits, at most
    return LEAD_IN_HALF_PRECISION + ROOM + spacing / 2


def allowed_surprise(model: LanguageModel) -> float:
    """The most -ln p of a prefix that the judge of a search accepts, with room for rounding."""
    return -math.log(PROBABILITY) * (0.9 if model.is_half else 0.99)
