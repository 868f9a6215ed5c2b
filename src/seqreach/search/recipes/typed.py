"""Prompts of tokens, by greedy coordinate gradient (Zou et al., 2023) on a growing target."""

from seqreach.search.base import STEP_OVERHEAD, Search
from seqreach.settings import Count, Positive, Share, Whole

STEP_OVERHEADS = 20  # a step takes one target at a time, and tokenizes its swaps


class Typed(Search):
    version = 4
    grows = True
    types = True

    steps: Count = 60
    starts: Count = 128
    move_every: Count = 10  # steps; in the others a prompt stays unless a swap beats it
    swaps: Count = 32  # of one token each, tried in a step
    shortlist: Count = 128  # the tokens that the gradient proposes for each position
    uniform_share: Share = 0.125  # of the swaps, which ignore the gradient
    rivals: Count = 256
    temperature: Positive = 0.5
    lookahead: Whole = 1  # tokens that the loss sees past the first that was never reached
    lookahead_weight: Share = 0.3

    def openings(self, target: list[int], separators: list[int], m: int) -> list[list[int]]:
        """One start for each separator: it and a prefix of the target, repeated.

        Models continue a repetition, so the last separator calls up the prefix again.
        """
        longest = max(1, min(len(target), m - 2))
        lengths = (1 + i * longest // len(separators) for i in range(len(separators)))
        return [([*target[:n], s] * m)[-m:] for n, s in zip(lengths, separators, strict=True)]

    def expected_reach(self, bits: float) -> float:
        return 0.5

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        tried = self.steps * (self.swaps + 2) + self.starts
        scored = self.steps * (m + n + 1) + self.starts * m
        searching = 2 * tried * (m + n + 1) * body + 2 * scored * head
        return searching + self.steps * STEP_OVERHEADS * STEP_OVERHEAD
