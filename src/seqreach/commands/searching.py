"""`cram` and `limit`: run the search, and say what it found."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from seqreach.commands import emitted
from seqreach.commands.keeping import Found, Keeper
from seqreach.commands.request import Piece, SearchRequest
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError
from seqreach.lm.devices import exact_arithmetic
from seqreach.search import budget, lengths, starts
from seqreach.search.engine import Engine
from seqreach.search.finding import identify
from seqreach.settings import Json
from seqreach.stats import prediction
from seqreach.store import mixed
from seqreach.store.witnesses import Frame, Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import MAX_TARGETS, Targets


@exact_arithmetic()
def cram(request: SearchRequest, n: int | None) -> Result:
    pieces = request.pieces(n or 1 + request.setup.given, n, whole=True)
    keeper, begun = Keeper(request, pieces), _starts(request, pieces)

    def search(piece: Piece) -> Found:
        engine = keeper.engine(piece.context)
        return crammed(keeper, engine, piece.wanted, begun.get(engine.model.frame))

    return keeper.result(search, lambda found: {"n": found.rows["n"].max(), "targets": found.rows})


def crammed(
    keeper: Keeper, engine: Engine, wanted: Targets, start: Witnesses | None = None
) -> Found:
    model = engine.model
    targets.check_fits(engine.setup.m, wanted.lengths.max(), model.window, len(model.frame))
    witnesses = keeper.find(engine, wanted, start, whole=True)
    rows = emitted.by_target(engine, witnesses, wanted).assign(
        success=witnesses.success,
        steps=witnesses.statistics["steps"],
        accuracy=witnesses.statistics["accuracy"],
        norm=abs(witnesses.prompts).max((1, 2)),
        n=wanted.lengths,
    )
    return Found(witnesses, rows)


@exact_arithmetic()
def limit(request: SearchRequest) -> Result:
    from seqreach.stats.curves import Curve, FixedLengths, Reaches  # `cram` needs no SciPy

    given, outcomes = request.setup.given, list[pd.DataFrame]()

    def summary(found: Found) -> Json:
        rows, values = found.rows, dict[str, object]()
        # A target that stands twice is one target's worth of evidence.
        distinct = rows.index[~pd.Series(found.witnesses.identities()).duplicated()]
        if request.search.grows:
            reaches = rows.assign(target=rows.index, reach=rows["n"]).loc[distinct]
            curve: Curve = Reaches.of(reaches, given)
            values["prediction"] = _predict(request, rows)
        else:
            tried = pd.concat(outcomes)
            curve = FixedLengths.of(tried[tried["target"].isin(distinct)])
        cells = pd.DataFrame({"n": curve.lengths, "accessibility": curve.rates})
        counts = {"targets": len(rows), "distinct": len(distinct), "cells": cells, "reaches": rows}
        return {"source": request.source, **curve.columns(), **counts, **values}

    if request.search.grows:
        pieces = request.pieces(1 + given)
        keeper = Keeper(request, pieces)
        return keeper.result(partial(_reaches, keeper, _starts(request, pieces)), summary)
    pieces = request.pieces(lengths.SWEEP_POINTS + 1)
    if len(pieces) > 1:
        raise SeqreachError("targets with contexts of their own need the search grow or typed")
    keeper = Keeper(request, pieces)
    return keeper.result(partial(_sweep, keeper, outcomes), summary, MAX_TARGETS)


def _starts(request: SearchRequest, pieces: list[Piece]) -> dict[Frame, Witnesses]:
    """What the targets in each context go on from."""
    if request.start is None:
        return {}
    begun = {part.frame: part for _, part in mixed.parts(request.start)}
    starts.check_shared([(begun.get(request.frame(p.context)), p.wanted) for p in pieces])
    return begun


def _reaches(keeper: Keeper, begun: dict[Frame, Witnesses], piece: Piece) -> Found:
    engine, wanted = keeper.engine(piece.context), piece.wanted
    witnesses = keeper.find(engine, wanted, begun.get(engine.model.frame))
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


def _sweep(keeper: Keeper, outcomes: list[pd.DataFrame], piece: Piece) -> Found:
    """Each target's witness at the longest length that it was solved at."""
    engine, wanted = keeper.engine(piece.context), piece.wanted
    with keeper.finished.checkpoint("pilot") as checkpoint:
        tried = lengths.sweep_lengths(engine, wanted, checkpoint)
    points = [keeper.find(engine, wanted.cut(n)) for n in tried]
    prompts, reached = points[0].prompts.copy(), np.zeros(len(wanted), dtype=np.int64)
    known = {"log10_probability": np.zeros(len(wanted))}
    for point in points:
        n, solved = point.tokens.shape[1], point.success
        prompts[solved], reached[solved] = point.prompts[solved], n
        known["log10_probability"][solved] = point.statistics["log10_probability"][solved]
        outcomes.append(pd.DataFrame({"target": range(len(wanted)), "n": n, "success": solved}))
    best = replace(
        points[-1], prompts=prompts, success=reached > 0, lengths=reached, statistics=known
    )
    identify(engine.tokenizer, best, wanted)
    texts = [
        targets.decode(engine.tokenizer, t[:n]) for t, n in zip(wanted.tokens, reached, strict=True)
    ]
    rows = pd.DataFrame({"n": reached, "censored": reached == tried[-1], "text": texts})
    return Found(
        best,
        rows.assign(log10_probability=np.where(best.success, known["log10_probability"], np.nan)),
    )


def _predict(request: SearchRequest, rows: pd.DataFrame) -> Json | None:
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
