"""The jobs of cramming: targets, then reaches, or a pilot and points at fixed lengths."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.search import catalogue
from seqreach.search.base import FirstToken, Search, Setup
from seqreach.search.catalogue import Variant
from seqreach.settings import Json
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.jobs import Cost, Job, Measurement, Planner, Size
from seqreach.store import fingerprints
from seqreach.store.witnesses import Frame
from seqreach.texts import files, targets
from seqreach.texts.sources import Source

if TYPE_CHECKING:
    from seqreach.stages.inputs import Inputs

PILOT_COST_IN_POINTS = 10
REACH_BESIDE_PROSE = {"text": 1.0, "words": 0.5, "random": 0.35}


class Draw(Measurement):
    """One source's targets, in one model's tokens."""

    kind = "targets"
    local = True

    source: Source
    content: Json  # the source's identity when the job was planned
    count: int
    seed: int
    first_token: FirstToken
    whole: bool = False  # each keeps its length; otherwise all are cut to the shortest

    def identity(self) -> Json:
        plain = self.model_dump(include={"count", "seed", "first_token"})
        return {"source": self.content, **plain} | ({"whole": True} if self.whole else {})

    def cost(self, size: Size) -> Cost:
        return Cost(weight_copies=0, disk_mb=self.count * 8 * targets.MAX_TOKENS / 1e6)

    def sample(self, inputs: Inputs) -> tuple[targets.Targets, int | None]:
        """The targets, and the number of tokens to choose from if they are uniform."""
        source, tokenizer = self.source, inputs.tokenizer
        with fingerprints.untouched(source.local_files()):
            if source.identity() != self.content:
                raise SeqreachError(
                    f"source {source.name} changed after the run was planned: start the run again"
                )
            rows, choices = source.sample(
                tokenizer, inputs.vocab, self.count, self.seed, inputs.job.cache
            )
        drawn = targets.with_cue(rows, tokenizer, self.first_token)
        return drawn if self.whole else drawn.cut(drawn.lengths.min()), choices

    def is_outdated(self, job: Job) -> bool:
        """The first release took every file that is not Unicode for Windows-1252."""
        paths = [] if self.source.encoding else self.source.local_files()
        paths = [path for path in paths if files.kind_of(path) != ".parquet"]
        if not paths or not _is_from_first_release(job):
            return False
        found = (files.guess_encoding(path.read_bytes()) for path in paths)
        return not all(name.startswith(("utf", "ascii", "cp1252")) for name in found)


class Searching(Measurement):
    """What all jobs that run a search share."""

    variant: Variant
    recipe: Json  # the search's identity when the job was planned
    setup: Setup
    template: str | None = None  # the hash of a local model's chat template
    source: str
    source_kind: str
    count: int  # of the job's targets

    def search(self) -> Search:
        search = self.variant.build(self.recipe["steps"])
        if catalogue.identity(search) != self.recipe:
            raise SeqreachError(
                f"search {self.variant.name} changed after the run was planned: start the run again"
            )
        return search

    def identity(self) -> Json:
        own = self.model_dump(exclude=set(Searching.model_fields) - {"template"}, exclude_none=True)
        setup = self.setup.model_dump(exclude=set() if self.setup.context else {"context"})
        return {"search": self.variant.name, **self.recipe, **setup, **own}

    def frame(self, inputs: Inputs) -> Frame:
        typed = self.search().types
        return self.setup.context.frame(inputs.tokenizer, inputs.vocab, inputs.files.path, typed)

    def is_outdated(self, job: Job) -> bool:
        """The first release started `paper` from the embeddings' size after their scaling."""
        if self.variant.name != "paper" or not job.inputs["model"].done:
            return False
        config = Path(job.inputs["model"].read()[1]["files"]["folder"], "config.json")
        config = config if config.is_file() else Path(job.model.place, "config.json")
        model = hub.read_config(config) if config.is_file() else {"model_type": job.model.path}
        scaled = "gemma" in model.get("model_type", "").lower() or model.get("scale_embedding")
        return bool(scaled) and _is_from_first_release(job)

    def _cost(self, size: Size, count: float, n: float | None = None) -> Cost:
        search, m = self.search(), self.setup.m
        if n is None:
            n = m * search.expected_reach(size.dim) * REACH_BESIDE_PROSE[self.source_kind]
        operations = count * search.operations(size.body, size.head, m, n)
        return Cost(operations, 2, 300, self.count * (4 * m * size.dim + 16 * n) / 1e6 + 0.01)

    def _check_length(self, inputs: Inputs, n: int) -> None:
        if n <= self.setup.given:
            raise SeqreachError("with first_token: given, a length of 1 leaves nothing to predict")
        draw = inputs.job.inputs["targets"]
        if draw.path not in inputs.remembered:
            assert isinstance(draw.settings, Draw)
            drawn = stored_targets(draw) if draw.done else draw.settings.sample(inputs)[0]
            inputs.remembered[draw.path] = int(drawn.lengths.min())
        available, context = inputs.remembered[draw.path], len(self.frame(inputs))
        what = f"source {self.source}"
        targets.check_fits(self.setup.m, n, inputs.window, available, what, context)


class Pilot(Searching):
    """Brackets one curve's transition with a few targets."""

    kind = "pilot"
    is_result = False

    pilot_targets: int

    def cost(self, size: Size) -> Cost:
        return self._cost(size, self.pilot_targets * PILOT_COST_IN_POINTS)


class Point(Searching):
    """Every target at one length: `n`, or the `index`th of `cells` round the pilot's centre."""

    kind = "cram"

    n: int | None = None
    index: int | None = None
    cells: int | None = None
    spread: int | float | None = None

    def cost(self, size: Size) -> Cost:
        return self._cost(size, self.count, self.n)

    def check(self, inputs: Inputs) -> None:
        self._check_length(inputs, self.n or (self.cells or 0) + self.setup.given)


class Reach(Searching):
    """The reach of the targets from number `first` to before `stop`."""

    kind = "reach"

    first: int
    stop: int

    def cost(self, size: Size) -> Cost:
        return self._cost(size, self.count)

    def check(self, inputs: Inputs) -> None:
        self._check_length(inputs, 1 + self.setup.given)


def stored_targets(draw: Job) -> targets.Targets:
    arrays = draw.read()[0]
    if "lengths" not in arrays:
        return targets.Targets.of(arrays["tokens"])
    return targets.Targets(arrays["tokens"], arrays["lengths"])


def _is_from_first_release(job: Job) -> bool:
    try:
        return "asked_revision" not in job.read(only_details=True)[1]["provenance"]
    except SeqreachError:
        return False  # the job that reads it will name the damage


def plan(planner: Planner) -> None:
    config, cramming = planner.config, planner.config.section(Cramming)
    template = Path(planner.model.place, "chat_template.jinja")
    uses_template = cramming.chat is not False and template.is_file()
    for source, variant in product(config.sources, cramming.searches):
        search = cramming.search(variant)
        draw = Draw(
            source=source,
            content=planner.once(source.name, source.identity),
            count=cramming.targets,
            seed=config.seed,
            first_token=cramming.first_token,
            whole=search.grows,
        )
        drawn = planner.add(draw, source.name)
        for m in cramming.vectors(variant):
            shared = {
                "variant": variant,
                "recipe": catalogue.identity(search),
                "setup": cramming.setup(m, config.seed),
                "template": fingerprints.fingerprint(template) if uses_template else None,
                "source": source.name,
                "source_kind": source.kind,
            }
            plan_curve = _plan_reaches if search.grows else _plan_points
            plan_curve(planner, cramming, f"{source.name}/{variant.name}/m{m}", drawn, **shared)


def _plan_reaches(
    planner: Planner, cramming: Cramming, name: str, drawn: Job, **shared: Any
) -> None:
    for first in range(0, cramming.targets, cramming.targets_per_job):
        stop = min(first + cramming.targets_per_job, cramming.targets)
        reach = Reach(first=first, stop=stop, count=stop - first, **shared)
        planner.add(reach, f"{name}-from{first}", targets=drawn)


def _plan_points(
    planner: Planner, cramming: Cramming, name: str, drawn: Job, **shared: Any
) -> None:
    auto, shared = cramming.auto, shared | {"count": cramming.targets}
    for n in cramming.lengths_of(shared["variant"]):
        if n != "auto":
            planner.add(Point(n=n, **shared), f"{name}-n{n}", targets=drawn)
            continue
        # A fixed number of points read their n from the pilot, so the DAG stays static.
        pilot = planner.add(Pilot(pilot_targets=auto.pilot_targets, **shared), name, targets=drawn)
        for index in range(auto.cells):
            point = Point(index=index, cells=auto.cells, spread=auto.spread, **shared)
            planner.add(point, f"{name}-auto{index}", pilot=pilot, targets=drawn)
