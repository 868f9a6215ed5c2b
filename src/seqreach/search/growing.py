"""The engine of the searches that find each target's reach."""

import torch
from torch import Tensor

from seqreach.lm import surprisal
from seqreach.search import witness
from seqreach.search.base import State
from seqreach.search.engine import Batch, Engine, Work
from seqreach.search.recipes.grow import Grow


class GrowingEngine(Engine):
    """Each target has a `window` of scored tokens, and keeps the prompt of its `best` prefix."""

    search: Grow

    def start(self, work: Work, index: Tensor) -> State:
        state, given = self.first_state(work, index), self.setup.given
        room = work.lengths[index] - given
        windows = []
        for tokens, most in zip(work.tokens[index], room.tolist(), strict=True):
            n = min(most, self.search.longest_first_window(self.model.dim, self.setup.m))
            bits = surprisal.unprompted(self.model, self.tokenizer, tokens[: given + n])[given:]
            windows.append(self.search.first_window(self.model, self.setup.m, bits))
        size = torch.tensor(windows, device=index.device, dtype=torch.float64)
        kept = {"best_prompts": witness.round_to_fp16(state["prompts"]), "best_step": state["best"]}
        return state | kept | {"room": room, "size": size, "window": size.long()}

    def widths(self, work: Work, batch: Batch) -> Tensor:
        return self.setup.m + batch.state["window"].cpu()

    def step(self, work: Work, batch: Batch) -> list[Batch]:
        model, search, state, step = self.model, self.search, batch.state, batch.step
        window, given = state["window"], self.setup.given
        tokens = work.tokens[state["index"], : given + int(window.max())]
        targets = tokens[:, given:]
        inside = torch.arange(targets.shape[1], device=model.device) < window[:, None]
        # The rounded prompt is scored, since that is the one that must decode.
        prompts = witness.round_to_fp16(state["prompts"]).requires_grad_()
        states = self.forced_states(prompts, tokens)
        score, learned = search.score(model, states.detach(), targets, state, step)
        pull = score.gradient.view_as(states).where(inside[:, :, None], 0)
        (gradient,) = torch.autograd.grad(states, prompts, pull)
        if not gradient.isfinite().all():
            raise self.not_finite(step)

        correct = score.correct.view_as(targets) & inside
        prefix = correct.cumprod(1).sum(1)
        better = prefix > state["best"]
        state = state | learned
        state["best_prompts"] = prompts.detach().where(better[:, None, None], state["best_prompts"])
        state["best_step"] = state["best_step"].where(~better, step)
        state["best"] = state["best"].maximum(prefix)
        state |= search.update(model, state, gradient / window[:, None, None], step)
        size = search.resize(state, 1 - correct.sum(1) / window, step)
        state["size"] = size.maximum(state["best"] + 1).minimum(state["room"])
        state["window"] = state["size"].long()

        ended = (state["best"] == state["room"]) | (step >= search.steps)
        if not ended.any():
            return [Batch(state, step + 1)]
        work.record(state["index"][ended], steps=step)
        kept = {name: state[name][ended] for name in ("index", "best_prompts")}
        return [Batch(state, step + 1).select(~ended), Batch(kept, step, waiting=True)]

    def confirm(self, work: Work, waiting: list[Batch]) -> list[Batch]:
        index, prompts = (
            torch.cat([b.state[name] for b in waiting]) for name in ("index", "best_prompts")
        )
        record_reaches(self, work, index, prompts)
        return []


def record_reaches(engine: Engine, work: Work, index: Tensor, prompts: Tensor) -> None:
    """A reach is what real decoding gets right, whatever the search believed."""
    claims = witness.Claims(prompts, work.tokens[index], work.lengths[index], engine.setup.given)
    reaches = witness.decode(engine.model, claims, witness.SAFE_MARGIN).lengths
    scored = (reaches - claims.given) / (claims.lengths - claims.given)
    success = reaches > claims.given
    work.record(index, prompts=prompts.float(), lengths=reaches, success=success, accuracy=scored)
