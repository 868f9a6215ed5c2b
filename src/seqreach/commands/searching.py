"""`cram` and `limit`: run the search, and say what it found."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from seqreach.commands import emitted
from seqreach.commands.answers import Answer
from seqreach.commands.collecting import Collector, Found
from seqreach.commands.request import Piece, Request
from seqreach.errors import SeqreachError
from seqreach.search import budget, lengths, starts
from seqreach.search.engine import Engine
from seqreach.search.finding import find, identify
from seqreach.settings import Json
from seqreach.stats import prediction
from seqreach.store import mixed
from seqreach.store.witnesses import Frame, Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import Targets


def cram(request: Request, n: int | None) -> Answer:
    pieces = request.pieces(n or 1 + request.setup.given, n, whole=True)
    collector, begun = Collector(request), _starts(request, pieces)

    def search(piece: Piece) -> Found:
        engine = request.engine(piece.context)
        return crammed(engine, piece.wanted, begun.get(engine.model.frame))

    found = collector.collect(pieces, search)
    return collector.answer(found, n=found.rows["n"].max(), targets=found.rows)


def crammed(engine: Engine, wanted: Targets, start: Witnesses | None = None) -> Found:
    model = engine.model
    targets.check_fits(engine.setup.m, wanted.lengths.max(), model.window, len(model.frame))
    witnesses = find(engine, wanted, start=start)
    rows = emitted.by_target(engine, witnesses, wanted).assign(
        success=witnesses.success & (witnesses.claimed_lengths == wanted.lengths),
        steps=witnesses.statistics["steps"],
        accuracy=witnesses.statistics["accuracy"],
        norm=abs(witnesses.prompts).max((1, 2)),
        n=wanted.lengths,
    )
    return Found(witnesses, rows)


def limit(request: Request, source: str) -> Answer:
    from seqreach.stats.curves import Curve, FixedLengths, Reaches  # `cram` needs no SciPy

    collector, given, values = Collector(request), request.setup.given, dict[str, object]()
    if request.search.grows:
        pieces = request.pieces(1 + given)
        found = collector.collect(pieces, partial(_reaches, request, _starts(request, pieces)))
        rows = found.rows
        curve: Curve = Reaches.of(rows.assign(target=rows.index, reach=rows["n"]), given)
        values = {"prediction": _predict(request, rows), "reaches": rows}
    else:
        pieces, outcomes = request.pieces(lengths.SWEEP_POINTS + 1), list[pd.DataFrame]()
        if len(pieces) > 1:
            raise SeqreachError("targets with contexts of their own need the search grow or typed")
        found = collector.collect(pieces, partial(_sweep, request, outcomes))
        curve = FixedLengths.of(pd.concat(outcomes))
    cells = pd.DataFrame({"n": curve.lengths, "accessibility": curve.rates})
    summary = {"source": source, **curve.columns(), "targets": len(found.rows), "cells": cells}
    return collector.answer(found, **summary, **values)


def _starts(request: Request, pieces: list[Piece]) -> dict[Frame, Witnesses]:
    """What the targets in each context go on from."""
    if (earlier := request.start) is None:
        return {}
    if earlier.vectors is not None:
        raise SeqreachError("the witnesses to start from differ in m")
    rows = [t[:n] for p in pieces for t, n in zip(p.wanted.tokens, p.wanted.lengths, strict=True)]
    starts.check_shared(earlier, Targets.of(rows))
    if earlier.frames is None:
        return {request.frame(piece.context): earlier for piece in pieces}
    return {part.frame: part for _, part in mixed.parts(earlier)}


def _reaches(request: Request, begun: dict[Frame, Witnesses], piece: Piece) -> Found:
    engine, wanted = request.engine(piece.context), piece.wanted
    witnesses = find(engine, wanted, start=begun.get(engine.model.frame))
    known, columns = witnesses.statistics, ("censored", "surprisal_bits", "gain_bits", "steps")
    rows = emitted.by_target(engine, witnesses, wanted).assign(n=witnesses.lengths)
    rows = rows.assign(**{name: known[name] for name in columns}, tokens_passed=known["passed"])
    rows = rows.join(pd.DataFrame(witnesses.details["stops"]))
    rows["trace"] = [trace[:, [0, 2]].tolist() for trace in witnesses.traces()]
    cut, most = wanted.cut(engine.model.room(engine.setup.m)), engine.coordinates
    rows["costs"] = [
        budget.costs(engine.model, engine.tokenizer, tokens[:length], most, engine.setup.given)
        for tokens, length in zip(cut.tokens, cut.lengths, strict=True)
    ]
    return Found(witnesses, rows)


def _sweep(request: Request, outcomes: list[pd.DataFrame], piece: Piece) -> Found:
    """Each target's witness at the longest length that it was solved at."""
    engine, wanted = request.engine(piece.context), piece.wanted
    points = [find(engine, wanted.cut(n)) for n in lengths.sweep_lengths(engine, wanted)]
    prompts, reached = points[0].prompts.copy(), np.zeros(len(wanted), dtype=np.int64)
    for point in points:
        n, solved = point.tokens.shape[1], point.success
        prompts[solved], reached[solved] = point.prompts[solved], n
        outcomes.append(pd.DataFrame({"target": range(len(wanted)), "n": n, "success": solved}))
    best = replace(points[-1], prompts=prompts, success=reached > 0, lengths=reached, statistics={})
    identify(engine.tokenizer, best, wanted)
    return Found(best, emitted.by_target(engine, best, wanted))


def _predict(request: Request, rows: pd.DataFrame) -> Json | None:
    """Add each predicted reach, and measure how far off those are."""
    costs, known, setup = rows.pop("costs"), rows.index[~rows["censored"]], request.setup
    reaches = rows["n"][known].to_numpy()
    if len(known) < prediction.MIN_TARGETS:
        return None
    if request.search.types or setup.bits:  # the fitted budget is for free vectors
        predicted = prediction.leave_one_out(list(costs[known]), reaches)
    else:
        coordinates = setup.free or setup.m * request.model.dim
        predicted = np.array([prediction.reach_within(each, coordinates) for each in costs[known]])
    rows["predicted"] = pd.Series(predicted, known, dtype=object)
    error = prediction.Error.of(predicted, reaches)
    return {"targets": len(known), "median_error": error.median, "worst_error": error.worst}
