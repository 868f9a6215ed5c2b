"""The whole config: the user's keys over a preset's over the defaults, checked."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from seqreach.bundle import CONFIG
from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.lm.decoding import Decoding, Dtype
from seqreach.render.settings import Figures
from seqreach.runs.cramming import Cramming
from seqreach.runs.stages import BUILDS_ON, STAGES, Cells, Census, Copying, Law, Support
from seqreach.settings import (
    AS_NUMBER,
    NAMED,
    OR_NULL,
    Count,
    Distinct,
    Json,
    Name,
    Positive,
    Seed,
    Settings,
    Text,
    explain,
    suggestion,
)
from seqreach.texts.sources import Source

DEFAULT_EPSILON = 2.0**-10
REDRAW_KEYS = {"redraw", "run", "epsilon", "figures"}
MAX_VALUES, MAX_DEPTH = 100_000, 20
Folders = Annotated[list[Text], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


class ModelName(Settings):
    """What a run's results keep of a model."""

    name: Name
    x: Annotated[Annotated[float, AS_NUMBER] | None, OR_NULL] = Field(
        None, description="Its place in a sweep, such as its size or its training step"
    )


class ModelEntry(ModelName):
    path: Text = Field(description="A Hub id or a folder, of a model or of a LoRA adapter")
    revision: Text | None = Field(None, description="A branch, tag or commit")
    billions: Annotated[Positive | None, OR_NULL] = Field(
        None, description="Its size, for costs before the download"
    )
    allow_pickle: bool = Field(False, description="Read `pytorch_model.bin`, weights only")

    @property
    def place(self) -> str:
        folder = Path(self.path).expanduser()
        return str(folder) if folder.is_dir() else self.path

    def stated(self, decoding: Decoding) -> Decoding:
        """A local model's config says what `auto` will be, so it shares the files of that dtype."""
        config = Path(self.place, "config.json")
        if decoding.dtype != "auto" or not config.is_file():
            return decoding
        stated = hub.read_config(config)
        found = stated.get("dtype") or stated.get("torch_dtype")
        return decoding.changed(dtype=found) if found in get_args(Dtype) else decoding


class Compute(Settings):
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="`auto` takes GPUs if the machine has them or the run is on a cluster"
    )
    threads: Count = Field(1, description="A measurement's threads")
    batch_tokens: Annotated[Count | None, OR_NULL] = Field(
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


def _free_name(name: str | None) -> str | None:
    if name in ("recorded", "published"):
        raise ValueError(f"cannot be {name}: that name is reserved")
    return name


class Shared(Settings):
    """The keys that a config shares with the description of its results."""

    preset: Name = Field("quick", description="A file of `config/presets/`")
    seed: Seed = Field(0, description="Seeds every measurement")
    epsilon: Annotated[Positive, Field(ge=1e-30, le=1e30)] = Field(
        DEFAULT_EPSILON, description="The bounds' precision. A change needs no new measurement."
    )
    stages: list[Name] = Field(
        ["cramming", "support", "cells", "copying"],
        description="The stages to run. The others are `census`, `law` and `proofs`.",
    )
    figures: Figures = Figures()
    cramming: Cramming = Cramming()
    support: Support = Support()
    cells: Cells = Cells()
    copying: Copying = Copying()
    census: Census = Census()
    law: Law = Law()


class Config(Shared):
    run: Annotated[Name | None, AfterValidator(_free_name)] = Field(
        None, description="Results go to `results/<run>/`; the preset's name if absent"
    )
    models: Annotated[Distinct[ModelEntry], NAMED] = Field(
        ["pythia-160m"],  # type: ignore[list-item]
        description="Names from `config/models.yaml`, or [your own](../docs/inputs.md)",
    )
    sources: Annotated[Distinct[Source], NAMED] = Field(
        ["pg19", "words", "random"],  # type: ignore[list-item]
        description="Names from `config/sources.yaml`, or [your own](../docs/inputs.md)",
    )
    redraw: Folders = Field(
        [], description="Run folders to [redraw from their tables](../docs/outputs.md#redrawing)"
    )
    include: Folders = Field([], description="Run folders whose tables join this run's own")
    cache_dir: Text | None = Field(
        None, description="Where downloads go; Hugging Face's cache if absent"
    )
    compute: Compute = Compute()
    cluster: Cluster = Cluster()

    @property
    def cache(self) -> str | None:
        return self.cache_dir and str(Path(self.cache_dir).expanduser())

    @property
    def included(self) -> list[Path]:
        return [Path(run).expanduser() for run in self.redraw or self.include]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.redraw:
            return self
        if not self.stages or len(set(self.stages)) < len(self.stages):
            raise ValueError("stages must list at least one stage, and none twice")
        for stage in self.stages:
            if stage not in STAGES:
                raise ValueError(f"stages: {stage!r} is not one of {', '.join(STAGES)}")
            if (needed := BUILDS_ON.get(stage, stage)) not in self.stages:
                raise ValueError(f"stages: {stage} builds on {needed}, so add {needed}")
        for key in ("models", "sources"):
            known = [entry.name for entry in getattr(self, key)]
            for name in (n for part in self.cramming.parts for n in getattr(part, key) or []):
                if name not in known:
                    raise ValueError(f"cramming.parts: {name!r} is not one of this run's {key}")
            parts = self.cramming.parts if "cramming" in self.stages else []
            named = {name for part in parts for name in getattr(part, key) or known}
            if parts and (left := [name for name in known if name not in named]):
                raise ValueError(f"{key}: {left[0]!r} is in no entry of cramming.parts")
        return self


def resolve(user: Json) -> Config:
    """A redraw's config has no stage to measure, and only the keys that were given."""
    from snakemake.utils import update_config  # the commands start faster without Snakemake

    _check_size(user)
    user = _without_blanks(user, Config.model_construct())
    if user.get("redraw"):
        if extra := sorted(set(user) - REDRAW_KEYS):
            raise SeqreachError(
                f"config {extra[0]}: with redraw, only epsilon and run can be set, and figures"
            )
        return _validated(user).changed(stages=[], models=[], sources=[])
    values = _preset(user)
    update_config(values, user)
    values.setdefault("run", user.get("preset", "quick"))
    for key in ("models", "sources"):
        entries = values.get(key, Config.model_fields[key].default)
        if isinstance(entries, list):  # otherwise validation says what is wrong
            values[key] = [_look_up(key, e) if isinstance(e, str) else e for e in entries]
    return _validated(values)


@cache
def catalogue(key: str) -> dict[str, Json]:
    """The `models` or `sources` that a config can name."""
    return {entry["name"]: entry for entry in yaml.safe_load((CONFIG / f"{key}.yaml").read_bytes())}


def _preset(user: Json) -> Json:
    name = user.get("preset", "quick")
    presets = sorted(file.stem for file in (CONFIG / "presets").glob("*.yaml"))
    if name not in presets:
        raise SeqreachError(f"config preset: {name!r} is not one of {', '.join(presets)}")
    preset = yaml.safe_load((CONFIG / f"presets/{name}.yaml").read_bytes())
    if "preset" not in user and isinstance(models := user.get("models"), list):
        for key in ("steps", "targets"):  # they are cut for a first look at one small model
            del preset["cramming"][key]
        if any(isinstance(model, dict) for model in models):
            del preset["cramming"]["decoding"]  # it is measured as its user loads it
    return preset


def _without_blanks(user: Json, defaults: Settings) -> Json:
    """A top-level key with no value, or a section with no keys, changes nothing."""
    kept = {}
    for key, value in user.items():
        default = vars(defaults).get(key)
        if isinstance(default, Settings) and isinstance(value, dict):
            kept[key] = _without_blanks(value, default)
        elif value is not None or not (
            isinstance(default, Settings | dict) or isinstance(defaults, Config)
        ):
            kept[key] = value
    return kept


def _check_size(user: Json) -> None:
    """YAML's aliases can make a short text endless."""
    level: list = [user]
    for _ in range(MAX_DEPTH):
        groups = [each.values() if isinstance(each, dict) else each for each in level]
        if sum(map(len, groups)) > MAX_VALUES:
            raise SeqreachError(f"the config expands to more than {MAX_VALUES:,} values")
        level = [each for group in groups for each in group if isinstance(each, dict | list)]
    if level:
        raise SeqreachError(f"the config is nested more than {MAX_DEPTH} levels deep")


def _look_up(key: str, name: str) -> Json:
    known = catalogue(key)
    if name not in known:
        raise SeqreachError(
            f"config {key}: {name!r} is not in config/{key}.yaml{suggestion(name, known)}; "
            "give your own as {name: ..., path: ...}"
        )
    places = known[name].keys() & {"path", "manifest"} if key == "sources" else ()
    return known[name] | {place: str(CONFIG / known[name][place]) for place in places}


def _validated(values: Json) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise SeqreachError(explain(error, values, "config ")) from None
