"""What the proofs tell a search: which tokens no prompt can give it, and which are only hard."""

from contextlib import suppress

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.lm.model import LanguageModel
from seqreach.proofs import ending
from seqreach.proofs.prover import CLEAR_LEAD, Prover
from seqreach.search import leads


def prover_of(model: LanguageModel) -> Prover | None:
    """None where no proof holds. It stays with the head, which all of a model's contexts share."""
    kept = vars(model.exact.head)
    if model.rules.settings:
        return None
    if "prover" not in kept:
        kept["prover"] = None
        with suppress(SeqreachError):
            kept["prover"] = Prover(ending.of(model))
    return kept["prover"]


def first_blocked(model: LanguageModel, tokens: np.ndarray) -> int | None:
    """The number of tokens before the first that can never satisfy the judge."""
    if (prover := prover_of(model)) is None:
        return None
    in_order = np.array(list(dict.fromkeys(tokens.tolist())), dtype=np.int64)
    for token in prover.doubtful(in_order, model.temperature):
        if _is_blocked(prover, token, leads.least(model), model.temperature):
            return int((tokens == token).argmax())
    return None


def twin_of(model: LanguageModel, token: int) -> int | None:
    """The heaviest rival of a token that can never lead clearly."""
    if (prover := prover_of(model)) is None or not list(prover.doubtful(np.array([token]))):
        return None
    mixture, most_lead = prover.for_lead(token)
    return mixture.heaviest if most_lead < CLEAR_LEAD else None


def _is_blocked(prover: Prover, token: int, lead: float, temperature: float | None) -> bool:
    if prover.for_lead(token)[1] < lead:
        return True
    return bool(
        temperature and prover.certificate(token, temperature).most_probability < leads.PROBABILITY
    )
