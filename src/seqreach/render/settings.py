"""The look of figures, as far as the config decides it."""

from typing import Annotated, Literal

from pydantic import Field

from seqreach.settings import Distinct, Positive, Settings, Text


class Figures(Settings):
    width: Annotated[Positive, Field(ge=2.5, le=20)] = Field(7.0, description="In inches")
    font_size: Annotated[Positive, Field(ge=4, le=24)] = Field(8, description="In points")
    formats: Distinct[Literal["pdf", "png", "svg"]] = Field(
        ["pdf", "png"], description="The report needs `pdf`, so that is always drawn"
    )

    x_label: Annotated[Text, Field(max_length=60)] = Field(
        "x", description="What the models' `x` stands for, in `sweep`"
    )

    @property
    def suffixes(self) -> list[str]:
        return list(dict.fromkeys(["pdf", *self.formats]))
