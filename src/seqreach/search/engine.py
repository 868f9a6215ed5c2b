"""What every engine does: batch the targets, survive a lack of memory, and save its progress."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from seqreach.errors import SeqreachError, warn
from seqreach.libraries import Tokenizer
from seqreach.lm import devices, kernels, seeds
from seqreach.lm.model import LanguageModel
from seqreach.progress import bar
from seqreach.search.base import Evaluation, Search, Setup, State
from seqreach.search.batches import Batch, Own, Work
from seqreach.search.confinement import Confinement
from seqreach.search.objective import Objective
from seqreach.store.checkpoint import Snapshot
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

# A target's optimiser state takes memory even when the target is short.
MAX_BATCH_TARGETS = 32

Count = TypeVar("Count", int, Tensor)
Save = Callable[[Callable[[], Snapshot]], None]


@dataclass
class Engine(ABC, Generic[Own]):
    row_state: ClassVar[type]  # the class of its own tensors

    model: LanguageModel
    tokenizer: Tokenizer
    search: Search
    setup: Setup = field(default_factory=Setup)
    batch_tokens: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        self.model = self.model.at(self.setup.temperature)
        self.search = self.search.sized(self.setup.m)

    @property
    def coordinates(self) -> int:
        return self.setup.free or self.setup.m * self.model.dim

    @cached_property
    def usual_steps(self) -> int:
        """Those that the search takes unless it is given others."""
        default = type(self.search).model_construct()
        return default.sized(self.setup.m).steps

    @property
    def tries_every_prompt(self) -> bool:
        return False

    @cached_property
    def confinement(self) -> Confinement:
        return Confinement(self.model, self.setup)

    @abstractmethod
    def start(self, work: Work[Own], index: Tensor) -> Batch[Own]:
        """These targets before their first step, or as many of the first as can share a batch."""

    @abstractmethod
    def widths(self, work: Work[Own], batch: Batch[Own]) -> Tensor:
        """[batch], on the CPU: the tokens that each target's next step computes."""

    @abstractmethod
    def step(self, work: Work[Own], batch: Batch[Own]) -> list[Batch[Own]]:
        """Take one step, record the targets that end, and return the others."""

    @abstractmethod
    def confirm(self, work: Work[Own], waiting: list[Batch[Own]]) -> list[Batch[Own]]:
        """Decode the waiting prompts, record the targets that end, and return the others."""

    def run(
        self,
        targets: Targets,
        resumed: Snapshot | None = None,
        save: Save = lambda _: None,
        start: Witnesses | None = None,
    ) -> State:
        """Each target's `prompts`, `success`, `steps` and `accuracy`, and the `lengths` claimed."""
        work, count = self.prepare(targets, start), len(targets)
        if resumed:
            work.restore(resumed, self.row_state)
        budget = self.batch_tokens or devices.default_batch_tokens(self.model.device)
        most = MAX_BATCH_TARGETS
        title = f"{self.search.title()}, m={self.setup.m}"
        with bar(title, self.progress, total=count, unit="target") as shown:
            while work.queue or work.started < count:
                taken: list[Batch] = []
                try:
                    taken = self._take(work, budget, most)  # starting a target computes too
                    if taken[0].waiting:
                        left = self.confirm(work, taken)
                    else:
                        left = self.step(work, *taken)
                except RuntimeError as error:
                    most = devices.halve_after(error, sum(map(len, taken)) or most, "target")
                    work.queue[:0] = taken
                    continue
                work.queue[:0] = [batch for batch in left if len(batch)]
                shown.set_postfix_str(f"step {taken[0].step}", refresh=False)
                shown.update(work.started - sum(map(len, work.queue)) - shown.n)
                save(work.snapshot)
        return self.outcome(work)

    def outcome(self, work: Work) -> State:
        return {name: values.cpu() for name, values in work.results.items()}

    def prepare(self, targets: Targets, start: Witnesses | None = None) -> Work:
        count, device = len(targets), self.model.device
        with device:
            results = {
                "prompts": torch.zeros(count, self.setup.m, self.model.dim),
                "success": torch.zeros(count, dtype=torch.bool),
                "lengths": torch.zeros(count, dtype=torch.long),
                "steps": torch.zeros(count, dtype=torch.long),
                "passed": torch.zeros(count, dtype=torch.long),
                "accuracy": torch.zeros(count),
                "log10_probability": torch.zeros(count),
            }
        tokens, lengths = (
            torch.tensor(a, device=device) for a in (targets.tokens, targets.lengths)
        )
        return Work(tokens, lengths, targets.first, results)

    def first_state(self, work: Work, index: Tensor, step: int = 0) -> State:
        """The search's start, from each target's own noise. A later `step` has other noise."""
        shape, later = (self.setup.m, self.model.dim), [step] if step else []
        numbers = (work.first + index).tolist()
        generators = (seeds.generator(self.setup.seed, number, *later) for number in numbers)
        noise = torch.stack([torch.randn(shape, generator=each) for each in generators])
        return self.search.start(self.model, noise.to(self.model.device, self.model.dtype))

    @property
    def rough(self) -> kernels.Rough:
        fastest = self.model.rough
        return fastest if self.search.is_rough(fastest.forward == "tf32") else kernels.EXACT

    @property
    def products(self) -> str:
        """How its steps multiply, which decides their rounding."""
        forward, backward = self.rough
        if self.model.device.type != "cpu":
            return forward or self.model.dtype_name
        notes = ["packed" * self.model.is_packed, forward and f"{forward} at first"]
        notes.append(backward and f"{backward} gradients")
        return ", ".join(filter(None, [self.model.dtype_name, *notes]))

    @cached_property
    def stepper(self) -> Search:
        """The search as it steps in this space."""
        if radius := self.confinement.radius:
            return self.search.in_ball(self.model, radius)
        return self.search.on_grid(self.setup.bits) if self.setup.bits else self.search

    def advance(
        self, search: Search, objective: Objective, state: State, step: int
    ) -> tuple[State, Evaluation]:
        """The state after one of the search's steps, and what its first call found."""
        changes = search.step(objective, state, step)
        if objective.first is None:  # it moved without looking
            objective(state["prompts"])
        assert objective.first
        moved = state | objective.first.learned | changes
        return moved | {"prompts": self.confinement.clipped(moved["prompts"])}, objective.first

    def tokens_a_pass(self, scored: Count) -> Count:
        return len(self.model.frame.after) + self.setup.m + scored

    @torch.no_grad()
    def check_precision(self) -> None:
        """Warn if autocast changes the model's choices: the search would then aim beside them."""
        model, autocast = self.model, self.setup.autocast
        if autocast == "none":
            return
        shape = (8, min(64, model.room(0)))
        tokens = torch.randint(model.vocab, shape, generator=seeds.generator(0)).to(model.device)

        def differs(rows: slice) -> Tensor:
            arguments = model.embed(tokens[rows, :1]), tokens[rows, 1:]
            exact = model.forced_states(*arguments).flatten(0, 1)
            with devices.autocast(model.device, autocast):
                rough = model.forced_states(*arguments).flatten(0, 1)
            return model.head.winners(exact) != model.head.winners(rough)

        changed = torch.cat(list(devices.in_batches(differs, len(tokens), len(tokens), "prompt")))
        if share := float(changed.float().mean()):
            warn(
                f"{autocast} autocast changes the argmax of {model.name} at {share:.1%} of "
                f"{len(changed)} random positions. Witnesses are judged in fp32, so expect "
                "shorter reaches than without it."
            )

    def not_finite(self, step: int) -> SeqreachError:
        error, autocast = self.model.not_finite(f"at step {step} the loss"), self.setup.autocast
        return error if autocast == "none" else SeqreachError(f"{error}: try without autocast")

    def _take(self, work: Work, budget: int, most: int) -> list[Batch]:
        """One batch that fits the budget, or else the batches to confirm together."""
        waiting = [batch for batch in work.queue if batch.waiting]
        moving = [batch for batch in work.queue if not batch.waiting]
        if not moving and work.started < len(work.tokens) and sum(map(len, waiting)) < most:
            index = torch.arange(work.started, min(work.started + most, len(work.tokens)))
            moving = [self.start(work, index.to(self.model.device))]
            work.started += len(moving[0])
        if not moving:
            taken, room = [], most
            while waiting and room:
                batch = waiting.pop(0)
                taken.append(batch.select(slice(room), waiting=True))
                if len(batch) > room:
                    waiting.insert(0, batch.select(slice(room, None), waiting=True))
                room -= len(taken[-1])
            work.queue = waiting
            return taken
        batch, widths = moving[0], self.widths(work, moving[0])
        size = min(max(1, budget // int(widths.max())), most)
        if len(batch) > size:  # split evenly, and keep targets of like width together
            parts = widths.argsort(stable=True).tensor_split(math.ceil(len(batch) / size))
            moving[:1] = [batch.select(rows) for rows in parts]
        work.queue = moving[1:] + waiting
        return moving[:1]
