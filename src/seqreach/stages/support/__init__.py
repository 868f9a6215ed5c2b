"""The support: where a model's final states lie, from which the upper bounds follow."""

from typing import Annotated

from pydantic import Field

from seqreach.settings import Count, Distinct, Settings
from seqreach.stages.frame.jobs import Cost, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage
from seqreach.texts.targets import MAX_TOKENS

# Short prompts are cheap, and they supply most of the extremes.
USUAL_PROMPTS = {4: 7000, 16: 2700, 128: 280, 1024: 20}


class Prompts(Settings):
    length: Annotated[Count, Field(ge=4, le=MAX_TOKENS)]
    count: Annotated[Count, Field(ge=2)]


class Support(Settings):
    prompts: Distinct[Prompts] = Field(
        [Prompts(length=length, count=count) for length, count in USUAL_PROMPTS.items()],
        description="Groups of uniform prompts; lengths stop at the context window",
    )
    angle_states: Annotated[Count, Field(ge=2)] = Field(
        20_000, description="States whose pairs are compared"
    )


class SampleStates(Support, Measurement):
    kind = "support"

    seed: int

    def cost(self, size: Size) -> Cost:
        tokens = sum(group.length * group.count for group in self.prompts)
        states = sum(group.count * (group.length.bit_length() - 2) for group in self.prompts)
        pairs = min(states, self.angle_states) ** 2 * 5
        operations = 2 * size.body * tokens + pairs * size.dim
        return Cost(operations, 2, memory_mb=12 * states * size.dim / 1e6)


def plan(planner: Planner) -> None:
    planner.add(SampleStates(seed=planner.config.seed, **dict(planner.config.section(Support))))


STAGE = Stage(
    "support",
    settings=Support,
    kinds=(SampleStates,),
    plan=plan,
    data=("support.csv", "layers.csv", "ranges.parquet"),
    gathers=(SampleStates,),
    reads=("epsilon",),
    figures=(
        Product(
            "figure5",
            "The radius of the sampled states against prompt length, for the final states and for "
            "every layer before them.",
        ),
        Product(
            "figure9", "Three upper bounds on the slope against the length of the sampled prompts."
        ),
    ),
    tables=(Product("table2", "Each model's size, radius and angles."),),
)
