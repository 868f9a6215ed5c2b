"""`cram -m auto`: the smallest prompt that the search finds for each whole text."""

import math
from collections.abc import Callable
from functools import partial

from seqreach.commands import keeping
from seqreach.commands.request import Group, Request
from seqreach.commands.results import Result
from seqreach.commands.searching import crammed
from seqreach.errors import SeqreachError
from seqreach.lm.devices import exact_arithmetic
from seqreach.search import budget, planted
from seqreach.search.answering import Searcher
from seqreach.search.base import Setup
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses

MOST_M = 256
CONTROLS = 4


@exact_arithmetic()
def cram(request: Request, n: int | None) -> Result:
    if request.start or request.setup.free:
        raise SeqreachError("m cannot be auto with free, or with witnesses to start from")
    groups = request.groups(n or 1 + request.setup.given, n, whole=True)
    return keeping.result_of(request, "shortest", groups, partial(_shortest, {}), size=1)


def smallest(works: Callable[[int], bool], first: int, most: int) -> int | None:
    """Double until it works, then bisect. Success is not monotone, so a smaller m may work too."""
    failed, m = 0, min(first, most)
    while not works(m):
        if m == most:
            return None
        failed, m = m, min(2 * m, most)
    while m - failed > 1:
        middle = (failed + m + 1) // 2
        failed, m = (failed, middle) if works(middle) else (middle, m)
    return m


def _shortest(
    controls: dict[tuple[Setup, int], Json], searcher: Searcher, question: Question, batch: Group
) -> Witnesses:
    (tokens,), tried = batch.wanted.tokens, dict[int, Witnesses]()
    model, tokenizer = searcher.engine(question.setup).model, searcher.handle.tokenizer

    def works(m: int) -> bool:
        tried[m] = crammed(searcher, question.with_setup(m=m), batch.wanted)
        return bool(tried[m].success[0])

    if searcher.search.types:
        first, most = 1, 2 * len(tokens) + 4  # room to quote the text twice
    else:
        first = max(1, math.ceil(budget.costs(model, tokenizer, tokens).sum() / model.dim))
        most = max(16, 8 * first)
    m = smallest(works, first, min(most, MOST_M, model.room(len(tokens))))
    found = tried[m or max(tried)]
    found.details["tried"] = [sorted(tried)]
    if searcher.search.types:
        found.details["controls"] = [None]
        if m and m > 2:  # at m = 1 every token was tried
            asked = question.setup.changed(m=m - 1), len(tokens)
            controls[asked] = controls.get(asked) or _control(searcher, *asked)
            found.details["controls"] = [controls[asked]]
    return found


def _control(searcher: Searcher, setup: Setup, n: int) -> Json:
    """How much a failure says at this m and length, and in this context."""
    found = planted.count_found(searcher.engine(setup), CONTROLS, n)
    return {"m": setup.m, "found": found, "of": CONTROLS}
