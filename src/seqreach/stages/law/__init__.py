"""Predicted against measured reach, and two knobs that tell dimension from precision."""

from typing import Annotated

from pydantic import Field

from seqreach.errors import SeqreachError
from seqreach.lm.decoding import Decoding
from seqreach.lm.subject import Subject
from seqreach.search.base import FirstToken, Setup
from seqreach.search.catalogue import Recipe, Variant
from seqreach.settings import Count, Settings
from seqreach.stages.cramming.jobs import Draw, Reach
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.jobs import Cost, Job, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage
from seqreach.store.spaces import Bits
from seqreach.texts.context import Context
from seqreach.texts.sources import Source
from seqreach.texts.targets import MAX_TARGETS


class Law(Settings):
    bits: list[Bits] = Field([1, 2, 3, 4, 8], description="Grids of 2^bits levels a coordinate")
    free: list[Count] = Field(
        [32, 64, 128], description="Free coordinates, at most `m·d`. Empty both to only predict."
    )
    m: Annotated[Count, Field(le=256)] = Field(2, description="The prompt length for both knobs")
    targets: Annotated[Count, Field(le=MAX_TARGETS)] = Field(
        12, description="Uniform targets for each value of a knob"
    )
    steps: Count = Field(300, description="Of `grow`, for each of them")


class Predict(Measurement):
    """The predicted reaches for the targets of `cramming`, from number `first` on."""

    kind = "predict"

    source: str
    first: int
    m: list[int]
    first_token: FirstToken
    context: Context
    decoding: Decoding

    def identity(self) -> dict[str, object]:
        is_plain = self.decoding == Decoding(dtype="float32")
        return {
            key: v for key, v in super().identity().items() if key != "decoding" or not is_plain
        }

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.parameters * max(self.m) * size.dim, 2, 500)


class Confined(Reach):
    """Reaches of uniform targets under one value of a knob, or under none."""

    kind = "confined"
    version = 2

    def check(self, subject: Subject, job: Job) -> None:
        super().check(subject, job)
        dim = getattr(subject.config.get_text_config(decoder=True), "hidden_size", None)
        if dim and (self.setup.free or 0) > self.setup.m * dim:
            raise SeqreachError(f"law.free must be at most m·d = {self.setup.m * dim}")


def _predicted_search(cramming: Cramming) -> Variant:
    """The analysis sets the predictions beside the first search that grows a prompt of vectors."""
    searches = ((variant, cramming.search(variant)) for variant in cramming.searches)
    fitting = (variant for variant, search in searches if search.grows and not search.types)
    return next(fitting, cramming.searches[0])


def plan(planner: Planner) -> None:
    config, cramming = planner.config, planner.config.section(Cramming)
    law, grow = config.section(Law), Variant(name="grow")

    def drawn(source: Source, count: int, first_token: FirstToken) -> Job:
        shared = {"seed": config.seed, "first_token": first_token, "whole": True}
        draw = Draw(source=source, content=source.content, count=count, **shared)
        return planner.job(draw, source.name)

    every_m = sorted({m for variant in cramming.searches for m in cramming.vectors(variant)})
    first_token = cramming.first_token_of(_predicted_search(cramming))
    for source in config.sources:
        asked = {"first": cramming.first_target, "m": every_m, "context": cramming.context}
        asked["decoding"] = cramming.decoding[0]
        predict = Predict(source=source.name, first_token=first_token, **asked)
        targets = drawn(source, cramming.numbers.stop, first_token)
        planner.add(predict, source.name, targets=targets)
    if not law.bits and not law.free:
        return

    uniform = drawn(Source(name="random", kind="random"), law.targets, "predicted")
    unconfined = Setup(m=law.m, seed=config.seed, dtype="float32")
    setups = {"none": unconfined}
    setups |= {f"bits{bits}": unconfined.changed(bits=bits) for bits in sorted(law.bits)}
    setups |= {f"free{free}": unconfined.changed(free=free) for free in sorted(law.free)}
    for name, setup in setups.items():
        confined = Confined(
            variant=grow,
            recipe=Recipe.of(grow.build(law.steps)),
            setup=setup,
            source="random",
            source_kind="random",
            stop=law.targets,
            used=(0, law.targets),
        )
        planner.add(confined, name, targets=uniform)


STAGE = Stage(
    "law",
    settings=Law,
    needs=("cramming",),
    kinds=(Predict, Confined),
    plan=plan,
    data=("predictions.csv", "knobs.csv"),
    gathers=(Predict, Confined),
    reads=("sources",),
    row_keys=("source", "m", "bits", "free", "target"),
    merge=lambda first, second: {
        key: getattr(first, key) for key in ("bits", "free", "m", "targets")
    },
    figures=(
        Product(
            "predicted",
            "Each target's measured reach against the reach that its surprisal predicts. The "
            "line marks equal reaches, and a reach of 0 is drawn at 1.",
            table="prediction_errors",
        ),
        Product(
            "knobs",
            "The mean reach of uniform targets when the prompt lies on a coarse grid, and when "
            "only some of its coordinates are free. The count is an exact bound. The law is an "
            "estimate that knows nothing of bits.",
            table="limits",
        ),
    ),
    tables=(
        Product("prediction_errors", "How far the predictions are from the measured reaches."),
        Product("limits", "Reach under each knob, beside the count and the law."),
    ),
)
