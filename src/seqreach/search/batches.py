"""An engine's work in progress, and its form on disk."""

from dataclasses import dataclass, field, fields, replace
from typing import Generic, Self, TypeVar

from torch import Tensor

from seqreach.search.base import State
from seqreach.store.checkpoint import Snapshot


@dataclass(frozen=True)
class RowState:
    """An engine's own tensors, with one row a target. Each engine adds what it needs."""

    index: Tensor  # the target's row in the work
    best: Tensor  # the most tokens that were right so far

    def select(self, rows: Tensor | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in self.tensors().items()})

    def tensors(self) -> State:
        return {each.name: getattr(self, each.name) for each in fields(self)}


Own = TypeVar("Own", bound=RowState)


@dataclass(frozen=True)
class Batch(Generic[Own]):
    """Targets that take their steps together."""

    own: Own
    state: State  # the search's tensors
    step: int = 0
    waiting: bool = False  # for real decoding, which is cheaper for many prompts at once

    def __len__(self) -> int:
        return len(self.own.index)

    def select(self, rows: Tensor | slice, waiting: bool = False) -> "Batch[Own]":
        state = {name: values[rows] for name, values in self.state.items()}
        return Batch(self.own.select(rows), state, self.step, waiting)


@dataclass
class Work(Generic[Own]):
    """One call of `Engine.run`."""

    tokens: Tensor  # [targets, longest]
    lengths: Tensor  # [targets]
    first: int  # the number of the first target, which decides the seeds
    results: State  # one row a target
    queue: list[Batch[Own]] = field(default_factory=list)
    started: int = 0

    def record(self, index: Tensor, **values: Tensor | int) -> None:
        for name, value in values.items():
            self.results[name][index] = value

    def snapshot(self) -> Snapshot:
        parts = [self.results, *(batch.state | batch.own.tensors() for batch in self.queue)]
        tensors = {f"{at}/{name}": part[name] for at, part in enumerate(parts) for name in part}
        steps, waiting = [b.step for b in self.queue], [b.waiting for b in self.queue]
        return tensors, {"steps": steps, "waiting": waiting, "started": self.started}

    def restore(self, saved: Snapshot, row_state: type[Own]) -> None:
        tensors, position = saved
        steps, self.started = position["steps"], position["started"]
        parts: list[State] = [self.results, *({} for _ in steps)]
        for key, values in tensors.items():
            at, name = key.split("/")
            parts[int(at)][name] = values.to(self.tokens.device)
        for state, step, waiting in zip(parts[1:], steps, position["waiting"], strict=True):
            own = row_state(*(state.pop(each.name) for each in fields(row_state)))
            self.queue.append(Batch(own, state, step, waiting))
