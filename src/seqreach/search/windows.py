"""How `grow` moves its window and weighs its tokens. `progress` runs from 0 to 1 in an attempt."""

import torch
from torch import Tensor

from seqreach.search.recipes.grow import Grow

# The window
LEAST_GROWTH = 0.5  # tokens a step
SETTLING = 0.15  # in this last share of the closing steps, no token may be wrong
SLACK = 0.05  # a closing window holds still with this share wrong beyond what is allowed
USUAL_STEPS = 300  # a shorter attempt retreats faster, to get as far
WARM_LEAD = 1.05  # over its reach, of the window of a prompt that goes on
# Until this progress the window never falls below its first size. Many tokens together draw the
# model's attention to the prompt, and a short window loses that.
HOLDING = 0.75

# Stubborn tokens
FEW_WRONG = 0.4  # with more of the window wrong, no single token is to blame
FIRST_WRONG = 2  # so many of the first wrong tokens gain weight
RELIEF = 0.03  # a step, of the log weight of a token that is right
MOST_INSISTENCE = 8
EARLY = 0.6  # of the window: a token that is stuck before this costs much of the reach
HEAD_START = 1.4  # the log weight of that token after a fresh start
WORTH_A_START = 0.25  # of the search's steps


def resized(
    search: Grow, size: Tensor, first_size: Tensor, best: Tensor, wrong: Tensor, progress: float
) -> Tensor:
    """Each window's next size, from the share of it that is wrong."""
    is_closing = progress > 1 - search.closing
    left = (1 - progress) / search.closing if is_closing else 1
    allowed = search.tolerance * max(0, (left - SETTLING) / (1 - SETTLING))
    growth = search.closing_growth if is_closing else search.growth
    grown = size + (size * growth).clamp(min=LEAST_GROWTH)
    if not is_closing:
        return torch.where(wrong <= allowed, grown, size)
    retreat = min(1, search.retreat * max(1, USUAL_STEPS / search.steps))
    shrunk = size - retreat * (size - best)
    if progress < HOLDING:
        shrunk = shrunk.maximum(first_size)
    held = torch.where(wrong > allowed + SLACK * left, shrunk, size)
    return torch.where(wrong <= allowed, grown, held)


def insisted(
    search: Grow, before: Tensor, wrong: Tensor, window: Tensor, progress: float
) -> Tensor:
    """A reach ends at the first wrong token, so that one gains weight until it wins."""
    stands_out = (wrong.sum(1) <= FEW_WRONG * window) | (progress > HOLDING)
    is_urgent = wrong & (wrong.cumsum(1) <= FIRST_WRONG) & stands_out[:, None]
    after = torch.where(is_urgent, before + search.insistence, before.where(wrong, before - RELIEF))
    return after.clamp(0, MOST_INSISTENCE)


def is_stuck(
    search: Grow, insistence: Tensor, best: Tensor, size: Tensor, steps_left: int
) -> Tensor:
    """Whether an early token has withstood so much weight that a fresh start is the better hope."""
    blocking = insistence.gather(1, best[:, None].clamp(max=insistence.shape[1] - 1))[:, 0]
    has_time = steps_left > WORTH_A_START * search.steps
    return (blocking > search.restart) & (best < EARLY * size) & has_time
