"""Prompts of tokens, by greedy coordinate gradient (Zou et al., 2023) on a growing target."""

from seqreach.search.base import Search
from seqreach.settings import Count, Positive, Share, Whole


class Typed(Search):
    engine = "seqreach.search.swapping:SwappingEngine"
    grows = True
    types = True

    steps: Count = 150
    swaps: Count = 32  # of one token each, tried in a step
    shortlist: Count = 128  # the tokens that the gradient proposes for each position
    uniform_share: Share = 0.125  # of the swaps, which ignore the gradient
    rivals: Count = 256
    temperature: Positive = 0.5
    lookahead: Whole = 1  # tokens that the loss sees past the first that was never reached
    lookahead_weight: Share = 0.3

    def expected_reach(self, dim: float) -> float:
        return 0.4

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        return 2 * self.steps * (m + n + 1) * ((self.swaps + 2) * body + head)
