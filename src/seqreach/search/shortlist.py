"""A loss that sees only each target token and its strongest rivals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seqreach.libraries import Tensor, torch
from seqreach.search.base import State

if TYPE_CHECKING:
    from seqreach.lm.head import Head, Score


class Shortlist:
    """One step's rivals. Finding them takes the whole vocabulary, so most come from `state`."""

    def __init__(self, head: Head, states: Tensor, targets: Tensor, state: State, count: int):
        self.head, self.states, self.targets = head, states, targets
        count = min(count, head.vocab - 1)
        self.rivals = widened(state.get("rivals"), targets.new_zeros(*targets.shape, count))
        self.peaks = widened(state.get("peaks"), states.new_zeros(targets.shape))
        self.wrong = widened(state.get("wrong"), states.new_zeros(targets.shape))

    def refresh(self, where: Tensor) -> None:
        """Find the rivals anew where this mask over targets, or over their positions, is true."""
        states, targets = self.states[where], self.targets[where]
        rivals, peaks = self.head.contest(
            states.flatten(0, -2), targets.flatten(), self.rivals.shape[2]
        )
        self.rivals[where] = rivals.view(*targets.shape, -1)
        self.peaks[where] = peaks.view_as(targets)

    def score(self, temperature: float, margin: float = 0.0) -> Score:
        """A token is correct if it wins by the share `margin` of the largest logit."""
        tokens = torch.cat([self.targets[:, :, None], self.rivals], dim=2).flatten(0, 1)
        margins = margin * self.peaks.flatten()
        return self.head.shortlist_entropy(self.states.flatten(0, 1), tokens, temperature, margins)

    def boosted(self, score: Score, boost: float, decay: float) -> Score:
        """Tokens that have been wrong for a while count up to 1 + `boost` times."""
        wrong_now = (~score.correct).view_as(self.wrong).to(self.wrong.dtype)
        self.wrong = decay * self.wrong + (1 - decay) * wrong_now
        return score._replace(gradient=score.gradient * (1 + boost * self.wrong.view(-1, 1)))

    def kept(self) -> State:
        return {"rivals": self.rivals, "peaks": self.peaks, "wrong": self.wrong}


def widened(values: Tensor | None, zeros: Tensor) -> Tensor:
    """`values`, cut or padded to the positions of `zeros`."""
    if values is not None:
        zeros[:, : values.shape[1]] = values[:, : zeros.shape[1]]
    return zeros
