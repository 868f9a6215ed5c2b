"""The stages of a run, and the sections of the config for all but `cramming`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from seqreach.settings import (
    AS_NUMBER,
    OR_NULL,
    Count,
    Distinct,
    NonNegative,
    Positive,
    Settings,
    Text,
    Whole,
)
from seqreach.store.spaces import Bits, Norm
from seqreach.texts.targets import MAX_TARGETS, MAX_TOKENS

STAGES = ["cramming", "support", "cells", "copying", "census", "law", "proofs"]
BUILDS_ON = {"cells": "support", "law": "cramming"}
# Short prompts are cheap, and they supply most of the extremes.
USUAL_PROMPTS = {4: 7000, 16: 2700, 128: 280, 1024: 20}

Length = Annotated[Count, Field(le=MAX_TOKENS)]
Rule = Literal["argmax", "nearest"]


def switched_on(chosen: list[str]) -> list[str]:
    """`comparison` measures nothing: it is on with `cramming` and `support`, and follows them."""
    on = [name for name in STAGES if name in chosen]
    return [*on[:2], "comparison", *on[2:]] if on[:2] == STAGES[:2] else on


class Prompts(Settings):
    length: Annotated[Count, Field(ge=4, le=MAX_TOKENS)]
    count: Annotated[Count, Field(ge=2)]


class Support(Settings):
    prompts: Distinct[Prompts] = Field(
        [Prompts(length=length, count=count) for length, count in USUAL_PROMPTS.items()],
        description="Groups of uniform prompts; lengths stop at the context window",
    )
    angle_states: Annotated[Count, Field(ge=2)] = Field(
        20_000, description="How many states are compared in pairs, for the largest angle"
    )


class Cells(Settings):
    rule: Rule = Field(
        "argmax",
        description="`nearest` gives a point to the nearest output row, as the released code does",
    )
    points: Annotated[int, Field(ge=1000, le=10**12), AS_NUMBER] = Field(
        50_000_000, description="How many points are drawn to count the cells"
    )
    shards: Annotated[Count, Field(le=1000)] = Field(
        10, description="How many jobs share those points"
    )
    sampled_tokens: Annotated[Count, Field(ge=2)] = Field(
        2000, description="How many cells are measured by importance sampling"
    )
    points_per_token: Annotated[Count, Field(ge=16, le=65_536)] = Field(
        512, description="The points for each of those cells"
    )
    floor: Annotated[float, Field(ge=-700, lt=0), AS_NUMBER] = Field(
        -60, description="The least `ln p` of a cell. A change needs no new measurement."
    )
    plane: Annotated[
        Distinct[Annotated[Text, Field(max_length=1000)]], Field(min_length=3, max_length=3)
    ] = Field(
        ["The tide turned just before dawn, and", "def area(radius):", "Add two eggs and a cup of"],
        description="The three prompts of Figure 1",
    )


class Training(Settings):
    vocabulary: Literal["first_rows", "letters"] = Field(
        "first_rows",
        description="The symbols' first embeddings: the model's `first_rows`, as in the authors' "
        "code, or those of its `letters`",
    )
    min_length: Length = Field(5, description="The shortest training string")
    max_length: Length = Field(50, description="The longest training string")
    learning_rate: Positive = Field(1e-5, description="AdamW's rate after the warm-up")
    weight_decay: NonNegative = Field(0.1, description="AdamW's weight decay")
    warmup_steps: Whole = Field(100, description="After them the rate falls linearly")
    steps: Count = Field(10_000, description="The most training steps")
    rows: Count = Field(2, description="Rows in a batch")
    row_tokens: Annotated[Count | None, OR_NULL] = Field(
        2048,
        description="Strings are packed into rows of this many tokens, or not if `null`",
    )
    check_every: Count = Field(500, description="Steps between the checks that stop training")
    check_strings: Count = Field(12, description="Strings that a check must all copy")

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("is impossible: min_length exceeds max_length")
        if self.row_tokens and self.row_tokens < 2 * self.max_length + 3:
            raise ValueError("is impossible: row_tokens cannot hold a string of max_length twice")
        return self


class CopyTest(Settings):
    lengths: Distinct[Count] = Field(
        [10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400, 500, 600, 700, 800, 900, 1000],
        description="The lengths to test. A change needs no new training.",
    )
    strings: Count = Field(100, description="Strings to test at each length")


class Copying(CopyTest, Training):
    pass


class Census(Settings):
    length: Annotated[Count, Field(le=256)] = Field(
        8, description="Tokens decoded from each prompt"
    )


class Law(Settings):
    bits: list[Bits] = Field([1, 2, 3, 4, 8], description="Grids of 2^bits levels a coordinate")
    free: list[Count] = Field([32, 64, 128], description="Free coordinates, at most `m·d`")
    max_norm: list[Norm] = Field(
        [],
        description="Limits on the norm. With no values for any knob, the stage only predicts.",
    )
    m: Annotated[Count, Field(le=256)] = Field(
        2, description="The number of vectors under every knob"
    )
    targets: Annotated[Count, Field(le=MAX_TARGETS)] = Field(
        12, description="Uniform targets for each value of a knob"
    )
    steps: Count = Field(300, description="The steps of `grow` for each of those targets")
