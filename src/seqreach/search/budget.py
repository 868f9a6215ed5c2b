"""How many of a prompt's coordinates each token uses up, by its surprisal."""

import math

import numpy as np
import torch

from seqreach.libraries import Tokenizer
from seqreach.lm import surprisal
from seqreach.lm.model import LanguageModel
from seqreach.stats.prediction import bits_a_coordinate

USUAL_COST = 3  # of a token of prose, in coordinates; it sizes the first pass over a long text


def costs(
    model: LanguageModel,
    tokenizer: Tokenizer,
    tokens: np.ndarray,
    until: float | None = None,
    given: int = 0,
) -> np.ndarray:
    """In coordinates. They may end early, once their sum has passed `until`."""
    length = len(tokens) if until is None else math.ceil(until / USUAL_COST)
    worth = bits_a_coordinate(model.body_parameters)
    while True:
        start = torch.tensor(tokens[:length], device=model.device)
        found = surprisal.unprompted(model, tokenizer, start) / worth
        found[:given] = 0
        if until is None or length >= len(tokens) or found.sum() > until:
            return found
        length *= 2
