"""Copying: fine-tune a model to copy strings, and find the length at which it fails."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from seqreach.errors import SeqreachError
from seqreach.lm.subject import Subject
from seqreach.settings import Count, Distinct, NonNegative, Positive, Settings, Whole
from seqreach.stages.frame.jobs import Cost, Job, Measurement, Planner, Size
from seqreach.stages.frame.stage import Product, Stage
from seqreach.texts.targets import MAX_TOKENS

Length = Annotated[Count, Field(le=MAX_TOKENS)]
TRAINING_COPIES = 4  # of the weights: themselves, their gradients and Adam's two moments


class Training(Settings):
    vocabulary: Literal["first_rows", "letters"] = Field(
        "first_rows", description="The rows that the symbols start from; the authors took the first"
    )
    min_length: Length = Field(5, description="The shortest training string")
    max_length: Length = Field(50, description="The longest")
    learning_rate: Positive = Field(1e-5, description="AdamW's, after warm-up")
    weight_decay: NonNegative = Field(0.1, description="AdamW's")
    warmup_steps: Whole = Field(100, description="After them the rate falls linearly")
    steps: Count = Field(10_000, description="The most training steps")
    rows: Count = Field(2, description="Rows a batch")
    row_tokens: Count | None = Field(2048, description="Tokens a row; `null` for one string a row")
    check_every: Count = Field(500, description="Steps between the checks that stop training")
    check_strings: Count = Field(12, description="Strings that a check must all copy")

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if self.min_length > self.max_length:
            raise ValueError("is impossible: min_length exceeds max_length")
        if self.row_tokens and self.row_tokens < 2 * self.max_length + 3:
            raise ValueError("is impossible: row_tokens cannot hold a string of max_length twice")
        return self


class Evaluation(Settings):
    lengths: Distinct[Count] = Field(
        [10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400, 500, 600, 700, 800, 900, 1000],
        description="Of the fresh strings; changing them trains nothing",
    )
    strings: Count = Field(100, description="Fresh strings a length")


class Copying(Evaluation, Training):
    pass


class Finetune(Training, Measurement):
    kind = "finetune"

    seed: int

    def cost(self, size: Size) -> Cost:
        row = self.row_tokens or 2 * self.max_length
        copies = 2 * TRAINING_COPIES  # saving the progress copies them all
        return Cost(
            6 * size.body * self.rows * row * self.steps,
            copies,
            disk_mb=4 * size.body / 1e6,
            tokens=row,
            trained_copies=TRAINING_COPIES,
        )

    def check(self, subject: Subject, job: Job) -> None:
        if 2 * self.max_length + 3 > subject.window:
            raise SeqreachError(
                f"copying.max_length is beyond the context window of {subject.window}"
            )


class Copy(Evaluation, Measurement):
    kind = "copy"

    seed: int

    def cost(self, size: Size) -> Cost:
        return Cost(4 * size.body * sum(self.lengths) * self.strings, 2, trained_copies=1)


def plan(planner: Planner) -> None:
    copying, seed = planner.config.section(Copying), planner.config.seed
    training = copying.model_dump(include=set(Training.model_fields))
    weights = planner.add(Finetune(seed=seed, **training))
    planner.add(Copy(seed=seed, lengths=copying.lengths, strings=copying.strings), weights=weights)


STAGE = Stage(
    "copying",
    settings=Copying,
    kinds=(Finetune, Copy),
    plan=plan,
    data=("copying.csv", "training.csv"),
    gathers=(Copy,),
    merge=lambda first, second: {"lengths": first.lengths, "strings": first.strings},
    model_keys=("lengths", "strings"),
    figures=(
        Product(
            "figure4",
            "Exact copies of fresh strings after fine-tuning, with 95% intervals and fitted "
            "sigmoids. At any length tested beyond a panel's axis, no string was copied.",
        ),
    ),
    tables=(Product("copying", "Where copying fails."),),
)
