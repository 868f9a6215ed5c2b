"""Which jobs a config asks for. A finished search of the same target is never made again.

A job's path hashes the number of targets that were drawn with it. Target i is the same however many
there are, so a curve adopts what runs of other sizes left, and measures only the rest.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from seqreach.errors import SeqreachError
from seqreach.search.base import Effort
from seqreach.search.catalogue import Recipe
from seqreach.stages.cramming.jobs import Draw, Pilot, Point, Reach, Searching
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.jobs import Job, Planner
from seqreach.store import fingerprints, formats

# The job for the targets from `first` to before `stop`, of a draw of `count`.
Piece = Callable[[int, int, int], Job]


class Stored(NamedTuple):
    first: int
    stop: int
    steps: Effort


def plan(planner: Planner) -> None:
    config, cramming = planner.config, planner.config.section(Cramming)
    template = Path(planner.model.place, "chat_template.jinja")
    uses_template = cramming.chat is not False and template.is_file()
    for source, way in product(config.sources, cramming.ways):
        variant = way.variant
        search = cramming.search(variant)
        draw = Draw(
            source=source,
            content=source.content,
            count=cramming.numbers.stop,
            seed=config.seed,
            first_token=cramming.first_token_of(variant),
            whole=search.grows,
        )
        for m in cramming.vectors(variant):
            setup = cramming.setup(way, m, config.seed)
            shared = Searching(
                way=way.name,
                variant=variant,
                recipe=Recipe.of(search.sized(m)),
                setup=setup.changed(dtype=planner.model.stated_dtype(setup.dtype)),
                template=fingerprints.fingerprint(template) if uses_template else None,
                source=source.name,
                source_kind=source.kind,
            )
            Curve(planner, cramming, draw, shared, Reach if search.grows else Point).plan()


@dataclass
class Curve:
    """The jobs of one model, source, search and m."""

    planner: Planner
    cramming: Cramming
    draw: Draw
    shared: Searching
    kind: type[Reach] | type[Point]

    @property
    def name(self) -> str:
        return f"{self.shared.source}/{self.shared.variant.name}/m{self.shared.setup.m}"

    def plan(self) -> None:
        if self.kind is Reach:
            self._cover(self._reach, self.cramming.targets_per_job)
            return
        for n in self.cramming.lengths_of(self.shared.variant):
            # A fixed number of points read their n from the pilot, so the DAG stays static.
            places = range(self.cramming.auto.cells) if n == "auto" else [None]
            for index in places:
                self._cover(self._point(None if n == "auto" else n, index), self.draw.count)

    def _cover(self, piece: Piece, most: int) -> None:
        """Take finished pieces where there are any, and plan new ones of at most `most` targets."""
        jobs = {key: piece(*key) for key in self._stored_pieces}
        # A piece that can go on from a smaller effort keeps its targets too.
        known = {key: job for key, job in jobs.items() if job.done or "start" in job.inputs}
        at, end = self.cramming.numbers.start, self.cramming.numbers.stop
        while at < end:
            if holding := [key for key in known if key[0] <= at < key[1]]:
                key = min(holding, key=lambda key: (not known[key].done, key[2] != end))
                job, stop = known[key], min(key[1], end)
            else:
                later = [first for first, _, _ in known if first > at]
                stop = min(end, (at // most + 1) * most, *later)
                job = piece(at, stop, end)
            self.planner.adopt(replace(job, settings=job.settings.changed(used=(at, stop))))
            at = stop

    @cached_property
    def _stored(self) -> list[Stored]:
        found = []
        for path in self.planner.folder(self.kind.kind).glob(f"{self.name}-*.safetensors"):
            with suppress(SeqreachError):  # the job that reads it will name the damage
                made = formats.read_arrays(path, only_details=True)[1]["provenance"]["settings"]
                first = made.get("first", 0)
                found.append(Stored(first, first + formats.rows_of(path, "success"), made["steps"]))
        return found

    @cached_property
    def _stored_pieces(self) -> list[tuple[int, int, int]]:
        """Each first, stop and count that a file of this curve may have been measured with."""
        ranges = {(each.first, each.stop) for each in self._stored}
        counts = {self.draw.count, *(stop for _, stop in ranges), *self._stored_counts()}
        return sorted((*each, count) for each in ranges for count in counts if count >= each[1])

    def _stored_counts(self) -> Iterator[int]:
        for path in self.planner.folder(Draw.kind).glob(f"{self.shared.source}-*.safetensors"):
            with suppress(SeqreachError):
                yield formats.rows_of(path, "tokens")

    def _drawn(self, count: int) -> Job:
        return self.planner.job(self.draw.changed(count=count), self.shared.source)

    def _reach(self, first: int, stop: int, count: int) -> Job:
        """It goes on from the largest smaller effort that has finished on the same targets."""
        name, drawn, wanted = (
            f"{self.name}-from{first}",
            self._drawn(count),
            self.shared.recipe.steps,
        )
        stored = {each.steps for each in self._stored if isinstance(each.steps, int)}
        finished: list[Job] = []
        for steps in [*sorted(s for s in stored if wanted == "auto" or s < wanted), wanted]:
            own = {"first": first, "stop": stop, "recipe": self.shared.recipe.changed(steps=steps)}
            reach = Reach(**dict(self.shared) | own)
            ways = [self.planner.job(reach, name, targets=drawn)]
            ways += [self.planner.job(reach, name, targets=drawn, start=job) for job in finished]
            finished += [job for job in ways if job.done]
        return next((job for job in ways if job.done), ways[-1])

    def _point(self, n: int | None, index: int | None) -> Piece:
        auto = self.cramming.auto

        def piece(first: int, stop: int, count: int) -> Job:
            point = Point(**dict(self.shared) | {"first": first, "stop": stop}, n=n)
            if n is not None:
                return self.planner.job(point, f"{self.name}-n{n}", targets=self._drawn(stop))
            point = point.changed(index=index, cells=auto.cells, spread=auto.spread)
            name = f"{self.name}-auto{index}"
            return self.planner.job(point, name, pilot=self._pilot, targets=self._drawn(stop))

        return piece

    @cached_property
    def _pilot(self) -> Job:
        """A finished one of any draw, so that more targets get the same lengths."""
        scouts = self.cramming.auto.pilot_targets
        pilot = Pilot(**dict(self.shared) | {"stop": scouts}, pilot_targets=scouts)
        counts = [self.draw.count, *sorted({stop for _, stop, _ in self._stored_pieces})]
        jobs = [self.planner.job(pilot, self.name, targets=self._drawn(count)) for count in counts]
        return next((job for job in jobs if job.done), jobs[0])
