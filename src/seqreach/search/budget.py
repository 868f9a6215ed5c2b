"""How many of a prompt's coordinates each token uses up, by its surprisal."""

import math
from typing import TypeVar

import numpy as np
import torch

from seqreach.libraries import Tokenizer
from seqreach.lm import surprisal
from seqreach.lm.model import LanguageModel
from seqreach.search import leads
from seqreach.stats.prediction import bits_a_coordinate

USUAL_COST = (
    2  # of an easy token of prose, in coordinates; it sizes the first pass over a long text
)
SPARE = 1.25  # so that the next pass is seldom short again
# Fitted on small Pythias: what a logit of lead costs a token, and the lead that sampling needs at a
# temperature of 1.
BITS_A_LEAD, LEAD_FOR_SAMPLING = 2.4, 7.5
Bits = TypeVar("Bits", float, np.ndarray)


def worth(model: LanguageModel) -> float:
    """The bits that one coordinate pays for."""
    return bits_a_coordinate(model.body_parameters)


def cost_of(model: LanguageModel, bits: Bits) -> Bits:
    """Of tokens with this surprisal, which must also win by the lead that the decoding needs."""
    return (bits + _bits_of_lead(model)) / worth(model)


def bits_of(model: LanguageModel, cost: Bits) -> Bits:
    """The surprisal of tokens with this cost."""
    return cost * worth(model) - _bits_of_lead(model)


def _bits_of_lead(model: LanguageModel) -> float:
    lead = float(leads.wanted(model, model.usual_peak)) if model.is_half else 0
    return BITS_A_LEAD * max(lead, LEAD_FOR_SAMPLING * (model.temperature or 0))


def costs(
    model: LanguageModel,
    tokenizer: Tokenizer,
    tokens: np.ndarray,
    until: float | None = None,
    given: int = 0,
    dearest: float = math.inf,
) -> np.ndarray:
    """In coordinates. They may end early, once their sum has passed `until`."""
    length = len(tokens) if until is None else math.ceil(until / USUAL_COST)
    while True:
        start = torch.tensor(tokens[:length], device=model.device)
        found = cost_of(model, surprisal.unprompted(model.exact, tokenizer, start))
        found = found.clip(max=dearest)
        found[:given] = 0
        if until is None or length >= len(tokens) or found.sum() > until:
            return found
        length = math.ceil(length * min(2, SPARE * until / max(found.sum(), 1e-9)))
