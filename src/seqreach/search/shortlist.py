"""A loss that sees only each target token and its strongest rivals."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seqreach.libraries import Tensor, torch
from seqreach.search import leads
from seqreach.search.base import State

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel

SURPRISE_USED = 0.97  # of what the judge allows, since stale rivals make this an estimate


class Shortlist:
    """One step's rivals. Finding them takes the whole vocabulary, so most come from `state`."""

    def __init__(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, count: int
    ) -> None:
        self.model, self.states, self.targets = model, states, targets
        count = min(count, model.head.vocab - 1)
        self.rivals = widened(state.get("rivals"), targets.new_zeros(*targets.shape, count))
        self.peaks, self.unlisted, self.wrong = (
            widened(state.get(name), states.new_zeros(targets.shape))
            for name in ("peaks", "unlisted", "wrong")
        )

    @property
    def tokens(self) -> Tensor:
        """[positions, 1 + rivals]"""
        return torch.cat([self.targets[:, :, None], self.rivals], dim=2).flatten(0, 1)

    def refresh(self, places: Tensor | slice = slice(None), rough: bool = False) -> None:
        """Find the rivals anew at these of the flattened positions."""
        states, targets = self.states.flatten(0, 1)[places], self.targets.flatten()[places]
        count, temperature = self.rivals.shape[2], self.model.temperature
        found = self.model.head.contest(states, targets, count, temperature, rough)
        for kept, new in zip((self.rivals, self.peaks, self.unlisted), found, strict=True):
            kept.flatten(0, 1)[places] = new

    def score(self, softness: float, with_lead: bool, inside: Tensor | None = None) -> Score:
        """`softness` times the cross-entropy of the logits over `softness`.

        A token is correct if it wins, `with_lead` by what the judge will ask and more. At a
        temperature, the tokens `inside` that are correct must also be likely enough together.
        """
        from seqreach.lm.head import Score

        model, head = self.model, self.model.head
        tokens = self.tokens
        raw = head.logits_of(self.states.flatten(0, 1), tokens)
        factors = self._penalties(tokens, raw)
        logits = head.capped(raw) * factors
        lead = leads.wanted(model, self.peaks.flatten()) * with_lead
        correct = (logits.argmax(1) == 0) & (logits[:, 0] - logits[:, 1:].amax(1) >= lead)
        if model.temperature:
            inside = torch.ones_like(self.targets, dtype=torch.bool) if inside is None else inside
            correct &= self._likely_enough(logits, inside, model.temperature)
            # The unlisted rivals count as if they strengthened the listed ones.
            lead = lead + model.temperature * self.unlisted.flatten()

        # A soft cap changes no winner, and would flatten the gradient, so the loss leaves it out.
        handicapped = raw * factors
        handicapped[:, 0] -= lead
        self.lead = lead  # [positions]
        log_shares = (handicapped / softness).log_softmax(1)
        errors = log_shares.exp()
        errors[:, 0] -= 1
        return Score(-softness * log_shares[:, 0], head.mix_rows(tokens, errors * factors), correct)

    def boosted(self, score: Score, boost: float, decay: float) -> Score:
        """Tokens that have been wrong for a while count up to 1 + `boost` times."""
        wrong_now = (~score.correct).view_as(self.wrong).to(self.wrong.dtype)
        self.wrong = decay * self.wrong + (1 - decay) * wrong_now
        weights = 1 + boost * self.wrong.view(-1, 1)
        return score._replace(loss=score.loss * weights[:, 0], gradient=score.gradient * weights)

    def kept(self) -> State:
        return {name: getattr(self, name) for name in ("rivals", "peaks", "unlisted", "wrong")}

    def _penalties(self, tokens: Tensor, logits: Tensor) -> Tensor | float:
        """The factor by which a repetition penalty changes each of these logits."""
        model, (batch, n) = self.model, self.targets.shape
        if model.generation.penalty == 1:
            return 1.0
        places = torch.arange(n, device=tokens.device).expand(batch, n)
        first = tokens.new_full((batch, model.head.vocab), n)
        first.scatter_reduce_(1, self.targets, places, "amin")
        is_seen = first.gather(1, tokens.view(batch, -1)).view_as(tokens) < places.reshape(-1, 1)
        if not model.frame.before:  # as in the judge, PEFT would show these tokens to the penalty
            is_seen[:, 0] |= torch.isin(tokens[:, 0], tokens.new_tensor(model.frame.after))
        return model.generation.penalty ** (is_seen * -logits.sign())

    def _likely_enough(self, logits: Tensor, inside: Tensor, temperature: float) -> Tensor:
        """The likeliest tokens, as many as can all be sampled often enough."""
        slack = leads.wanted(self.model, self.peaks.flatten()) / 2  # for rounding
        rivals = (logits[:, 1:] / temperature).logsumexp(1) + self.unlisted.flatten()
        surprise = torch.nn.functional.softplus(rivals - (logits[:, 0] - slack) / temperature)
        in_order, order = surprise.view_as(inside).where(inside, 0).sort(dim=1, stable=True)
        fits = in_order.cumsum(1) <= SURPRISE_USED * leads.allowed_surprise(self.model)
        return torch.zeros_like(fits).scatter_(1, order, fits).flatten()


def widened(values: Tensor | None, zeros: Tensor) -> Tensor:
    """`values`, cut or padded to the positions of `zeros`."""
    if values is not None:
        zeros[:, : values.shape[1]] = values[:, : zeros.shape[1]]
    return zeros
