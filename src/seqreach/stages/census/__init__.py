"""The census: decode from every one-token prompt, and count the different outputs exactly."""

from typing import Annotated

from pydantic import Field

from seqreach.lm.subject import Subject
from seqreach.settings import Count, Settings
from seqreach.stages.frame.jobs import Cost, Job, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage
from seqreach.texts.targets import check_fits


class Census(Settings):
    length: Annotated[Count, Field(le=256)] = Field(
        8, description="Tokens decoded from each prompt"
    )


class Enumerate(Census, Measurement):
    kind = "outputs"

    def cost(self, size: Size) -> Cost:
        vocab = size.head / size.dim
        return Cost(2 * (size.body + size.head) * vocab * self.length, 2, 500)

    def check(self, subject: Subject, job: Job) -> None:
        check_fits(2, self.length, subject.window)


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
