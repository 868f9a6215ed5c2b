"""What decides the measurements that take targets, and how a curve's targets are dealt to jobs."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from seqreach.errors import SeqreachError
from seqreach.lm.decoding import Decoding
from seqreach.lm.handle import ModelHandle
from seqreach.runs.costs import Cost, Size
from seqreach.runs.measurements import Measurement
from seqreach.search.base import FirstToken, Search, Setup
from seqreach.search.catalogue import Recipe, Variant
from seqreach.settings import Json
from seqreach.stats.prediction import bits_a_coordinate
from seqreach.store import fingerprints, formats
from seqreach.texts import spelling, targets
from seqreach.texts.context import Context
from seqreach.texts.sources import Origin, Source
from seqreach.texts.targets import Tokens

PILOT_COST_IN_POINTS = 10
AUTO_COST_IN_ROUNDS = 10
REACH_BESIDE_PROSE = {"text": 1.0, "words": 0.5, "random": 0.35}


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


class Searching(Measurement):
    """A search of the drawn targets, from number `first` on."""

    stage = "cramming"

    targets: Draw
    first: int = 0
    variant: Variant
    recipe: Recipe  # when the job was planned
    setup: Setup

    @property
    def numbers(self) -> range:
        return range(self.first, self.targets.count)

    def search(self) -> Search:
        search = self.variant.build(self.recipe.steps)
        if Recipe.of(search) != self.recipe:
            raise SeqreachError(
                f"search {self.variant.name} changed after the run was planned: start the run again"
            )
        return search

    def identity(self) -> Json:
        template = Path(self.model.entry.place, "chat_template.jinja")
        uses_template = self.setup.context.chat is not False and template.is_file()
        own = self.model_dump(exclude={*Searching.model_fields, "pilot"})
        return formats.whole_numbers(
            {"search": self.variant.name, **self.recipe.plain(), **self.setup.plain(), **own}
            | {"first": self.first, "stop": self.targets.count}
            | {"template": fingerprints.fingerprint(template) if uses_template else None}
        )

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
        return Cost(operations, copies, 300, disk_mb, m + n)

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


class Reach(Searching):
    kind = "reach"

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size)


class Pilot(Searching):
    """Brackets one curve's transition with a few targets."""

    kind = "pilot"

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, times=PILOT_COST_IN_POINTS)


class Point(Searching):
    """One length: `n`, or the `index`th of `cells` round the pilot's centre."""

    kind = "cram"

    n: int | None = None
    pilot: Pilot | None = None
    index: int | None = None
    cells: int | None = None
    spread: float | None = None

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, self.n)

    def check(self, handle: ModelHandle) -> None:
        self.check_length(handle, self.n or (self.cells or 0) + self.setup.given)


class Confined(Reach):
    """Reaches of uniform targets under one value of a knob, or under none."""

    kind, stage = "confined", "law"
    version = 2

    def check(self, handle: ModelHandle) -> None:
        super().check(handle)
        dim = getattr(handle.config.get_text_config(decoder=True), "hidden_size", None)
        if dim and (self.setup.free or 0) > self.setup.m * dim:
            raise SeqreachError(f"law.free must be at most m·d = {self.setup.m * dim}")


class Predict(Measurement):
    """The predicted reaches of the drawn targets, from number `first` on."""

    kind, stage = "predict", "law"

    targets: Draw
    first: int
    m: list[int]
    first_token: FirstToken
    context: Context
    decoding: Decoding

    def cost(self, size: Size) -> Cost:
        return Cost(2 * size.parameters * max(self.m) * size.dim, memory_mb=500)


class Piece(NamedTuple):
    """The targets of one job, and those of them that the run takes."""

    searched: range
    used: range


def pieces(wanted: range, finished: list[range], most: int) -> Iterator[Piece]:
    """Take the first finished piece that holds a target, and make new ones of at most `most`.

    Target i is the same however many are drawn, so none is searched twice.
    """
    at = wanted.start
    while at < wanted.stop:
        later = [each.start for each in finished if each.start > at]
        new = range(at, min(wanted.stop, (at // most + 1) * most, *later))
        searched = next((each for each in finished if at in each), new)
        yield Piece(searched, range(at, min(searched.stop, wanted.stop)))
        at = searched.stop


@lru_cache(maxsize=16)
def drawn_rows(handle: ModelHandle, draw: Draw) -> list[Tokens]:
    """For the checks before a run, in which many searches ask for the same."""
    return draw.sample(handle)[0]
