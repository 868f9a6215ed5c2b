"""What decides each measurement, which of them a config asks for, and the names of their files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, Self

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.lm.handle import ModelHandle
from seqreach.runs.config import Config, ModelEntry
from seqreach.runs.costs import Cost, Size
from seqreach.runs.stages import Census, CopyTest, Rule, Support, Training
from seqreach.settings import Json, Settings
from seqreach.store import formats, older
from seqreach.store.fingerprints import folder_fingerprint
from seqreach.texts.targets import check_fits

PLANE_GRID = 240
PILOT_ROUNDS, PILOT_POINTS = 16, 24  # that aim the importance sampler at a cell
TRAINING_COPIES = 4  # of the weights: themselves, their gradients and Adam's two moments


def key(kind: str, version: int, identity: Json, inputs: dict[str, str]) -> str:
    """A hash of all that decides a measurement, with the keys of those that it builds on."""
    return formats.short_hash([kind, version, formats.whole_numbers(identity), inputs])


class Keyed(Settings):
    """A field that is itself `Keyed` is an input. The others are the settings."""

    kind: ClassVar[str]  # its folder in measurements/
    stage: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when a change to the code changes what is measured
    is_local: ClassVar[bool] = False  # it needs the network or users' files, and no GPU
    suffix: ClassVar[str] = "safetensors"

    @property
    def inputs(self) -> dict[str, "Keyed"]:
        return {name: value for name, value in self if isinstance(value, Keyed)}

    @property
    def stem(self) -> str:
        """Its file's name, up to the key."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        inputs = {name: each.key for name, each in self.inputs.items()}
        return key(self.kind, self.version, self.decisive(), inputs)

    @property
    def older_key(self) -> str:
        """As release 0.3 had it."""
        inputs = {name: each.older_key for name, each in self.inputs.items()}
        return key(self.kind, self.version, self.older_identity(), inputs)

    def identity(self) -> Json:
        """Its settings, as they are recorded."""
        return formats.whole_numbers(self.model_dump(mode="json", exclude=set(self.inputs)))

    def decisive(self) -> Json:
        return self.identity()

    def older_identity(self) -> Json:
        return self.identity()

    def cost(self, size: Size) -> Cost:
        raise NotImplementedError

    def check(self, handle: ModelHandle) -> None:
        """Before any job starts: raise a SeqreachError if this one cannot work."""


class Fetch(Keyed):
    kind = stage = "fetch"
    is_local, suffix = True, "json"

    entry: ModelEntry
    cache: str | None
    revision: str  # as asked for, or the hash of a local folder
    path: str | None = None  # of a Hub model
    base: str | None = None  # what a local adapter is applied to

    @classmethod
    def of(
        cls,
        entry: ModelEntry,
        cache: str | None,
        hash_of: Callable[[Path], str] = folder_fingerprint,
    ) -> Self:
        folder = Path(entry.place)
        if not folder.is_dir():
            return cls(entry=entry, cache=cache, path=entry.path, revision=entry.revision or "main")
        base = "beside it" if (folder / hub.ADAPTER_CONFIG).is_file() else None
        if named := hub.base_of(folder):
            base = hash_of(Path(named[0])) if Path(named[0]).is_dir() else named[0]
        return cls(entry=entry, cache=cache, revision=hash_of(folder), base=base)

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def stem(self) -> str:
        return self.name

    @property
    def model(self) -> Self:
        return self

    def identity(self) -> Json:
        return self.model_dump(exclude={"entry", "cache"}, exclude_none=True)

    def older_identity(self) -> Json:
        return self.of(self.entry, self.cache, older.folder_fingerprint).identity()

    def cost(self, size: Size) -> Cost:
        return Cost(weight_copies=0, disk_mb=2 * size.parameters / 1e6 if self.path else 0)


class Measurement(Keyed):
    """Each subclass is a kind of job. The plan finds it by itself."""

    tables: ClassVar[tuple[str, ...]] = ()  # the tidy tables that analysis/rows.py makes of it

    model: Fetch

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator["Measurement"]:
        """Those that its stage's tables are made from. One that is only an input has none."""
        return iter(())

    @property
    def stem(self) -> str:
        return self.model.name


class SampleStates(Support, Measurement):
    kind = stage = "support"
    tables = ("support.csv", "layers.csv", "ranges.parquet")

    seed: int

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        yield cls(model=model, seed=config.seed, **dict(config.support))

    def cost(self, size: Size) -> Cost:
        tokens = sum(group.length * group.count for group in self.prompts)
        states = sum(group.count * (group.length.bit_length() - 2) for group in self.prompts)
        pairs = min(states, self.angle_states) ** 2 * 5
        operations = 2 * size.body * tokens + pairs * size.dim
        return Cost(operations, memory_mb=12 * states * size.dim / 1e6)


def _box(config: Config, model: Fetch) -> Json:
    """What the measurements of the cells in the support's box share."""
    (support,) = SampleStates.asked_by(config, model)
    return {"model": model, "support": support, "rule": config.cells.rule, "seed": config.seed}


class CountCells(Measurement):
    kind, stage = "count", "cells"
    tables = ("counts.parquet",)

    support: SampleStates
    rule: Rule
    seed: int
    shard: int
    points: int

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        for shard in range(config.cells.shards):
            points = len(range(shard, config.cells.points, config.cells.shards))
            yield cls(**_box(config, model), shard=shard, points=points)

    @property
    def stem(self) -> str:
        return f"{self.model.name}/shard{self.shard}"

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.head * self.points, disk_mb=8 * size.vocab / 1e6)


class SampleCells(Measurement):
    kind, stage = "sample", "cells"
    tables = ("volumes.csv",)

    support: SampleStates
    rule: Rule
    seed: int
    sampled_tokens: int
    points_per_token: int

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        sizes = config.cells.model_dump(include={"sampled_tokens", "points_per_token"})
        yield cls(**_box(config, model), **sizes)

    def cost(self, size: Size) -> Cost:
        points = self.sampled_tokens * (self.points_per_token + PILOT_ROUNDS * PILOT_POINTS)
        return Cost(2 * size.head * points)


class CutPlane(Measurement):
    kind, stage = "plane", "cells"
    tables = ("plane.parquet", "anchors.csv")

    prompts: list[str]

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        yield cls(model=model, prompts=config.cells.plane)

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.head * PLANE_GRID**2, disk_mb=0.5)


class Finetune(Training, Measurement):
    kind, stage = "finetune", "copying"

    seed: int

    def cost(self, size: Size) -> Cost:
        row = self.row_tokens or 2 * self.max_length
        operations = 6 * size.body * self.rows * row * self.steps
        saved = 4 * TRAINING_COPIES * size.parameters / 1e6  # saving the progress copies them all
        return Cost(operations, TRAINING_COPIES, saved, 4 * size.body / 1e6, tokens=2 * row)

    def check(self, handle: ModelHandle) -> None:
        if 2 * self.max_length + 3 > handle.window:
            raise SeqreachError(
                f"copying.max_length is beyond the context window of {handle.window}"
            )


class Copy(CopyTest, Measurement):
    kind, stage = "copy", "copying"
    tables = ("copying.csv", "training.csv")

    weights: Finetune
    seed: int

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        training, test = (
            config.copying.model_dump(include=set(each.model_fields))
            for each in (Training, CopyTest)
        )
        weights = Finetune(model=model, seed=config.seed, **training)
        yield cls(model=model, weights=weights, seed=config.seed, **test)

    def cost(self, size: Size) -> Cost:
        return Cost(4 * size.body * sum(self.lengths) * self.strings)


class CountOutputs(Census, Measurement):
    kind, stage = "outputs", "census"
    tables = ("census.csv",)

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        yield cls(model=model, **dict(config.census))

    def cost(self, size: Size) -> Cost:
        return Cost(2 * (size.body + size.head) * size.vocab * self.length, memory_mb=500)

    def check(self, handle: ModelHandle) -> None:
        check_fits(2, self.length, handle.window)


class Prove(Measurement):
    kind, stage = "prove", "proofs"
    tables = ("blocked.csv", "exact.csv")

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        yield cls(model=model)

    def cost(self, size: Size) -> Cost:
        return Cost(4 * size.head * size.vocab, memory_mb=500, disk_mb=10)


def read(path: str, only_details: bool = False) -> tuple[formats.Arrays, Json]:
    try:
        return formats.read_arrays(Path(path), only_details)
    except SeqreachError as error:
        raise SeqreachError(
            f"{error}. To measure it again, add to the same command: --forcerun {path}"
        ) from error
