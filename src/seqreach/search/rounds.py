"""What the searches that find reaches share: rounds of effort, and the trace of their work.

A target's results always hold its best prompt that really decoded. Each round starts from there,
whether an earlier round or a witness file left it.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from seqreach.search import blocking, witness
from seqreach.search.base import State
from seqreach.search.batches import Own, Work
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

# With automatic steps each round is twice as long as the last, so it at least doubles the work.
MOST_ROUNDS = 4
LEAST_GAIN = 0.03
# The trace has one slot for each quarter of a doubling of the steps.
SLOTS_A_DOUBLING, SLOTS = 4, 100


@dataclass
class Rounds(Engine[Own]):
    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        work = super().prepare(targets)
        rows = zip(targets.tokens, targets.lengths, strict=True)
        work.lengths = work.lengths.new_tensor([self._possible(row[:n]) for row, n in rows])
        zeros = torch.zeros_like(work.lengths)
        work.results |= {name: zeros.clone() for name in ("emitted", "_rounds", "_before")}
        work.results["trace"] = zeros.new_zeros(len(zeros), SLOTS, 3)  # steps, tokens passed, reach
        if start is not None:
            self._take_over(work, start)
        work.results["_end"] = work.results["steps"] + self.search.steps
        return work

    def outcome(self, work: Work) -> State:
        results = super().outcome(work)
        trace = results["trace"][:, results["trace"].any(2).any(0)]
        trace[..., 2].clamp_(max=results["lengths"][:, None])  # the search may have believed more
        return {name: v for name, v in results.items() if name[0] != "_"} | {"trace": trace}

    def note(self, work: Work, index: Tensor, best: Tensor, passed: Tensor, steps: Tensor) -> None:
        """After a step that passed this many tokens through the model, and made `steps` in all."""
        passed = work.results["passed"][index] + passed
        work.record(index, steps=steps, passed=passed)
        point = torch.stack([steps, passed, best + self.setup.given], dim=1)
        work.results["trace"][index, _slot(steps)] = point

    def keep_better(
        self, work: Work, index: Tensor, prompts: Tensor, typed: Tensor | None = None
    ) -> Tensor:
        """Record the prompts that decode at least as far as the recorded ones, and say which."""
        given, room = self.setup.given, work.lengths[index]
        claims = witness.Claims(prompts, work.tokens[index], room, given, typed)
        decoded = witness.judge(self.model, claims)
        reaches = decoded.lengths
        better = reaches >= work.results["lengths"][index]
        work.record(
            index[better],
            prompts=prompts[better].float(),
            lengths=reaches[better],
            success=reaches[better] > given,
            emitted=decoded.emitted[better],
            log10_probability=decoded.log10_probabilities[better].float(),
            accuracy=((reaches - given) / (room - given))[better],
        )
        slots = _slot(work.results["steps"][index])
        work.results["trace"][index, slots, 2] = work.results["lengths"][index]
        return better

    def next_ends(self, work: Work, index: Tensor) -> Tensor:
        """The step at which each target's present or next round ends. It is past if none is due."""
        own = {name: values[index] for name, values in work.results.items()}
        has_gained = own["lengths"] > (1 + LEAST_GAIN) * own["_before"]
        is_worth_it = (has_gained | (own["_rounds"] == 0)) & (own["_rounds"] + 1 < MOST_ROUNDS)
        goes_on = is_worth_it & (own["steps"] >= own["_end"]) & self.search.steps_auto
        ends = own["_end"].where(~goes_on, 2 * own["steps"] + self.search.steps)
        return ends.where(own["lengths"] < work.lengths[index], 0)

    def commit(self, work: Work, index: Tensor, ends: Tensor) -> None:
        """Begin the rounds that `next_ends` asked for, once nothing can run out of memory."""
        is_new = ends > work.results["_end"][index]
        new, results = index[is_new], work.results
        rounds, reaches = results["_rounds"][new] + 1, results["lengths"][new]
        work.record(new, _end=ends[is_new], _rounds=rounds, _before=reaches)

    def _possible(self, tokens: np.ndarray) -> int:
        """The tokens worth searching for: up to one that ends `generate`, and none that is blocked.

        A search needs one token to work on, so a blocked first token stays.
        """
        given, model = self.setup.given, self.model
        if len(ends := np.isin(tokens[given:], model.generation.ends).nonzero()[0]):
            tokens = tokens[: given + ends[0] + 1]
        # Each token needs a coordinate or more, so later ones are not worth a proof.
        blocked = blocking.first_blocked(model, tokens[given : self.coordinates])
        return len(tokens) if blocked is None else given + max(blocked, 1)

    def _take_over(self, work: Work, start: Witnesses) -> None:
        index = torch.tensor(start.success.nonzero()[0], device=self.model.device)
        prompts = torch.tensor(start.prompts, device=self.model.device)[index]
        for row in index.tolist():
            for point in start.statistics["trace"][row].tolist():
                if point[1]:
                    known = work.lengths.new_tensor(point)
                    work.results["trace"][row, _slot(known[0])] = known
                    work.record(work.lengths.new_tensor(row), steps=known[0], passed=known[1])
        if len(index):
            typed = (
                index.new_tensor(start.statistics["prompt_tokens"])[index]
                if self.search.types
                else None
            )
            self.keep_better(work, index, prompts.to(self.model.dtype), typed)


def _slot(steps: Tensor) -> Tensor:
    return (SLOTS_A_DOUBLING * (1 + steps).double().log2()).ceil().long().clamp(max=SLOTS - 1)
