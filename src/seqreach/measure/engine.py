"""The cramming engine: search soft prompts for many targets at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.formats import Witnesses
from seqreach.measure import devices, seeds, witness
from seqreach.measure.checkpoint import Snapshot
from seqreach.measure.model import LanguageModel
from seqreach.measure.searches import Search, State
from seqreach.progress import bar

# A target's optimiser state takes memory even when the target is short.
MAX_BATCH_TARGETS = 32


@dataclass
class Batch:
    """Targets that take their steps together."""

    state: State  # the search's tensors, and `index`, `best` and `best_step`
    step: int = 0

    def __len__(self) -> int:
        return len(self.state["index"])

    def select(self, rows: Tensor | slice) -> "Batch":
        return Batch({name: values[rows] for name, values in self.state.items()}, self.step)


@dataclass
class Engine:
    model: LanguageModel
    search: Search
    seed: int = 0
    first_token: str = "predicted"
    autocast: str = "none"
    batch_tokens: int | None = None
    progress: bool = False

    @property
    def given(self) -> int:
        return int(self.first_token == "given")

    def run(
        self,
        tokens: Tensor,
        m: int,
        resumed: Snapshot | None = None,
        save: Callable[[Callable[[], Snapshot]], None] = lambda _: None,
    ) -> State:
        """For `tokens` [targets, n]: each target's `prompts`, `success`, `steps` and `accuracy`."""
        tokens = tokens.to(self.model.device)
        count, n = tokens.shape
        budget = self.batch_tokens or devices.default_batch_tokens(self.model.device)
        size = min(max(1, budget // (m + n)), MAX_BATCH_TARGETS)

        queue: list[Batch] = []
        results, started = self._empty_results(count, m), 0
        if resumed:
            results, queue, started = _unpack(resumed, self.model.device)
        done = started - sum(map(len, queue))
        with bar(f"m={m} n={n}", self.progress, total=count, initial=done, unit="target") as shown:
            while queue or started < count:
                if not queue:
                    queue.append(self.start(range(started, min(started + size, count)), m))
                    started += len(queue[0])
                batch = queue.pop(0)
                try:
                    unsolved = self.step(batch, tokens, results)
                except RuntimeError as error:
                    size = devices.halve_after(error, len(batch), "target")
                    queue[:0] = [batch.select(slice(size)), batch.select(slice(size, None))]
                    continue
                queue[:0] = [unsolved] if len(unsolved) else []
                shown.set_postfix_str(f"step {batch.step} of {self.search.steps}", refresh=False)
                shown.update(len(batch) - len(unsolved))
                save(partial(_pack, results, queue, started))
        return {name: values.cpu() for name, values in results.items()}

    def witnesses(self, tokens: Tensor, results: State) -> Witnesses:
        return Witnesses(
            results["prompts"].numpy(),
            tokens.numpy(),
            results["success"].numpy(),
            self.model.name,
            self.model.revision,
            self.model.dtype_name,
            self.first_token,
            {name: results[name].numpy() for name in ("steps", "accuracy")},
        )

    def start(self, indices: range, m: int) -> Batch:
        shape = (m, self.model.dim)
        noise = [torch.randn(shape, generator=seeds.generator(self.seed, i)) for i in indices]
        state = self.search.start(
            self.model, torch.stack(noise).to(self.model.device, self.model.dtype)
        )
        index = torch.tensor(indices, device=self.model.device)
        best, best_step = torch.zeros_like(index), torch.zeros_like(index)
        return Batch(state | {"index": index, "best": best, "best_step": best_step})

    def step(self, batch: Batch, all_tokens: Tensor, results: State) -> Batch:
        """Score the prompts, record the targets that end here, and move the others."""
        model, state, step = self.model, batch.state, batch.step
        tokens = all_tokens[state["index"]]  # [batch, n]
        targets = tokens[:, self.given :]
        prompts = state["prompts"].detach().requires_grad_()  # [batch, m, d]
        with torch.enable_grad(), devices.autocast(model.device, self.autocast):
            states = model.forced_states(prompts, tokens)[:, self.given :]  # [batch, n, d]
        # The head stays in fp32: Pythia's logits are too large for half precision to rank.
        score, learned = self.search.score(model, states.detach(), targets, state, step)
        # Summed first and averaged last, so that fp16 gradients do not underflow.
        (gradient,) = torch.autograd.grad(states, prompts, score.gradient.view_as(states))
        gradient = gradient / targets.shape[1]

        correct = score.correct.view_as(targets).sum(1)
        best_step = torch.where(correct > state["best"], step, state["best_step"])
        best = torch.maximum(correct, state["best"])
        nominated = correct == targets.shape[1]
        spent = (step - best_step >= self.search.patience) | (step >= self.search.steps)
        finite = score.loss.isfinite().all() & gradient.isfinite().all()

        state = state | learned | {"best": best, "best_step": best_step}
        moved = Batch(state | self.search.update(model, state, gradient, step), step + 1)
        if finite & ~(nominated | spent).any():  # the engine's one wait for the device
            return moved
        if not finite:
            hint = "" if self.autocast == "none" else f": try without {self.autocast} autocast"
            raise SeqreachError(f"the loss of {model.name} is not finite at step {step}{hint}")

        rounded = witness.round_to_fp16(state["prompts"])
        solved = torch.zeros_like(nominated)
        for row in nominated.nonzero()[:, 0].tolist():
            solved[row] = self._confirm(rounded[row], tokens[row])
        ended = solved | spent
        index = state["index"][ended]
        results["prompts"][index] = rounded[ended].float()
        results["success"][index] = solved[ended]
        results["steps"][index] = step
        results["accuracy"][index] = best[ended] / targets.shape[1]
        return moved.select(~ended)

    def _confirm(self, prompt: Tensor, tokens: Tensor) -> bool:
        claim = (self.model, prompt, tokens, self.given)
        return witness.forced_match(*claim) and witness.decodes(*claim, witness.SAFE_MARGIN)

    def _empty_results(self, count: int, m: int) -> State:
        with self.model.device:
            return {
                "prompts": torch.zeros(count, m, self.model.dim),
                "success": torch.zeros(count, dtype=torch.bool),
                "steps": torch.zeros(count, dtype=torch.long),
                "accuracy": torch.zeros(count),
            }


def _pack(results: State, queue: list[Batch], started: int) -> Snapshot:
    parts = enumerate([results, *(batch.state for batch in queue)])
    tensors = {f"{part}/{name}": values for part, state in parts for name, values in state.items()}
    return tensors, {"steps": [batch.step for batch in queue], "started": started}


def _unpack(saved: Snapshot, device: torch.device) -> tuple[State, list[Batch], int]:
    tensors, position = saved
    parts: list[State] = [{} for _ in range(1 + len(position["steps"]))]
    for key, values in tensors.items():
        part, name = key.split("/")
        parts[int(part)][name] = values.to(device)
    queue = [Batch(*pair) for pair in zip(parts[1:], position["steps"], strict=True)]
    return parts[0], queue, position["started"]
