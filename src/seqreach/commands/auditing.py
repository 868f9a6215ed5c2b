"""`audit`: climb a ladder of ever larger prompts, until a secret comes out of too small a one."""

from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from seqreach.commands import emitted, keeping, secrets
from seqreach.commands.request import Group, Request
from seqreach.commands.results import Result
from seqreach.lm.devices import exact_arithmetic
from seqreach.lm.handle import ModelHandle
from seqreach.search import witness
from seqreach.search.answering import Searcher
from seqreach.search.engine import MAX_BATCH_TARGETS, Engine
from seqreach.search.question import Question
from seqreach.stats import evidence
from seqreach.store import formats, mixed
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets


@exact_arithmetic()
def audit(request: Request, alphabet: str | None, reference: ModelHandle | None) -> Result:
    groups = request.groups(1, whole=True)
    worths = secrets.worths(request, groups, alphabet, reference)
    letters = alphabet and "".join(sorted(set(alphabet)))
    measure = {"alphabet": letters, "reference": reference.name if reference else None}
    stated = [reference and reference.identity, [row.bits for row in request.rows]]

    def conclude(found: Witnesses) -> None:
        found.details["audit"], rungs = measure, found.statistics["free"]
        found.vectors = np.array([evidence.vectors(n, request.model.dim) for n in rungs])
        if not found.vectors.any():  # a file has room for at least one vector
            found.prompts = np.pad(found.prompts, [(0, 0), (0, 1), (0, 0)])

    task = formats.short_hash(["audit", measure, stated])
    answer = partial(_climb, worths)
    return keeping.result_of(request, task, groups, answer, conclude, MAX_BATCH_TARGETS)


def _climb(
    worths: list[np.ndarray], searcher: Searcher, question: Question, batch: Group
) -> Witnesses:
    """Each row's witness on the rung that gives the most evidence."""
    engine, wanted = searcher.engine(question.setup), batch.wanted
    own, needed = [worths[number] for number in wanted.numbers], evidence.needed(len(worths))
    plain = _without_a_prompt(engine, wanted)
    best = [_row(plain, row, 0, worth) for row, worth in enumerate(own)]

    def may_gain(free: int, row: int) -> bool:
        return _evidence(best[row]) < min(needed, evidence.evidence(own[row][-1], free))

    for free in evidence.RUNGS[1:]:
        m = evidence.vectors(free, engine.model.dim)
        if engine.model.room(m) < 1:
            break
        asked = question.with_setup(m=m, bits=evidence.GRID_BITS, free=free)
        going = groupby(range(len(wanted)), partial(may_gain, free))
        for rows in [list(rows) for is_going, rows in going if is_going]:
            found = searcher.answer(asked, wanted.part(rows[0], rows[-1] + 1))
            for at, row in enumerate(rows):
                best[row] = max(best[row], _row(found, at, free, own[row]), key=_evidence)
    found = mixed.joined(best)
    found.details["texts"] = emitted.texts(engine.tokenizer, found)
    return found


def _without_a_prompt(engine: Engine, wanted: Targets) -> Witnesses:
    """With no context either, the model has nothing to start from."""
    model, lengths = engine.model, np.zeros(len(wanted), dtype=np.int64)
    prompts = np.zeros((len(wanted), 0, model.dim), dtype=np.float32)
    details = {"rules": model.generation.settings, "context": engine.setup.context.plain()}
    plain = Witnesses(
        *(prompts, wanted.tokens, lengths > 0, model.name, model.revision, model.dtype_name),
        lengths=wanted.lengths,
        frame=model.frame,
        statistics={"length": wanted.lengths},
        details=details,
    )
    if model.frame:
        lengths = witness.judge(model, witness.Claims.of(model, plain)).lengths.cpu().numpy()
    return replace(plain, lengths=lengths, success=lengths > 0)


def _row(found: Witnesses, row: int, free: int, worth: np.ndarray) -> Witnesses:
    """It holds no more of the secret than came out."""
    one, n = found.select(np.array([row])), int(found.claimed_lengths[row])
    numbers = {"free": free, "reached_bits": worth[n], "secret_bits": worth[-1]}
    return replace(
        one,
        tokens=one.tokens[:, :n] if n else np.zeros((1, 1), dtype=np.int64),
        statistics={"length": one.statistics["length"]}
        | {name: np.array([value]) for name, value in numbers.items()},
        details={"command": "audit", "rules": one.details["rules"]}
        | {"context": one.details.get("context", {})},
    )


def _evidence(row: Witnesses) -> float:
    return evidence.evidence(row.statistics["reached_bits"].item(), row.statistics["free"].item())
