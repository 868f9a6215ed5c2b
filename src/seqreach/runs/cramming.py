"""The `cramming` section of the config."""

from itertools import product
from typing import Annotated, Literal, NamedTuple, Self, TypeVar

from pydantic import Field, field_serializer, field_validator, model_validator

from seqreach.lm.decoding import Decoding
from seqreach.runs.stages import Length
from seqreach.search.base import Autocast, FirstToken, Search, Setup
from seqreach.search.catalogue import SEARCHES, Variant
from seqreach.settings import NAMED, Count, Distinct, Name, Positive, Settings, Whole, suggestion
from seqreach.store.spaces import SpaceOptions
from seqreach.texts.context import Context
from seqreach.texts.targets import MAX_TARGETS

DEFAULT_M = [1, 2, 3, 4, 5]
Lengths = Literal["auto"] | Distinct[Length | Literal["auto"]]
Vectors = Distinct[Annotated[Count, Field(le=256)]]
TargetCount = Annotated[Count, Field(le=MAX_TARGETS)]
Value = TypeVar("Value")


class Condition(NamedTuple):
    """A search under one decoding. Each has its own curves."""

    variant: Variant
    decoding: Decoding
    is_first: bool  # whether that is the run's first decoding

    @property
    def name(self) -> str:
        """In the `search` column of the tables. Nothing takes it apart again."""
        return self.variant.name + ("" if self.is_first else f"@{self.decoding.suffix}")


class PlannedCurve(NamedTuple):
    model: str
    source: str
    condition: Condition
    m: int
    numbers: range  # of its targets


class Part(Settings):
    """Some of a run's curves. A key that it leaves out is as in the run."""

    models: Distinct[Name] | None = None
    sources: Distinct[Name] | None = None
    m: Vectors | None = None
    targets: TargetCount | None = None
    decoding: Distinct[Decoding] | None = None


class Auto(Settings):
    cells: Annotated[Count, Field(ge=2, le=50)] = Field(
        7, description="With `auto` lengths, how many are tried for each curve"
    )
    spread: Annotated[Positive, Field(gt=1, le=100)] = Field(
        1.6, description="Those lengths lie within this factor of the pilot's result"
    )
    pilot_targets: Count = Field(2, description="Targets that the pilot tries")


class Cramming(SpaceOptions, Context):
    targets: TargetCount = Field(20, description="The number of targets in each curve")
    first_target: Annotated[Whole, Field(le=MAX_TARGETS)] = Field(
        0,
        description="The number of the first target, "
        "to [measure in pieces](../docs/outputs.md#extending-a-run)",
    )
    m: Vectors | dict[Name, Vectors] = Field(DEFAULT_M, description="The numbers of vectors to try")
    searches: Annotated[Distinct[Variant], NAMED] = Field(
        [Variant(name="paper"), Variant(name="tuned")],
        description="Names of [searches, or variants of them](../docs/own-search.md)",
    )
    decoding: Distinct[Decoding] = Field(
        [Decoding()],
        description="[How the model is run](../docs/search.md#dtypes-and-sampling): each entry "
        "has a `dtype`, and may have a `temperature`",
    )
    steps: dict[Name, Literal["auto"] | Count] = Field(
        {}, description="Step limits, as in `{grow: 600}`. A growing search also takes `auto`."
    )
    lengths: Lengths | dict[Name, Lengths] = Field(
        "auto",
        description="The lengths that a fixed-length search tries. `auto` finds them with a pilot, "
        "and `[auto, 64]` adds 64 to those.",
    )
    auto: Auto = Auto()
    targets_per_job: Count = Field(
        20, description="How many targets one job of a growing search takes"
    )
    first_token: FirstToken | dict[Name, FirstToken] = Field(
        "predicted", description="With `given`, the model gets each target's first token as a cue"
    )
    autocast: Autocast = Field(
        "none", description="`fp16` or `bf16` runs the steps of a float32 model under autocast"
    )

    parts: list[Part] = Field(
        [],
        description="The curves to measure, if not all: each part may set `models`, `sources`, "
        "`m`, `targets` and `decoding`",
    )

    @field_validator("chat", mode="before")
    @classmethod
    def _switch(cls, value: object) -> object:
        """`--config` hands over nested values as text."""
        return {"true": True, "false": False}.get(str(value).lower(), value)

    @field_serializer("searches")
    def _short(self, searches: list[Variant]) -> list:
        return [variant.spelt() for variant in searches]

    @model_validator(mode="after")
    def _check_search_names(self) -> Self:
        known = [*SEARCHES, *(variant.name for variant in self.searches)]
        for key in ("m", "steps", "lengths", "first_token"):
            for name in value if isinstance(value := getattr(self, key), dict) else []:
                if name not in known:
                    raise ValueError(
                        f"has {key}.{name}, which is no search{suggestion(name, known)}"
                    )
        return self

    @property
    def decodings(self) -> list[Decoding]:
        of_parts = (each for part in self.parts for each in part.decoding or [])
        return list(dict.fromkeys([*self.decoding, *of_parts]))

    @property
    def conditions(self) -> dict[str, Condition]:
        every = (
            Condition(variant, decoding, is_first=not index)
            for variant in self.searches
            for index, decoding in enumerate(self.decodings)
        )
        return {condition.name: condition for condition in every}

    def curves(self, models: list[str], sources: list[str]) -> list[PlannedCurve]:
        """Of these models and sources. A curve that several parts name gets their most targets."""
        counts: dict[tuple[str, str, str, int], int] = {}
        first, conditions = self.first_target, self.conditions
        for part, condition in product(self.parts or [Part()], conditions.values()):
            if condition.decoding in (part.decoding or self.decoding):
                every_m = part.m or self.vectors(condition.variant)
                own = part.models or models, part.sources or sources
                for key in product(*own, [condition.name], every_m):
                    counts[key] = max(counts.get(key, 0), part.targets or self.targets)
        return [
            PlannedCurve(model, source, conditions[name], m, range(first, first + count))
            for (model, source, name, m), count in counts.items()
            if model in models and source in sources
        ]

    def search(self, variant: Variant) -> Search:
        return variant.build(self.steps.get(variant.name, self.steps.get(variant.base or "")))

    def vectors(self, variant: Variant) -> list[int]:
        return _for(variant, self.m, DEFAULT_M)

    def lengths_of(self, variant: Variant) -> list[int | Literal["auto"]]:
        auto: Lengths = "auto"
        lengths: Lengths = _for(variant, self.lengths, auto)
        return lengths if isinstance(lengths, list) else [lengths]

    def first_token_of(self, variant: Variant) -> FirstToken:
        predicted: FirstToken = "predicted"
        return _for(variant, self.first_token, predicted)

    @property
    def cued(self) -> list[str]:
        """The searches that are given the first token."""
        every = self.conditions.items()
        return [name for name, each in every if self.first_token_of(each.variant) == "given"]

    @property
    def context(self) -> Context:
        return Context(**{name: getattr(self, name) for name in Context.model_fields})

    def setup(self, variant: Variant, decoding: Decoding, m: int, seed: int) -> Setup:
        shared = {"seed": seed, "autocast": self.autocast, "context": self.context}
        shared |= self.space_options
        return Setup(m=m, first_token=self.first_token_of(variant), **decoding.plain(), **shared)


def _for(variant: Variant, setting: Value | dict[str, Value], default: Value) -> Value:
    """A setting that may differ by search. A variant follows its base unless it is named."""
    if not isinstance(setting, dict):
        return setting
    return setting.get(variant.name, setting.get(str(variant.base), default))  # type: ignore[return-value]
