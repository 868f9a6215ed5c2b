"""What decides the measurements that take targets."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

from seqreach.errors import SeqreachError
from seqreach.lm.decoding import Decoding
from seqreach.lm.handle import ModelHandle
from seqreach.runs.config import Config
from seqreach.runs.costs import Cost, Size
from seqreach.runs.measurements import Fetch, Measurement
from seqreach.search.base import FirstToken, Search, Setup
from seqreach.search.catalogue import Recipe, Variant
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.stats.prediction import bits_a_coordinate
from seqreach.store import fingerprints, formats, older
from seqreach.store.spaces import SpaceOptions
from seqreach.texts import spelling, targets
from seqreach.texts.context import Context
from seqreach.texts.sources import Origin, Source
from seqreach.texts.targets import Tokens

PILOT_COST_IN_POINTS = 10
AUTO_COST_IN_ROUNDS = 10
REACH_BESIDE_PROSE = {"text": 1.0, "words": 0.5, "random": 0.35}
UNIFORM = Source(name="uniform.knobs", kind="random")


class Draw(Measurement):
    """One source's first `count` targets, in one model's tokens."""

    kind, stage = "targets", "cramming"
    is_local = True

    source: Source
    content: Json  # the source's identity when the job was planned
    count: int
    seed: int

    def __hash__(self) -> int:
        return hash(self.key)

    def identity(self) -> Json:
        return {"source": self.content, "count": self.count, "seed": self.seed}

    def cost(self, size: Size) -> Cost:
        return Cost(weight_copies=0, disk_mb=self.count * 8 * targets.MAX_TOKENS / 1e6)

    def sample(self, handle: ModelHandle) -> tuple[list[Tokens], Origin]:
        source, cache = self.source, self.model.cache
        with fingerprints.untouched(source.local_files()):
            if source.identity() != self.content:
                raise SeqreachError(
                    f"source {source.name} changed after the run was planned: start the run again"
                )
            return source.sample(handle.tokenizer, handle.vocab, self.count, self.seed, cache)

    @classmethod
    def of(cls, config: Config, model: Fetch, source: Source, count: int) -> Self:
        return cls(
            model=model, source=source, content=source.content, count=count, seed=config.seed
        )

    @property
    def stem(self) -> str:
        return f"{self.model.name}/{self.source.name}-first{self.count}"


class Searching(Measurement):
    """One question, asked of the drawn targets from number `first` on."""

    stage = "cramming"

    targets: Draw
    first: int = 0
    variant: Variant
    recipe: Recipe  # when the job was planned
    setup: Setup
    curve: str = ""  # the name of its curves in the tables, which decides nothing

    @classmethod
    def of_curves(cls, config: Config, model: Fetch, grows: bool) -> Iterator[tuple[range, Json]]:
        """For each curve of such searches: its targets' numbers, and the fields of its jobs."""
        cramming, sources = config.cramming, {source.name: source for source in config.sources}
        for curve in cramming.curves([model.name], list(sources)):
            condition = curve.condition
            if (search := cramming.search(condition.variant)).grows == grows:
                decoding = model.entry.stated(condition.decoding)
                fields = {"model": model, "variant": condition.variant, "curve": condition.name}
                fields["targets"] = Draw.of(
                    config, model, sources[curve.source], curve.numbers.stop
                )
                fields["setup"] = cramming.setup(condition.variant, decoding, curve.m, config.seed)
                yield curve.numbers, fields | {"recipe": Recipe.of(search.sized(curve.m))}

    def of_targets(self, numbers: range) -> Self:
        """Target i is the same however many are drawn."""
        return self.changed(first=numbers.start, targets=self.targets.changed(count=numbers.stop))

    @property
    def numbers(self) -> range:
        return range(self.first, self.targets.count)

    @property
    def question(self) -> Question:
        """As it is planned: a Hub model's commit is known only once it has been fetched."""
        return Question(model=self.model.key, setup=self.setup, recipe=self.recipe)

    @property
    def family(self) -> str:
        """The start of its file's name, which it shares with the jobs for other targets."""
        folder = f"{self.model.name}/{self.targets.source.name}/{self.variant.name}"
        return f"{folder}/{self.setup.suffix}-m{self.setup.m}"

    @property
    def stem(self) -> str:
        return f"{self.family}-{self.first}to{self.targets.count}"

    def search(self) -> Search:
        search = self.variant.build(self.recipe.steps)
        if Recipe.of(search) != self.recipe:
            raise SeqreachError(
                f"search {self.variant.name} changed after the run was planned: start the run again"
            )
        return search

    def identity(self) -> Json:
        asked = {"search": self.variant.name, **self.recipe.plain(), **self.setup.plain()}
        return formats.whole_numbers(asked | self._place())

    def decisive(self) -> Json:
        return {"question": self.question.key} | self._place()

    def older_identity(self) -> Json:
        return older.search_identity(self.identity(), Path(self.model.entry.place))

    def _place(self) -> Json:
        """Which targets, and any length."""
        own = self.model_dump(exclude={*Searching.model_fields, "pilot"})
        return own | {"first": self.first, "stop": self.targets.count}

    def cost_at(self, size: Size, n: float | None = None, times: int = 1) -> Cost:
        m, search = self.setup.m, self.variant.build(self.recipe.steps)
        times *= AUTO_COST_IN_ROUNDS if search.steps_auto else 1
        if n is None:
            bits = size.dim * bits_a_coordinate(size.body)
            n = m * search.expected_reach(bits) * REACH_BESIDE_PROSE[self.targets.source.kind]
        n, count = min(n, targets.MAX_TOKENS), len(self.numbers)
        operations = times * count * search.operations(size.body, size.head, m, n)
        disk_mb = count * (4 * m * size.dim + 16 * n) / 1e6 + 0.01
        copies = 2 if self.setup.dtype == "float32" else 2.5  # half precision comes beside fp32
        return Cost(operations, copies, 300, disk_mb, m + n, uses_tensor_cores=True)

    def check(self, handle: ModelHandle) -> None:
        self.check_length(handle, 1 + self.setup.given)

    def check_length(self, handle: ModelHandle, n: int) -> None:
        if n <= self.setup.given:
            raise SeqreachError("with first_token: given, a length of 1 leaves nothing to predict")
        frame = spelling.checked_frame(
            self.setup.context, handle.tokenizer, handle.vocab, handle.name, self.search().types
        )
        targets.check_fits(self.setup.m, n, handle.window, len(frame))
        cue = len(targets.opening(handle.tokenizer)) * self.setup.given
        shortest = cue + min(map(len, drawn_rows(handle, self.targets)))
        targets.check_long_enough(f"source {self.targets.source.name}", shortest, n)


class Pilot(Searching):
    """Brackets one curve's transition with a few targets."""

    kind = "pilot"

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Measurement]:
        pilots = (point.pilot for point in Point.asked_by(config, model))
        return iter({(each.stem, each.key): each for each in pilots if each}.values())

    @property
    def stem(self) -> str:
        return f"{self.family}-first{self.targets.count}"

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, times=PILOT_COST_IN_POINTS)


class Point(Searching):
    """One length: `n`, or the `index`th of `cells` round the pilot's centre."""

    kind = "cram"
    tables = ("cramming.csv",)

    n: int | None = None
    pilot: Pilot | None = None
    index: int | None = None
    cells: int | None = None
    spread: float | None = None

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        """A fixed number of points read their n from the pilot, so the DAG stays static."""
        auto = config.cramming.auto
        for numbers, fields in cls.of_curves(config, model, grows=False):
            pilot = Pilot(**fields).of_targets(range(auto.pilot_targets))
            placed = {"pilot": pilot, "cells": auto.cells, "spread": auto.spread}
            for n in config.cramming.lengths_of(fields["variant"]):
                places = [placed | {"index": index} for index in range(auto.cells)]
                for place in places if n == "auto" else [{"n": n}]:
                    yield cls(**fields, **place).of_targets(numbers)

    @property
    def family(self) -> str:
        return f"{super().family}-n{self.n or f'auto{self.index}'}"

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, self.n)

    def check(self, handle: ModelHandle) -> None:
        self.check_length(handle, self.n or (self.cells or 0) + self.setup.given)


class Reach(Searching):
    kind = "reach"
    tables: ClassVar[tuple[str, ...]] = ("reaches.csv", "traces.parquet")

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        """Jobs end at multiples of their size, so more targets change only the last job."""
        most = config.cramming.targets_per_job
        for numbers, fields in cls.of_curves(config, model, grows=True):
            for start in range(numbers.start // most * most, numbers.stop, most):
                own = range(max(start, numbers.start), min(start + most, numbers.stop))
                yield cls(**fields).of_targets(own)

    @property
    def family(self) -> str:
        return f"{super().family}-steps{self.recipe.steps}"

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size)


class Predict(Measurement):
    """The predicted reaches of the drawn targets, from number `first` on."""

    kind, stage = "predict", "law"
    tables = ("predictions.csv",)

    targets: Draw
    first: int
    m: list[int]
    first_token: FirstToken
    context: Context
    decoding: Decoding

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        """They stand beside the first search that grows free vectors, so they take its cue."""
        cramming = config.cramming
        searches = [(variant, cramming.search(variant)) for variant in cramming.searches]
        soft = [variant for variant, search in searches if search.grows and not search.types]
        for source in [] if cramming.space_options else config.sources:
            if curves := cramming.curves([model.name], [source.name]):
                yield cls(
                    model=model,
                    targets=Draw.of(config, model, source, max(c.numbers.stop for c in curves)),
                    first=cramming.first_target,
                    m=sorted({curve.m for curve in curves}),
                    first_token=cramming.first_token_of([*soft, *cramming.searches][0]),
                    context=cramming.context,
                    decoding=model.entry.stated(cramming.decoding[0]),
                )

    @property
    def stem(self) -> str:
        return self.targets.stem

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.parameters * max(self.m) * size.dim, memory_mb=500)


class Confined(Reach):
    """Reaches of uniform targets under one value of a knob, or under none."""

    kind, stage = "confined", "law"
    version = 2
    tables = ("knobs.csv",)

    @classmethod
    def asked_by(cls, config: Config, model: Fetch) -> Iterator[Self]:
        law, grow = config.law, Variant(name="grow")
        names = SpaceOptions.model_fields
        knobs = [{name: value} for name in names for value in sorted(set(getattr(law, name)))]
        for knob in [{}, *knobs] if knobs else []:
            yield cls(
                model=model,
                targets=Draw.of(config, model, UNIFORM, law.targets),
                variant=grow,
                recipe=Recipe.of(grow.build(law.steps)),
                setup={"m": law.m, "seed": config.seed, "dtype": "float32", **knob},
            )

    @property
    def family(self) -> str:
        knob = "".join(f"{name}{value:.10g}" for name, value in self.setup.space_options.items())
        return f"{self.model.name}/{knob or 'none'}"

    def check(self, handle: ModelHandle) -> None:
        super().check(handle)
        dim = getattr(handle.config.get_text_config(decoder=True), "hidden_size", None)
        if dim and (self.setup.free or 0) > self.setup.m * dim:
            raise SeqreachError(f"law.free must be at most m·d = {self.setup.m * dim}")


@lru_cache(maxsize=16)
def drawn_rows(handle: ModelHandle, draw: Draw) -> list[Tokens]:
    """For the checks before a run, in which many searches ask for the same."""
    return draw.sample(handle)[0]
