"""Cells: the share of the support's box in which each token wins."""

from typing import Annotated, Literal

from pydantic import Field

from seqreach.settings import AS_NUMBER, Count, Distinct, Settings, Text
from seqreach.stages.frame.jobs import Cost, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage

PLANE_GRID = 240
PILOT_ROUNDS, PILOT_POINTS = 16, 24
Rule = Literal["argmax", "nearest"]


class Cells(Settings):
    rule: Rule = Field("argmax", description="`nearest` assigns a point as the authors' code does")
    points: Annotated[int, Field(ge=1000, le=10**12), AS_NUMBER] = Field(
        50_000_000, description="Counted points"
    )
    shards: Annotated[Count, Field(le=1000)] = Field(10, description="The jobs that share them")
    sampled_tokens: Annotated[Count, Field(ge=2)] = Field(
        2000, description="Cells whose volume importance sampling estimates"
    )
    points_per_token: Annotated[Count, Field(ge=16, le=65_536)] = Field(
        512, description="Its points for each"
    )
    floor: Annotated[float, Field(ge=-700, lt=0), AS_NUMBER] = Field(
        -60, description="The least `ln p`; changing it measures nothing"
    )
    plane: Annotated[
        Distinct[Annotated[Text, Field(max_length=1000)]], Field(min_length=3, max_length=3)
    ] = Field(
        ["The tide turned just before dawn, and", "def area(radius):", "Add two eggs and a cup of"],
        description="The three prompts of Figure 1",
    )


class CountCells(Measurement):
    kind = "count"

    rule: Rule
    seed: int
    shard: int
    points: int

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.head * self.points, 2, disk_mb=8 * size.head / size.dim / 1e6)


class SampleCells(Measurement):
    kind = "sample"

    rule: Rule
    seed: int
    sampled_tokens: int
    points_per_token: int

    def cost(self, size: Size) -> Cost:
        points = self.sampled_tokens * (self.points_per_token + PILOT_ROUNDS * PILOT_POINTS)
        return Cost(2 * size.head * points, 2)


class CutPlane(Measurement):
    kind = "plane"

    prompts: list[str]

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.head * PLANE_GRID**2, 2, disk_mb=0.5)


def plan(planner: Planner) -> None:
    cells, support = planner.config.section(Cells), planner.of_kind("support")
    seed, rule = planner.config.seed, cells.rule
    for shard in range(cells.shards):
        points = len(range(shard, cells.points, cells.shards))
        count = CountCells(rule=rule, seed=seed, shard=shard, points=points)
        planner.add(count, f"shard{shard}", support=support)
    sizes = cells.model_dump(include={"sampled_tokens", "points_per_token"})
    planner.add(SampleCells(rule=rule, seed=seed, **sizes), support=support)
    planner.add(CutPlane(prompts=cells.plane))


STAGE = Stage(
    "cells",
    settings=Cells,
    needs=("support",),
    analysis_keys=("floor",),
    kinds=(CountCells, SampleCells, CutPlane),
    plan=plan,
    data=("counts.parquet", "volumes.csv", "plane.parquet", "anchors.csv"),
    gathers=(CountCells, SampleCells, CutPlane),
    figures=(
        Product(
            "figure1",
            "The plane through the final states of three prompts (numbered). Each colour is the "
            "cell of one next token, and the large cells are labelled.",
        ),
        Product(
            "figure10",
            "Cell volume against rank. Counting stops at one hit; importance sampling reaches far "
            "smaller cells, and its ranks are scaled up from the sampled tokens.",
        ),
        Product(
            "figure3",
            "The distribution of cell volumes and of its n-fold products. The median product "
            "falls below 1 / P at the marked length.",
        ),
        Product(
            "figure11",
            "The median product of n cell volumes for each model, and where it falls below 1 / P.",
        ),
    ),
    tables=(
        Product("table3", "The five largest cells."),
        Product("cell_volumes", "Cell volumes, counted and sampled."),
    ),
)
