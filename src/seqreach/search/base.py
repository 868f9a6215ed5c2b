"""What a search is. Planning reads these classes, so their files import torch only on use."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import Field, model_validator

from seqreach.libraries import Tensor
from seqreach.lm.decoding import Decoding
from seqreach.settings import Count, Seed, Settings
from seqreach.store.spaces import SpaceOptions
from seqreach.texts.context import Context

if TYPE_CHECKING:
    from seqreach.lm.head import Score
    from seqreach.lm.model import LanguageModel

State = dict[str, Tensor]
FirstToken = Literal["predicted", "given"]
Autocast = Literal["none", "bf16", "fp16"]
Effort = int | Literal["auto"]
SHARE_OF_STEPS_USED = 0.6
BITS_A_TOKEN_OF_PROSE = 6.5
# What a target's step, and each token in it, costs beside the products. It shows on small models.
STEP_OVERHEAD, TOKEN_OVERHEAD = 1.3e8, 6e6


class Setup(SpaceOptions, Decoding):
    """What a search is asked, apart from the model and the targets."""

    m: Count = 1
    seed: Seed = 0
    first_token: FirstToken = "predicted"
    autocast: Autocast = "none"
    context: Context = Context()

    @property
    def given(self) -> int:
        return int(self.first_token == "given")

    @property
    def is_predicted(self) -> bool:
        """Whether the fitted budget of a coordinate holds. It is for free values of any size."""
        return not (self.bits or self.max_norm)


class Evaluation(NamedTuple):
    """What the first call of a step's objective found."""

    prompts: Tensor  # [batch, m, d], as they were scored
    correct: Tensor  # [batch, n]
    weights: Tensor | None  # [batch, n], of each token's loss
    learned: State  # what the loss adds to the search's state
    is_finite: Tensor  # [batch]


class Problem(Protocol):
    """All that a search sees of an `Objective`."""

    model: LanguageModel
    first: Evaluation | None

    def __call__(self, prompts: Tensor) -> tuple[Tensor, Tensor]: ...


class Search(Settings):
    """A start, a loss and an optimiser; its fields are the hyperparameters. See docs/own-search.md.

    A search keeps its tensors in a `State` with one row a target, and never changes them in place:
    the engine drops rows, and repeats a step that ran out of memory.
    """

    version: ClassVar[int] = 1  # raise it when a change to the code changes what is found
    grows: ClassVar[bool] = False  # whether it finds each target's reach, in place of trying one n
    types: ClassVar[bool] = False  # whether its prompts are tokens

    steps: Count = Field(1000, description="The most updates of one prompt")
    steps_auto: bool = Field(False, exclude=True)  # `steps` is then the length of the first round

    @model_validator(mode="before")
    @classmethod
    def _read_auto(cls, values: object) -> object:
        if not isinstance(values, dict) or values.get("steps") != "auto":
            return values
        if not cls.grows:
            raise ValueError(f"steps cannot be auto for {cls.title()}, which tries one length")
        return {name: v for name, v in values.items() if name != "steps"} | {"steps_auto": True}

    @property
    def effort(self) -> Effort:
        return "auto" if self.steps_auto else self.steps

    @classmethod
    def title(cls) -> str:
        return cls.__name__.lower()

    def sized(self, m: int) -> Self:
        """The same search, with the steps that it takes for m vectors unless it was given some."""
        return self

    def on_grid(self, bits: int) -> Self:
        """The same search, as it should run when its prompts are rounded to this many bits."""
        return self

    def in_ball(self, model: LanguageModel, radius: float) -> Self:
        """The same search, as it should run when no vector may be longer than this."""
        return self

    def for_attempt(self, steps: int, is_warm: bool) -> Self:
        """The same search, for one attempt at a reach. A warm one goes on from a good prompt."""
        return self.changed(steps=steps)

    def is_rough(self, on_tensor_cores: bool) -> bool:
        """Whether its steps may use products of lower precision. The judge never does."""
        return on_tensor_cores

    def stalled(self, steps_since_best: Tensor) -> Tensor:
        """Which targets to give up, by the steps since their best token accuracy."""
        return steps_since_best > self.steps

    def expected_reach(self, bits: float) -> float:
        """For cost estimates: the tokens of prose from a vector that pays for this surprisal."""
        return bits / BITS_A_TOKEN_OF_PROSE

    def operations(self, body: float, head: float, m: int, n: float) -> float:
        """For cost estimates: those of one target, from the parameters of the body and the head."""
        step = 4 * (body * (m + n) + head * n) + STEP_OVERHEAD + TOKEN_OVERHEAD * n
        return step * self.steps * SHARE_OF_STEPS_USED

    def start(self, model: LanguageModel, noise: Tensor) -> State:
        """From N(0, 1) noise [batch, m, d], a state that includes `prompts`."""
        return {"prompts": noise * model.embedding_std}

    def score(
        self, model: LanguageModel, states: Tensor, targets: Tensor, state: State, step: int
    ) -> tuple[Score, State]:
        """Score `states` [batch, n, d] against `targets` [batch, n], and add to the state."""
        return model.head.cross_entropy(states.flatten(0, 1), targets.flatten()), {}

    def step(self, objective: Problem, state: State, step: int) -> State:
        """Changes to the state. `objective(prompts)` gives each target's loss and its gradient."""
        _, gradient = objective(state["prompts"])
        assert objective.first
        return self.update(objective.model, state | objective.first.learned, gradient, step)

    def update(self, model: LanguageModel, state: State, gradient: Tensor, step: int) -> State:
        """Move the prompts, given the gradient of each target's mean loss."""
        raise NotImplementedError
