"""A window of scored tokens that grows as it is learnt. It works with any optimiser.

`progress` runs from 0 to 1 in an attempt.
"""

from __future__ import annotations

from seqreach.libraries import Tensor, torch
from seqreach.search.base import Setup
from seqreach.settings import NonNegative, Positive, Settings, Share

FIRST_BITS_A_GRID_BIT = 0.15  # tuned on Pythia-14M
# More vectors than this start from the same window, and take longer to grow it. A window that is
# too long from the start is never learnt.
FEW_VECTORS = 5

# The window
LEAST_GROWTH = 0.5  # tokens a step
SETTLING = 0.15  # in this last share of the closing steps, no token may be wrong
SLACK = 0.05  # a closing window holds still with this share wrong beyond what is allowed
USUAL_STEPS = 300  # a shorter attempt retreats faster, to get as far
WARM_LEAD = 1.05  # over its reach, of the window of a prompt that goes on
# Until this progress the window never falls below its first size. Many tokens together draw the
# model's attention to the prompt, and a short window loses that.
HOLDING = 0.75
# How much a short vector can hold differs tenfold between models. After this share of the steps, a
# window with more than LOST of it wrong shrinks, at a rate of EASING for the whole attempt.
GRACE, LOST, EASING = 0.15, 0.45, 6

# Stubborn tokens
FEW_WRONG = 0.4  # with more of the window wrong, no single token is to blame
FIRST_WRONG = 2  # so many of the first wrong tokens gain weight
RELIEF = 0.03  # a step, of the log weight of a token that is right
MOST_LOG_WEIGHT = 8
EARLY = 0.6  # of the window: a token that is stuck before this costs much of the reach
HEAD_START = 1.4  # the log weight of that token after a fresh start
WORTH_A_START = 0.25  # of the search's steps


class Window(Settings):
    """A search that grows and does not inherit these settings gets their defaults."""

    first_bits: Positive = 0.5  # the first window's surprisal, for each coordinate of the prompt
    tolerance: Share = 0.33  # the window grows while at most this share of it is wrong
    growth: Positive = 0.05
    closing: Share = 0.5  # in this last share of the steps the tolerance falls to nothing
    closing_growth: Positive = 0.02
    retreat: Share = 0.02  # the share of its lead over the best prefix that a window gives up
    insistence: NonNegative = 0.1  # a step, of the log weight of the first wrong tokens
    restart: Positive = 2.2  # the log weight at which an early token forces a fresh start

    def first_budget(self, setup: Setup, dim: int, worth: float) -> float:
        """In coordinates, each of which pays for `worth` bits."""
        bits = self.first_bits
        if setup.bits:
            bits = min(bits, FIRST_BITS_A_GRID_BIT * setup.bits)
        return bits / worth * min(setup.free or setup.m * dim, FEW_VECTORS * dim)

    def resized(
        self, size: Tensor, first_size: Tensor, best: Tensor, wrong: Tensor, step: int, steps: int
    ) -> Tensor:
        """Each window's next size, from the share of it that is wrong."""
        progress = step / steps
        is_closing = progress > 1 - self.closing
        left = (1 - progress) / self.closing if is_closing else 1
        allowed = self.tolerance * max(0, (left - SETTLING) / (1 - SETTLING))
        growth = self.closing_growth if is_closing else self.growth
        grown = size + (size * growth).clamp(min=LEAST_GROWTH)
        if not is_closing:
            return torch.where(wrong <= allowed, grown, size)
        retreat = min(1, self.retreat * max(1, USUAL_STEPS / steps))
        shrunk = size - retreat * (size - best)
        if progress < HOLDING:
            shrunk = shrunk.maximum(first_size)
        held = torch.where(wrong > allowed + SLACK * left, shrunk, size)
        return torch.where(wrong <= allowed, grown, held)

    def eased(self, size: Tensor, wrong: Tensor, step: int, steps: int) -> Tensor:
        """For a first window that may be far too long: it shrinks until it is being learnt."""
        is_lost = (wrong > LOST) & (step > GRACE * steps)
        return torch.where(is_lost, size * (1 - min(0.5, EASING / steps)), size)

    def reweighed(self, before: Tensor, wrong: Tensor, size: Tensor, progress: float) -> Tensor:
        """Log weights. A reach ends at the first wrong token, so that one gains until it wins."""
        stands_out = (wrong.sum(1) <= FEW_WRONG * size) | (progress > HOLDING)
        is_urgent = wrong & (wrong.cumsum(1) <= FIRST_WRONG) & stands_out[:, None]
        relieved = before.where(wrong, before - RELIEF)
        return torch.where(is_urgent, before + self.insistence, relieved).clamp(0, MOST_LOG_WEIGHT)

    def is_stuck(self, log_weights: Tensor, best: Tensor, size: Tensor) -> Tensor:
        """Whether an early token has withstood so much weight that a fresh start is due."""
        blocking = log_weights.gather(1, best[:, None].clamp(max=log_weights.shape[1] - 1))[:, 0]
        return (blocking > self.restart) & (best < EARLY * size)
