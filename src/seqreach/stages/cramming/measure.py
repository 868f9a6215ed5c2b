"""One function for each kind of job in cramming."""

from pathlib import Path

import numpy as np

from seqreach.search import finding, lengths, witness
from seqreach.search.engine import Engine
from seqreach.stages.cramming.jobs import Draw, Pilot, Point, Reach, Searching, stored_targets
from seqreach.stages.frame.bench import Bench
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets, check_fits, check_long_enough


def targets(draw: Draw, bench: Bench) -> None:
    drawn, origin = draw.sample(bench.subject, bench.job.cache)
    ends = {"lengths": drawn.lengths} if draw.whole else {}
    bench.save({"tokens": drawn.tokens, **ends}, **origin._asdict())


def reach(settings: Reach, bench: Bench) -> None:
    (engine, wanted), start = _prepared(settings, bench), None
    if earlier := bench.job.inputs.get("start"):
        start, search = Witnesses.load(Path(earlier.path)), engine.search
        if not search.steps_auto:  # the config's steps count those that were already made
            engine.search = search.changed(
                steps=search.steps - start.statistics["steps"].max().item()
            )
    _search(bench, engine, wanted, start)


def pilot(settings: Pilot, bench: Bench) -> None:
    centre, rates = lengths.pilot(*_prepared(settings, bench), bench.checkpoint)
    arrays = {"n": np.array([*rates]), "rate": np.array([*rates.values()])}
    model = bench.model
    bench.save(arrays, centre=centre, attention=model.attention, rules=model.rules.settings)


def cram(point: Point, bench: Bench) -> None:
    (engine, wanted), n = _prepared(point, bench), point.n
    if n is None:
        assert point.cells and point.spread and point.index is not None
        centre, limits = bench.read("pilot")[1]["centre"], lengths.limits(engine, wanted)
        n = lengths.place(centre, point.cells, point.spread, *limits)[point.index]
    check_fits(point.setup.m, n, engine.model.window, len(engine.model.frame))
    check_long_enough("the shortest target", wanted.lengths.min(), n)
    _search(bench, engine, wanted.cut(n))


def _prepared(settings: Searching, bench: Bench) -> tuple[Engine, Targets]:
    tokenizer, search = bench.subject.tokenizer, settings.search()
    bench.dtype = settings.setup.dtype
    engine = finding.engine_for(
        bench.model, tokenizer, search, settings.setup, bench.batch_tokens, progress=True
    )
    return engine, stored_targets(bench.job.inputs["targets"]).part(settings.first, settings.stop)


def _search(bench: Bench, engine: Engine, wanted: Targets, start: Witnesses | None = None) -> None:
    witnesses = finding.find(engine, wanted, bench.checkpoint, start)
    if not engine.search.types:  # a token has no grid to be rounded to
        witnesses.statistics["bits"] = witness.precisions(engine.model, witnesses)
    drawn, own = bench.read("targets")[1], slice(wanted.first, wanted.first + len(wanted))
    places = {name: drawn[name][own] for name in ("documents", "offsets") if drawn.get(name)}
    witnesses.details = bench.details(choices=drawn["choices"], **places, **witnesses.details)
    witnesses.save(Path(bench.job.path))
