"""How a model is run by its user: in which dtype, and greedily or at a temperature."""

from typing import Annotated, Literal

from pydantic import Field

from seqreach.settings import OR_NULL, Positive, Settings

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Temperature = Annotated[Positive, Field(ge=0.01, le=100)]


class Decoding(Settings):
    dtype: Dtype = Field("auto", description="`auto` is the dtype that the model loads in")
    temperature: Annotated[Temperature | None, OR_NULL] = Field(
        None, description="Greedy decoding if absent"
    )

    @property
    def title(self) -> str:
        return self.dtype + (f", T = {self.temperature:g}" if self.temperature else "")

    @property
    def suffix(self) -> str:
        """For names, which hold no spaces."""
        return self.dtype + (f"-T{self.temperature:g}" if self.temperature else "")
