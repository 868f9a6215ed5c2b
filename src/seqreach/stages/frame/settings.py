"""The settings that all stages share. Each stage adds a section of its own."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from seqreach.lm import hub
from seqreach.lm.decoding import Dtype
from seqreach.render.settings import Figures
from seqreach.settings import Count, Distinct, Name, Positive, Seed, Settings, Text
from seqreach.texts.sources import Source

DEFAULT_EPSILON = 2.0**-10
Section = TypeVar("Section", bound=Settings)
Epsilon = Annotated[Positive, Field(ge=1e-30, le=1e30)]


class ModelEntry(Settings):
    name: Name
    path: Text = Field(description="A Hub id or a folder, of a model or of a LoRA adapter")
    revision: Text | None = Field(None, description="A branch, tag or commit")
    billions: Positive | None = Field(None, description="Its size, for costs before the download")
    allow_pickle: bool = Field(False, description="Read `pytorch_model.bin`, weights only")

    @property
    def place(self) -> str:
        folder = Path(self.path).expanduser()
        return str(folder) if folder.is_dir() else self.path

    def stated_dtype(self, dtype: str) -> str:
        """`auto` stays, unless a local model's config says what it will be."""
        config = Path(self.place, "config.json")
        if dtype != "auto" or not config.is_file():
            return dtype
        stated = hub.read_config(config)
        found = stated.get("dtype") or stated.get("torch_dtype")
        return str(found) if found in get_args(Dtype) else dtype


class Compute(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="`auto` takes GPUs if the machine has them or the run is on a cluster"
    )
    threads: Count = Field(1, description="A measurement's threads")
    batch_tokens: Count | None = Field(
        None, description="Tokens a batch of a search: 512 on a CPU and 16,384 on a GPU if absent"
    )


class Cluster(Settings):
    account: Text | None = Field(None, description="SLURM's account")
    partition: Text | None = Field(None, description="SLURM's partition")
    gpu_partition: Text | None = Field(None, description="The partition of jobs with a GPU")
    gpu_model: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")] | None = Field(
        None, description="The GPU type to ask for"
    )
    max_runtime: Count = Field(1440, description="The most minutes that a measurement asks for")


def _distinct_names(entries: list) -> list:
    names = [entry.name for entry in entries]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"has the name {repeated[0]!r} used twice")
    return entries


def _free_name(name: str | None) -> str | None:
    if name in ("recorded", "published"):
        raise ValueError(f"cannot be {name}: that name is reserved")
    return name


NAMED = AfterValidator(_distinct_names)
AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list | None) else [value])


class Sectioned(Settings):
    """Its subclasses gain a field for each stage's section."""

    def section(self, kind: type[Section]) -> Section:
        return {type(value): value for value in vars(self).values()}[kind]


class RunSettings(Sectioned):
    preset: Name = Field("quick", description="A file of `config/presets/`")
    run: Annotated[Name | None, AfterValidator(_free_name)] = Field(
        None, description="Results go to `results/<run>/`; the preset's name if absent"
    )
    redraw: Annotated[list[Text] | None, AS_LIST] = Field(
        None, description="Run folders to [redraw from their tables](outputs.md#redrawing)"
    )
    seed: Seed = Field(0, description="Seeds every measurement")
    epsilon: Epsilon = Field(
        DEFAULT_EPSILON, description="The bounds' precision; changing it measures nothing"
    )
    cache_dir: Text | None = Field(
        None, description="Where downloads go; Hugging Face's cache if absent"
    )
    stages: Distinct[Name] = Field(
        ["cramming", "support", "cells", "copying"], description="The stages to run"
    )
    models: Annotated[Distinct[ModelEntry], NAMED] = Field(
        ["pythia-160m"],  # type: ignore[list-item]
        description="Names from `config/models.yaml`, or [your own](your-own.md)",
    )
    sources: Annotated[Distinct[Source], NAMED] = Field(
        ["pg19", "words", "random"],  # type: ignore[list-item]
        description="Names from `config/sources.yaml`, or [your own](your-own.md)",
    )
    figures: Figures = Figures()
    compute: Compute = Compute()
    cluster: Cluster = Cluster()

    @property
    def cache(self) -> str | None:
        return self.cache_dir and str(Path(self.cache_dir).expanduser())
