"""`cram` and `limit`: run the search, and say what it found."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from seqreach.commands import emitted
from seqreach.commands.answers import Answer, Unsaved
from seqreach.commands.request import Request
from seqreach.errors import SeqreachError
from seqreach.lm import provenance, surprisal
from seqreach.search import lengths
from seqreach.search.engine import Engine
from seqreach.search.finding import find, identify
from seqreach.settings import Json
from seqreach.stats import prediction
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import MAX_TOKENS, Targets


def cram(request: Request, n: int | None) -> Answer:
    names, wanted = request.targets(n or 1 + request.setup.given)
    try:
        request.check_fits(n or wanted.lengths.max())
    except SeqreachError as error:
        longest = names[wanted.lengths.argmax()]
        raise SeqreachError(f"the whole of {longest} is too long, so give -n: {error}") from None
    wanted, engine = wanted.cut(n or MAX_TOKENS), request.engine()
    n = wanted.tokens.shape[1]
    targets.check_fits(request.setup.m, n, engine.model.window, len(engine.model.frame))
    started = time.perf_counter()
    witnesses = find(engine, wanted, start=request.start)
    seconds = time.perf_counter() - started
    rows = emitted.by_target(engine, witnesses, wanted).assign(
        success=witnesses.success & (witnesses.claimed_lengths == wanted.lengths),
        steps=witnesses.statistics["steps"],
        accuracy=witnesses.statistics["accuracy"],
        norm=abs(witnesses.prompts).max((1, 2)),
        name=names,
        n=wanted.lengths,
    )
    return _finish(request, engine, witnesses, rows, n=n, targets=rows, seconds=seconds)


def limit(request: Request, source: str) -> Answer:
    from seqreach.stats.curves import Curve, FixedLengths, Reaches  # `cram` needs no SciPy

    grows = request.search.grows
    names, wanted = request.targets(1 + request.setup.given if grows else lengths.SWEEP_POINTS + 1)
    wanted, engine = wanted.cut(MAX_TOKENS), request.engine()
    started, outcomes = time.perf_counter(), pd.DataFrame({"target": range(len(wanted))})
    if grows:
        witnesses = find(engine, wanted, start=request.start)
        censored = witnesses.statistics["censored"]
        reaches = outcomes.assign(reach=witnesses.lengths, censored=censored)
        curve: Curve = Reaches.of(reaches, request.setup.given)
    else:
        points = {n: find(engine, wanted.cut(n)) for n in lengths.sweep_lengths(engine, wanted)}
        frames = [outcomes.assign(n=n, success=point.success) for n, point in points.items()]
        curve, witnesses = FixedLengths.of(pd.concat(frames)), _longest(list(points.values()))
        identify(engine.tokenizer, witnesses, wanted)
    cells = pd.DataFrame({"n": curve.lengths, "accessibility": curve.rates})
    found = {"source": source, **curve.columns(), "targets": len(wanted), "cells": cells}
    found["seconds"] = time.perf_counter() - started
    rows = emitted.by_target(engine, witnesses, wanted)
    if grows:
        columns = ("censored", "surprisal_bits", "gain_bits", "steps")
        rows = rows.assign(name=names, n=witnesses.lengths)
        rows = rows.assign(**{name: witnesses.statistics[name] for name in columns})
        rows = rows.join(pd.DataFrame(witnesses.details["stops"]))
        rows["trace"] = [trace[:, [0, 2]].tolist() for trace in witnesses.traces()]
        rows["tokens_passed"] = witnesses.statistics["passed"]
        found |= {"reaches": rows, "prediction": _predict(engine, wanted, rows)}
    return _finish(request, engine, witnesses, rows, **found)


def _longest(points: list[Witnesses]) -> Witnesses:
    """Each target's witness at the longest of these rising lengths that it was solved at."""
    last = points[-1]
    prompts, reached = points[0].prompts.copy(), np.zeros(len(last.success), dtype=np.int64)
    for point in points:
        prompts[point.success] = point.prompts[point.success]
        reached[point.success] = point.tokens.shape[1]
    return replace(last, prompts=prompts, success=reached > 0, lengths=reached, statistics={})


def _predict(engine: Engine, wanted: Targets, rows: pd.DataFrame) -> Json | None:
    """Predict each reach from the other targets' bits, and measure how far off that is."""
    known = rows.index[~rows["censored"]]
    if len(known) < prediction.MIN_TARGETS:
        return None
    model, reaches = engine.model, rows["n"][known].to_numpy()
    horizon = np.minimum(wanted.lengths, min(4 * reaches.max() + 8, model.room(engine.setup.m)))
    texts = (torch.tensor(wanted.tokens[i, : horizon[i]], device=model.device) for i in known)
    bits = (surprisal.unprompted(model, engine.tokenizer, tokens) for tokens in texts)
    costs = [prediction.token_costs(each, model.vocab) for each in bits]
    predicted = prediction.leave_one_out(costs, reaches)
    rows["predicted"] = pd.Series(predicted, known, dtype=object)
    error = prediction.Error.of(predicted, reaches)
    return {"targets": len(known), "median_error": error.median, "worst_error": error.worst}


def _finish(
    request: Request, engine: Engine, witnesses: Witnesses, rows: pd.DataFrame, **found: object
) -> Answer:
    search, setup = request.search, request.setup
    settings = {"search": search.title(), "steps": search.effort, "n": witnesses.tokens.shape[1]}
    record = {"settings": setup.plain() | settings, "seconds": found["seconds"]}
    witnesses.details["provenance"] = record | provenance.environment(engine.model.device)
    heading = {"model": witnesses.model, "revision": witnesses.revision, "search": search.title()}
    answer = Answer.of(heading | {"m": setup.m} | found, witnesses, list(rows["text"]))
    if request.options.out is not None:
        try:
            witnesses.save(Path(request.options.out))
        except OSError as error:
            raise Unsaved(f"the witnesses were not stored: {error}", answer) from error
    return answer
