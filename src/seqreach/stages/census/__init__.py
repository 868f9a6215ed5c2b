"""The census: decode from every one-token prompt, and count the different outputs exactly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from seqreach.settings import Count, Settings
from seqreach.stages.jobs import Cost, Measurement, Planner, Size
from seqreach.stages.stage import Product, Stage
from seqreach.texts.targets import check_fits

if TYPE_CHECKING:
    from seqreach.stages.inputs import Inputs


class Census(Settings):
    length: Annotated[Count, Field(le=256)] = Field(
        8, description="Tokens decoded from each prompt"
    )


class Enumerate(Census, Measurement):
    kind = "outputs"

    def cost(self, size: Size) -> Cost:
        vocab = size.head / size.dim
        return Cost(2 * (size.body + size.head) * vocab * self.length, 2, 500)

    def check(self, inputs: Inputs) -> None:
        check_fits(2, self.length, inputs.window, self.length, "")


def plan(planner: Planner) -> None:
    planner.add(Enumerate(**dict(planner.config.section(Census))))


STAGE = Stage(
    "census",
    settings=Census,
    kinds=(Enumerate,),
    plan=plan,
    data=("census.csv",),
    gathers=(Enumerate,),
    figures=(
        Product(
            "exact_count",
            "The number of different outputs of each length, over every prompt of one token. "
            "There is no search and no sampling.",
        ),
    ),
    tables=(Product("census", "The exact number of outputs from one token."),),
)
