"""What the proofs tell a search: which tokens no prompt can give it, and which are only hard."""

from contextlib import suppress

import numpy as np
from torch import nn

from seqreach.errors import SeqreachError
from seqreach.lm.model import LanguageModel
from seqreach.proofs import ending, rounding
from seqreach.proofs.prover import CLEAR_LEAD, Prover
from seqreach.search import leads


def prover_of(model: LanguageModel) -> Prover | None:
    """None where no proof holds. It stays with the head, which all of a model's contexts share."""
    kept = vars(model.exact.head)
    if model.generation.settings:
        return None
    if "prover" not in kept:
        kept["prover"] = None
        with suppress(SeqreachError):
            kept["prover"] = Prover(ending.of(model))
    return kept["prover"]


def first_blocked(model: LanguageModel, tokens: np.ndarray) -> int | None:
    """The number of tokens before the first that never has the lead that a witness needs.

    A limit on a probability blocks nothing: `generate` cuts the distribution, which raises it.
    """
    if (prover := prover_of(model)) is None:
        return None
    in_order = np.array(list(dict.fromkeys(tokens.tolist())), dtype=np.int64)
    for token in prover.doubtful(in_order):
        if prover.for_lead(token)[1] < leads.least(model):
            return int((tokens == token).argmax())
    return None


def is_never_emitted(model: LanguageModel, token: int) -> bool:
    """By `generate`, in the model's dtype and decoding. Sampling can draw a token that loses."""
    # In half precision an adapter on the head stays unmerged, and rounds on its own.
    is_plain = type(model.plain.get_output_embeddings()) is nn.Linear
    if model.temperature or not is_plain or (prover := prover_of(model)) is None:
        return False
    return rounding.never_wins(prover.ending, token, prover.for_lead(token)[0], model.precision)


def twin_of(model: LanguageModel, token: int) -> int | None:
    """The heaviest rival of a token that can never lead clearly."""
    if (prover := prover_of(model)) is None or not list(prover.doubtful(np.array([token]))):
        return None
    mixture, most_lead = prover.for_lead(token)
    return mixture.heaviest if most_lead < CLEAR_LEAD else None
