"""`cram` and `limit`: what each asks of a batch of targets."""

from dataclasses import replace
from functools import partial

import numpy as np

from seqreach.commands import emitted, keeping
from seqreach.commands.request import Group, Request
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError
from seqreach.lm import surprisal
from seqreach.lm.devices import exact_arithmetic
from seqreach.search import budget, lengths, starts
from seqreach.search.answering import Searcher
from seqreach.search.engine import Engine
from seqreach.search.finding import identify
from seqreach.search.question import Question
from seqreach.stats import prediction
from seqreach.store import mixed
from seqreach.store.witnesses import Frame, Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import MAX_TARGETS, Targets


@exact_arithmetic()
def cram(request: Request, n: int | None) -> Result:
    groups = request.groups(n or 1 + request.setup.given, n, whole=True)
    begun = _starts(request, groups)

    def answer(searcher: Searcher, question: Question, batch: Group) -> Witnesses:
        return crammed(searcher, question, batch.wanted, begun.get(request.frame(batch.context)))

    return keeping.result_of(request, "cram", groups, answer)


def crammed(
    searcher: Searcher, question: Question, wanted: Targets, start: Witnesses | None = None
) -> Witnesses:
    """A prompt that falls short of its target's end is no success."""

    def add(engine: Engine, found: Witnesses, wanted: Targets) -> None:
        emitted.add(engine, found, wanted)
        found.success = found.success & (found.claimed_lengths == wanted.lengths)
        found.statistics["length"], found.details["command"] = wanted.lengths, "cram"

    model = searcher.engine(question.setup).model
    targets.check_fits(question.setup.m, wanted.lengths.max(), model.window, len(model.frame))
    return searcher.answer(question, wanted, add, start)


@exact_arithmetic()
def limit(request: Request) -> Result:
    if not (request.search and request.search.grows):
        groups = request.groups(lengths.SWEEP_POINTS + 1)
        if len(groups) > 1:
            raise SeqreachError("targets with contexts of their own need the search grow or typed")
        return keeping.result_of(request, "limit", groups, _sweep, size=MAX_TARGETS)
    groups = request.groups(1 + request.setup.given)
    begun = _starts(request, groups)

    def answer(searcher: Searcher, question: Question, batch: Group) -> Witnesses:
        start = begun.get(request.frame(batch.context))
        return searcher.answer(question, batch.wanted, _add_texts_and_costs, start)

    return keeping.result_of(request, "limit", groups, answer, partial(_add_predictions, request))


def _starts(request: Request, groups: list[Group]) -> dict[Frame, Witnesses]:
    """What the targets in each context go on from."""
    if not request.question.start or request.start is None:
        return {}
    begun = {part.frame: part for _, part in mixed.parts(request.start)}
    starts.check_shared([(begun.get(request.frame(g.context)), g.wanted) for g in groups])
    return begun


def _add_texts_and_costs(engine: Engine, found: Witnesses, wanted: Targets) -> None:
    model, tokenizer, given = engine.model, engine.tokenizer, engine.setup.given
    emitted.add(engine, found, wanted)
    whole = [tokens[:n] for tokens, n in zip(wanted.tokens, wanted.lengths, strict=True)]
    bits = [surprisal.of_whole_target(model, tokenizer, tokens, given) for tokens in whole]
    found.statistics["target_bits"], room = np.array(bits), model.room(engine.setup.m)
    found.details["costs"] = [
        budget.costs(model, tokenizer, tokens[:room], engine.coordinates, given).tolist()
        for tokens in whole
    ]


def _add_predictions(request: Request, found: Witnesses) -> None:
    """Of the reaches that ended before their texts did. They replace the costs."""
    setup, ended = request.setup, (~found.statistics["censored"]).nonzero()[0]
    every_cost = found.details.pop("costs")
    if len(ended) < prediction.MIN_TARGETS:
        return
    costs, predicted = (
        [np.array(every_cost[row]) for row in ended],
        np.full(len(every_cost), np.nan),
    )
    if found.typed or not setup.is_predicted:
        predicted[ended] = prediction.leave_one_out(costs, found.reaches[ended])
    else:
        coordinates = setup.free or setup.m * request.model.dim
        predicted[ended] = [prediction.reach_within(each, coordinates) for each in costs]
    found.statistics["predicted"] = predicted


def _sweep(searcher: Searcher, question: Question, batch: Group) -> Witnesses:
    """Each target's witness at the longest length that it was solved at."""
    engine, wanted = searcher.engine(question.setup), batch.wanted
    with searcher.finished.checkpoint("pilot") as checkpoint:
        tried = lengths.sweep_lengths(engine, wanted, checkpoint)
    points = [searcher.answer(question, wanted.cut(n)) for n in tried]
    prompts, reached = points[0].prompts.copy(), np.zeros(len(wanted), dtype=np.int64)
    known = {"log10_probability": np.zeros(len(wanted)), "length": wanted.lengths}
    for n, point in zip(tried, points, strict=True):
        solved = point.success
        prompts[solved], reached[solved] = point.prompts[solved], n
        known["log10_probability"][solved] = point.statistics["log10_probability"][solved]
    for work in ("steps", "passed"):
        known[work] = np.sum([point.statistics[work] for point in points], axis=0)
    best = replace(
        points[-1], prompts=prompts, success=reached > 0, lengths=reached, statistics=known
    )
    identify(engine.tokenizer, best, wanted)
    by_target = np.transpose([point.success for point in points])
    best.details |= {"command": "limit", "tried": [tried] * len(wanted)}
    best.details["solved"] = [np.array(tried)[solved].tolist() for solved in by_target]
    best.details["texts"] = emitted.texts(engine.tokenizer, best)
    return best
