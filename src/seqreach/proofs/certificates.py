"""What a mixture of rivals proves of a token. This is all that a checker has to trust."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from seqreach.proofs.ending import Ending

ROUNDING = 1e-9  # of a logit, in fp64
LEAST_TIE_BREAKER = 1e-3  # the weight of the rivals that would take a tie from the token


class Mixture(NamedTuple):
    rivals: np.ndarray
    weights: np.ndarray  # positive; only their ratios matter

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    @property
    def heaviest(self) -> int:
        return int(self.rivals[self.weights.argmax()])


@dataclass(frozen=True)
class Certificate:
    token: int
    for_lead: Mixture
    for_probability: Mixture
    most_lead: float
    most_probability: float  # at a stated temperature; 1 where nothing is proved
    never_wins: bool

    @classmethod
    def of(
        cls,
        ending: Ending,
        token: int,
        for_lead: Mixture,
        for_probability: Mixture,
        temperature: float,
    ) -> "Certificate":
        lead = excess(ending, token, for_lead) if token not in for_lead.rivals else math.inf
        # At a lead of 0 it ties with all these rivals, and the first of equals wins.
        loses_ties = for_lead.shares[for_lead.rivals < token].sum() >= LEAST_TIE_BREAKER
        never_wins = bool(lead < -ROUNDING or (lead <= ROUNDING and loses_ties))
        if ending.head.cap is not None:  # it keeps the order of the logits, and shrinks their gaps
            return cls(token, for_lead, for_probability, max(lead, 0), 1, never_wins)
        shares = for_probability.shares
        log_share = excess(ending, token, for_probability) / temperature + shares @ np.log(shares)
        return cls(token, for_lead, for_probability, lead, math.exp(min(log_share, 0)), never_wins)

    def holds(self, ending: Ending, temperature: float) -> bool:
        """Whether its mixtures prove all that it states."""
        for rivals, weights in (self.for_lead, self.for_probability):
            tokens = np.r_[self.token, rivals]
            are_known = tokens.min() >= 0 and tokens.max() < ending.head.vocab
            are_distinct = 0 < len(rivals) == len(set(rivals))  # or else the entropy is overstated
            if not (are_known and are_distinct and (weights > 0).all() and weights.sum() < np.inf):
                return False
        true = self.of(ending, self.token, self.for_lead, self.for_probability, temperature)
        return (
            true.most_lead <= self.most_lead + ROUNDING
            and true.most_probability <= self.most_probability * (1 + ROUNDING)
            and true.never_wins >= self.never_wins
        )


def gaps(ending: Ending, token: int, rivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The token's `a` and `c`, less those of each rival."""
    a, c = ending.rows(np.r_[token, rivals])
    return a[0] - a[1:], c[0] - c[1:]


def excess(ending: Ending, token: int, mixture: Mixture) -> float:
    """The most by which the token's logit can exceed the mixture's mean logit."""
    a, c = gaps(ending, token, mixture.rivals)
    return float(ending.radius * np.linalg.norm(mixture.shares @ a) + mixture.shares @ c)
