"""`cram` and `limit`: from a user's texts to witnesses, and what they show."""

import os
import time
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqreach.commands.answers import Answer, Unsaved, with_witnesses
from seqreach.commands.subject import Subject
from seqreach.errors import SeqreachError, require_whole, warn
from seqreach.lm import provenance, surprisal
from seqreach.search import lengths, witness
from seqreach.search.base import Search, Setup
from seqreach.search.engine import Engine
from seqreach.settings import Json
from seqreach.stages.cramming import measure
from seqreach.stages.cramming.settings import MAX_TARGETS
from seqreach.stats import prediction
from seqreach.store.witnesses import Witnesses
from seqreach.texts import files, readers, targets
from seqreach.texts.targets import MAX_TOKENS, Targets

STATISTICS = ("steps", "accuracy")


@dataclass(frozen=True)
class Request:
    subject: Subject
    search: Search
    setup: Setup
    texts: list[Any]
    random: int | None
    collapse_whitespace: bool
    encoding: str | None
    out: Path | None
    progress: bool

    def targets(self, shortest: int) -> tuple[list[str], Targets]:
        """Their names and tokens. A text that is too long has one token more than the limit."""
        tokenizer, vocab = self.subject.tokenizer, self.subject.vocab
        self.check_fits(shortest)
        if self.random is not None:
            require_whole("the number of random targets", self.random, 1, MAX_TARGETS)
            rows = targets.random(
                targets.ordinary_tokens(tokenizer, vocab), self.random, self.setup.seed
            )
            names = [f"random {number}" for number in range(1, self.random + 1)]
        else:
            require_whole("the number of texts", len(self.texts), 1, MAX_TARGETS)
            names = [
                str(t) if isinstance(t, Path) else f"text {i}" for i, t in enumerate(self.texts, 1)
            ]
            rows = list(map(self._tokens, names, self.texts))
            if twins := targets.twins(rows):
                warn(f"{names[twins[0]]} and {names[twins[1]]} begin with the same text")
        wanted = targets.with_cue(rows, tokenizer, self.setup.first_token)
        for name, length in zip(names, wanted.lengths, strict=True):
            self.check_fits(shortest, length, name)
        return names, wanted

    def check_fits(self, n: int, available: int = MAX_TOKENS, what: str = "") -> None:
        subject = self.subject
        frame = self.setup.context.frame(
            subject.tokenizer, subject.vocab, subject.name, self.search.types
        )
        targets.check_fits(self.setup.m, n, subject.window, available, what, len(frame))

    def engine(self) -> Engine:
        model, tokenizer = self.subject.load(), self.subject.tokenizer
        return measure.engine_for(model, tokenizer, self.search, self.setup, progress=self.progress)

    def _tokens(self, name: str, text: Any) -> list[int]:
        if isinstance(text, Path):
            text = files.read_text(text, encoding=self.encoding)
        if isinstance(text, str):
            text = readers.check_unicode(text, name)
            text = targets.clean(text) if self.collapse_whitespace else text
            tokens = targets.encode(self.subject.tokenizer, text, MAX_TOKENS + 1)
        elif isinstance(text, list) and all(isinstance(token, Integral) for token in text):
            tokens = text[: MAX_TOKENS + 1]
        else:
            raise SeqreachError(f"{name} must be a str, a Path or a list of token ids")
        targets.check_known(self.subject.tokenizer, tokens, self.subject.vocab, name)
        return tokens


def check_output(path: Path) -> None:
    if path.suffix != ".safetensors" or path.is_dir():
        raise SeqreachError(f"{path}: the witness file's name must end in .safetensors")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise SeqreachError(f"cannot write {path}: {folder} is not a writable folder")
    if path.exists():
        try:
            Witnesses.load(path)
        except SeqreachError:
            raise SeqreachError(f"{path} exists and is not a witness file, so it is kept") from None


def cram(request: Request, n: int | None) -> Answer:
    names, wanted = request.targets(n or 1 + request.setup.given)
    if n is None:
        for name, length in zip(names, wanted.lengths, strict=True):
            try:
                request.check_fits(length)
            except SeqreachError as error:
                raise SeqreachError(
                    f"the whole of {name} is too long, so give -n: {error}"
                ) from None
    wanted, engine = wanted.cut(n or MAX_TOKENS), request.engine()
    n = wanted.tokens.shape[1]
    targets.check_fits(request.setup.m, n, engine.model.window, n, "", len(engine.model.frame))
    started = time.perf_counter()
    witnesses = measure.find(engine, wanted)
    seconds = time.perf_counter() - started
    whole = witnesses.success & (witnesses.claimed_lengths == wanted.lengths)
    columns = {"success": whole} | {name: witnesses.statistics[name] for name in STATISTICS}
    columns |= {"norm": abs(witnesses.prompts).max((1, 2)), "name": names, "n": wanted.lengths}
    rows = _rows(columns, _seen(engine, witnesses, wanted))
    found = _heading(request, witnesses) | {"n": n, "targets": rows, "seconds": seconds}
    return _finish(request, engine, witnesses, found, rows)


def limit(request: Request, source: str) -> Answer:
    import pandas as pd

    from seqreach.stats.curves import Curve

    grows = request.search.grows
    names, wanted = request.targets(1 + request.setup.given if grows else lengths.SWEEP_POINTS + 1)
    wanted, engine = wanted.cut(MAX_TOKENS), request.engine()
    started, number = time.perf_counter(), np.arange(len(wanted))
    if grows:
        witnesses = measure.find(engine, wanted)
        columns = {"name": names, "n": witnesses.lengths} | {
            name: witnesses.statistics[name]
            for name in ("censored", "surprisal_bits", "gain_bits", "steps")
        }
        outcomes = pd.DataFrame(
            {"target": number, "reach": columns["n"], "censored": columns["censored"]}
        )
        curve = Curve.of_reaches(outcomes)
    else:
        points = {
            n: measure.find(engine, wanted.cut(n)) for n in lengths.sweep_lengths(engine, wanted)
        }
        frames = [
            pd.DataFrame({"n": n, "target": number, "success": w.success})
            for n, w in points.items()
        ]
        curve, witnesses = Curve.of_outcomes(pd.concat(frames)), _longest(list(points.values()))
    found = _heading(request, witnesses) | {"source": source} | curve.columns()
    cells = [
        {"n": n, "accessibility": rate} for n, rate in zip(curve.lengths, curve.rates, strict=True)
    ]
    found |= {"targets": len(wanted), "cells": [cell for cell in cells if cell["n"]]}
    found |= {"seconds": time.perf_counter() - started}
    rows = _seen(engine, witnesses, wanted)
    if grows:
        rows = _rows(columns, rows)
        found |= {"reaches": rows, "prediction": _predict(engine, wanted, rows)}
    return _finish(request, engine, witnesses, found, rows)


def _heading(request: Request, witnesses: Witnesses) -> Json:
    model = {"model": witnesses.model, "revision": witnesses.revision}
    return model | {"search": request.search.title(), "m": request.setup.m}


def _rows(columns: Json, seen: list[Json]) -> list[Json]:
    return [{name: v[i] for name, v in columns.items()} | more for i, more in enumerate(seen)]


def _longest(points: list[Witnesses]) -> Witnesses:
    """Each target's witness at the longest of these rising lengths that it was solved at."""
    last = points[-1]
    prompts, reached = points[0].prompts.copy(), np.zeros(len(last.success), dtype=np.int64)
    for point in points:
        prompts[point.success], reached[point.success] = (
            point.prompts[point.success],
            point.tokens.shape[1],
        )
    return replace(last, prompts=prompts, success=reached > 0, lengths=reached, statistics={})


def _seen(engine: Engine, witnesses: Witnesses, wanted: Targets) -> list[Json]:
    """What each prompt emits of its target, and the first token that it gets wrong."""
    model, tokenizer = engine.model, engine.tokenizer
    ends = np.minimum(wanted.lengths, model.room(engine.setup.m))
    claims = witness.Claims.of(model, replace(witnesses, tokens=wanted.tokens, lengths=ends))
    right, emitted = ends.copy(), np.full(len(ends), -1)
    short = ~witnesses.success | (witnesses.claimed_lengths < ends)
    if short.any():
        decoded = witness.decode(model, claims.select(torch.tensor(short)), witness.SAFE_MARGIN)
        right[short], emitted[short] = decoded.lengths.cpu(), decoded.emitted.cpu()
    rows = []
    for index, (tokens, n) in enumerate(zip(wanted.tokens, right, strict=True)):
        row: Json = {"reached": n, "text": targets.decode(tokenizer, tokens[:n]), "wrong": None}
        if emitted[index] >= 0:
            row["wrong"] = wrong_token(tokenizer, n, tokens[n], emitted[index])
        rows.append(row | ({"prompt": witnesses.typed[index]} if witnesses.typed else {}))
    return rows


def wrong_token(tokenizer: Any, right: int, wanted: int, emitted: int) -> Json:
    expected, got = (
        targets.decode(tokenizer, [token])
        if tokenizer and token < len(tokenizer)
        else f"id {token}"
        for token in (wanted, emitted)
    )
    return {"position": int(right) + 1, "expected": expected, "got": got}


def _predict(engine: Engine, wanted: Targets, rows: list[Json]) -> Json | None:
    """Predict each reach from the other targets' bits, and measure how far off that is."""
    known = [index for index, row in enumerate(rows) if not row["censored"]]
    if len(known) < prediction.MIN_TARGETS:
        return None
    model, reaches = engine.model, np.array([rows[index]["n"] for index in known])
    horizon = np.minimum(wanted.lengths, min(4 * reaches.max() + 8, model.room(engine.setup.m)))
    texts = (torch.tensor(wanted.tokens[i, : horizon[i]], device=model.device) for i in known)
    bits = (surprisal.unprompted(model, engine.tokenizer, tokens) for tokens in texts)
    costs = [prediction.token_costs(each, model.vocab) for each in bits]
    predicted = prediction.leave_one_out(costs, reaches)
    for index, n in zip(known, predicted, strict=True):
        rows[index]["predicted"] = n
    error = prediction.Error.of(predicted, reaches)
    return {"targets": len(known), "median_error": error.median, "worst_error": error.worst}


def _finish(
    request: Request, engine: Engine, witnesses: Witnesses, found: Json, rows: list[Json]
) -> Answer:
    settings = request.setup.plain() | {"search": found["search"], "steps": request.search.steps}
    record = {"settings": settings | {"n": witnesses.tokens.shape[1]}, "seconds": found["seconds"]}
    witnesses.details["provenance"] = record | provenance.environment(engine.model.device)
    answer = with_witnesses(found, witnesses, [row["text"] for row in rows])
    if request.out is not None:
        try:
            witnesses.save(request.out)
        except OSError as error:
            raise Unsaved(f"the witnesses were not stored: {error}", answer) from error
    return answer
