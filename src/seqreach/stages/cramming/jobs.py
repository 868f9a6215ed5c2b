"""The kinds of job in cramming: targets, then reaches, or a pilot and points at fixed lengths."""

from functools import lru_cache

from seqreach.errors import SeqreachError
from seqreach.lm.subject import Subject
from seqreach.search.base import FirstToken, Search, Setup
from seqreach.search.catalogue import Recipe, Variant
from seqreach.stages.frame.jobs import Cost, Job, Measurement, Size
from seqreach.stats.prediction import bits_a_coordinate
from seqreach.store import fingerprints
from seqreach.texts import spelling, targets
from seqreach.texts.sources import Origin, Source
from seqreach.texts.targets import Targets

PILOT_COST_IN_POINTS = 10
AUTO_COST_IN_ROUNDS = 10
REACH_BESIDE_PROSE = {"text": 1.0, "words": 0.5, "random": 0.35}


class Draw(Measurement):
    """One source's first `count` targets, in one model's tokens."""

    kind = "targets"
    local = True

    source: Source
    content: dict[str, object]  # the source's identity when the job was planned
    count: int
    seed: int
    first_token: FirstToken
    whole: bool = False  # each keeps its length; otherwise all are cut to the shortest

    def identity(self) -> dict[str, object]:
        plain = self.model_dump(include={"count", "seed", "first_token"})
        return {"source": self.content, **plain} | ({"whole": True} if self.whole else {})

    def cost(self, size: Size) -> Cost:
        return Cost(weight_copies=0, disk_mb=self.count * 8 * targets.MAX_TOKENS / 1e6)

    def sample(self, subject: Subject, cache: str | None) -> tuple[Targets, Origin]:
        source, tokenizer = self.source, subject.tokenizer
        with fingerprints.untouched(source.local_files()):
            if source.identity() != self.content:
                raise SeqreachError(
                    f"source {source.name} changed after the run was planned: start the run again"
                )
            rows, origin = source.sample(tokenizer, subject.vocab, self.count, self.seed, cache)
        drawn = targets.with_cue(rows, tokenizer, self.first_token)
        return drawn if self.whole else drawn.cut(drawn.lengths.min()), origin


class Searching(Measurement):
    """A search of the targets from number `first` to before `stop`."""

    way: str = ""  # the name of its curves
    variant: Variant
    recipe: Recipe  # when the job was planned
    setup: Setup
    template: str | None = None  # the hash of a local model's chat template
    source: str
    source_kind: str
    first: int = 0
    stop: int = 0
    used: tuple[int, int] = (0, 0)  # the same for the part of them that this run takes

    def search(self) -> Search:
        search = self.variant.build(self.recipe.steps)
        if Recipe.of(search) != self.recipe:
            raise SeqreachError(
                f"search {self.variant.name} changed after the run was planned: start the run again"
            )
        return search

    def identity(self) -> dict[str, object]:
        own = self.model_dump(exclude=set(Searching.model_fields) - {"template"}, exclude_none=True)
        absent = set() if self.setup.context else {"context"}
        absent |= {"dtype"} if self.setup.dtype == "float32" else set()
        setup = self.setup.model_dump(exclude=absent, exclude_none=True)
        recipe = {name: value for name, value in self.recipe if value is not None}
        return {"search": self.variant.name, **recipe, **setup, **own}

    def cost_at(self, size: Size, n: float | None = None, times: int = 1) -> Cost:
        m = self.setup.m
        search = self.variant.build(self.recipe.steps).sized(m)
        count = self.stop - self.first
        if search.steps_auto:
            times *= AUTO_COST_IN_ROUNDS
        is_guessed = n is None
        if n is None:
            bits = size.dim * bits_a_coordinate(size.body)
            n = m * search.expected_reach(bits) * REACH_BESIDE_PROSE[self.source_kind]
        operations = times * count * search.operations(size.body, size.head, m, n)
        disk_mb = count * (4 * m * size.dim + 16 * n) / 1e6 + 0.01
        tokens = m + min(n, targets.MAX_TOKENS)
        copies = 2 if self.setup.dtype == "float32" else 2.5  # half precision comes beside fp32
        return Cost(operations, copies, 300, disk_mb, tokens, is_guessed)

    def check_length(self, subject: Subject, job: Job, n: int) -> None:
        if n <= self.setup.given:
            raise SeqreachError("with first_token: given, a length of 1 leaves nothing to predict")
        context, types = self.setup.context, self.search().types
        frame = spelling.checked_frame(
            context, subject.tokenizer, subject.vocab, subject.name, types
        )
        targets.check_fits(self.setup.m, n, subject.window, len(frame))
        shortest = _shortest(subject, job.inputs["targets"])
        targets.check_long_enough(f"source {self.source}", shortest, n)


class Pilot(Searching):
    """Brackets one curve's transition with a few targets."""

    kind = "pilot"
    is_result = False

    pilot_targets: int

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, times=PILOT_COST_IN_POINTS)


class Point(Searching):
    """One length: `n`, or the `index`th of `cells` round the pilot's centre."""

    kind = "cram"

    n: int | None = None
    index: int | None = None
    cells: int | None = None
    spread: int | float | None = None

    def identity(self) -> dict[str, object]:
        """A point's targets end where its draw does."""
        return super().identity() | ({"first": self.first} if self.first else {})

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size, self.n)

    def check(self, subject: Subject, job: Job) -> None:
        self.check_length(subject, job, self.n or (self.cells or 0) + self.setup.given)


class Reach(Searching):
    kind = "reach"

    @property
    def is_reported(self) -> bool:
        return self.used[0] < self.used[1]

    def identity(self) -> dict[str, object]:
        return super().identity() | {"first": self.first, "stop": self.stop}

    def cost(self, size: Size) -> Cost:
        return self.cost_at(size)

    def check(self, subject: Subject, job: Job) -> None:
        self.check_length(subject, job, 1 + self.setup.given)


def stored_targets(draw: Job) -> Targets:
    arrays = draw.read()[0]
    if "lengths" not in arrays:
        return Targets.of(arrays["tokens"])
    return Targets(arrays["tokens"], arrays["lengths"])


@lru_cache(maxsize=2)
def _shortest(subject: Subject, draw: Job) -> int:
    assert isinstance(draw.settings, Draw)
    drawn = stored_targets(draw) if draw.done else draw.settings.sample(subject, draw.cache)[0]
    return int(drawn.lengths.min())
