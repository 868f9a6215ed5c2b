"""A job's search: its targets, those that other jobs have finished, and the file that it leaves."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.measuring.jobs import Job
from seqreach.runs import measurements, siblings
from seqreach.search import witness
from seqreach.search.answering import Searcher
from seqreach.search.base import FirstToken
from seqreach.search.engine import Engine
from seqreach.search.question import Question
from seqreach.store.finished import Finished
from seqreach.store.witnesses import Witnesses
from seqreach.texts import spelling, targets
from seqreach.texts.targets import Targets


def searcher_of(job: Job) -> Searcher:
    finished = Finished(job.output.with_suffix(".unfinished"), job.settings.key, is_patient=True)
    search = job.settings.search()
    return Searcher(job.handle, lambda: job.model, search, finished, job.batch_tokens, True)


def drawn(job: Job, path: str, first_token: FirstToken) -> Targets:
    """All targets of a file of `sample_targets`, each with its cue."""
    arrays = measurements.read(path)[0]
    rows = [row[:n].tolist() for row, n in zip(arrays["tokens"], arrays["lengths"], strict=True)]
    return targets.with_cue(rows, job.tokenizer, first_token)


def search_and_save(job: Job, searcher: Searcher, every: Targets, draw: str) -> None:
    """Of `every` target of the file `draw`, take those that the job is for."""
    first, origin = job.settings.first, measurements.read(draw, only_details=True)[1]
    wanted = every.part(first, len(every))
    question = Question.asked(job.handle, job.settings.setup, searcher.search)
    known, seconds = _finished_elsewhere(job, question, wanted)
    found = searcher.answer(question, wanted, _add_precision, known=known)
    found.model, found.revision = job.handle.name, job.handle.revision
    found.details |= {"question": question.plain(), "choices": origin["choices"]}
    if origin["documents"]:
        found.details["documents"] = targets.numbered(origin["documents"])[first:]
        found.details["offsets"] = origin["offsets"][first:]
    seconds += searcher.finished.seconds
    found.details["provenance"] = job.provenance(found.dtype, found.details["attention"], seconds)
    found.details["provenance"]["products"] = found.details.get("products")
    found.save(job.output)
    searcher.finished.discard()


def _add_precision(engine: Engine, found: Witnesses, _: Targets) -> None:
    if not engine.search.types:  # a token has no grid to be rounded to
        found.statistics["bits"] = witness.precisions(engine.model, found)


def _finished_elsewhere(
    job: Job, question: Question, wanted: Targets
) -> tuple[dict[range, Witnesses], float]:
    """The targets that the job's siblings hold, by their numbers, and the seconds they took."""
    known, seconds, left = {}, 0.0, set(wanted.numbers)
    for sibling in siblings.of(job.settings, siblings.listed(job.output.parent)):
        if not (theirs := _answering(job, question, sibling.path)):
            continue
        for numbers in _runs(sorted(left.intersection(sibling.numbers))):
            rows = np.array(numbers)
            taken = theirs.select(rows - sibling.numbers.start)
            # A pilot may have placed another length, and older releases read some texts otherwise.
            ours = wanted.tokens[rows - wanted.first]
            if taken.details["command"] == "limit" or np.array_equal(taken.tokens, ours):
                known[numbers], left = taken, left.difference(numbers)
                seconds += (
                    theirs.details["provenance"]["seconds"] * len(rows) / len(sibling.numbers)
                )
    return known, seconds


def _answering(job: Job, question: Question, path: Path) -> Witnesses | None:
    """The file's witnesses, if they answer this question in today's words of its context."""
    handle, types = job.handle, job.settings.search().types
    frame = spelling.checked_frame(
        question.setup.context, handle.tokenizer, handle.vocab, handle.name, types
    )
    with suppress(SeqreachError):  # the targets of a damaged file are searched again
        found = Witnesses.load(path)
        theirs = Question.of(found)
        is_alike = theirs.changed(model=question.model).key == question.key and found.frame == frame
        return found if is_alike and handle.is_model_of(theirs.model, found.revision) else None
    return None


def _runs(numbers: list[int]) -> list[range]:
    """Of consecutive numbers."""
    runs = np.split(numbers, (np.diff(numbers) > 1).nonzero()[0] + 1) if numbers else []
    return [range(run[0], run[-1] + 1) for run in runs]
