"""A command's search, batch by batch, with its files: a stop loses no batch that has finished."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from seqreach.commands import outputs
from seqreach.commands.request import Group, Request
from seqreach.commands.results import Result, Unsaved
from seqreach.errors import warn
from seqreach.lm import devices, provenance
from seqreach.progress import bar
from seqreach.search.answering import Searcher
from seqreach.search.engine import MAX_BATCH_TARGETS
from seqreach.search.question import Question
from seqreach.store import formats, mixed
from seqreach.store.finished import Finished, remove_abandoned
from seqreach.store.witnesses import Witnesses

COORDINATES_A_TOKEN = 4  # about; it only sizes the batches

AnswerBatch = Callable[[Searcher, Question, Group], Witnesses]


def result_of(
    request: Request,
    task: str,
    groups: list[Group],
    answer: AnswerBatch,
    conclude: Callable[[Witnesses], None] = lambda _: None,
    size: int | None = None,
) -> Result:
    """Answer the targets, `size` at a time or else a batch at a time, and store the result."""
    question, out, force = request.question, request.output.out, request.output.force
    of_groups = (
        [g.names, g.wanted.tokens.tolist(), vars(request.frame(g.context))] for g in groups
    )
    targets_key = formats.short_hash([task, *map(formats.short_hash, of_groups)])

    def is_answered() -> bool:
        return out is not None and outputs.held_in(Path(out), question, targets_key, force)

    is_answered()  # a refusal need not wait for the model
    key = formats.short_hash([question.key, targets_key])
    with _store(request, groups, key) as finished, _saying_what_is_kept(finished):
        if out is not None and is_answered():  # under the lock, nobody else writes it
            warn(f"{out} already answers this question, so nothing was searched")
            return request.deliver(Result.of(out))
        found = _collect(request, groups, answer, finished, size)
        found.details |= {"question": question.plain(), "targets_key": targets_key}
        conclude(found)
        _sign(request, found, finished.seconds)
        result = Result.showing(found, None if out is None else Path(out))
        result.handle = request.handle
        try:
            if out is not None:
                result.save(out, force=True)
            return request.deliver(result)
        except OSError as error:
            raise Unsaved(f"the witnesses were not stored: {error}", result) from error


def _store(request: Request, groups: list[Group], key: str) -> AbstractContextManager[Finished]:
    """Beside the output. With none, it is in the user's cache, unless nothing may be kept."""
    output, cache = request.output, os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    remove_abandoned(Path(cache, "seqreach"))
    if (named := output.out or output.csv) is not None:
        folder = Path(named).with_name(f"{Path(named).name[-200:]}.unfinished")
        prompts = sum(len(group.names) for group in groups) * request.setup.m
        formats.check_writable(Path(named), 8 * prompts * request.model.dim)
    else:
        folder = Path(cache, "seqreach", f"{key}.unfinished")
        if output.is_private or request.handle.files is None or not _can_be_made(folder):
            return nullcontext(Finished())
    return Finished.opened(folder, key, output.force)


def _can_be_made(folder: Path) -> bool:
    """A compute node's home may be read-only."""
    return os.access(next(parent for parent in folder.parents if parent.exists()), os.W_OK)


@contextmanager
def _saying_what_is_kept(finished: Finished) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if finished.files():
            warn(f"the work so far is in {finished.folder}: the same command goes on from it")
        raise


def _collect(
    request: Request, groups: list[Group], answer: AnswerBatch, finished: Finished, size: int | None
) -> Witnesses:
    assert request.search
    batches = [part for group in groups for part in group.split(size or _batch(request, group))]
    shown, is_one_batch = request.output.progress, len(batches) == 1
    # In a log, a bar for each of many batches would bury all else.
    shows_steps = shown and (is_one_batch or sys.stderr.isatty())
    searcher = Searcher(
        request.handle, lambda: request.model, request.search, finished, progress=shows_steps
    )
    done, total = [], sum(len(batch.names) for batch in batches)
    with bar("targets", shown and not is_one_batch, total=total) as progress:
        for batch in batches:
            done.append(answer(searcher, request.question.with_setup(context=batch.context), batch))
            done[-1].details["names"] = batch.names
            progress.update(len(batch.names))
    return mixed.joined(done)


def _batch(request: Request, group: Group) -> int:
    """As many targets as the engine would take at once."""
    model, m, width = request.model, request.setup.m, group.wanted.lengths.max()
    if request.search and request.search.grows:
        width = min(width, m * model.dim // COORDINATES_A_TOKEN)
    fitting = devices.default_batch_tokens(model.device) // (m + width)
    return int(min(max(fitting, 1), MAX_BATCH_TARGETS))


def _sign(request: Request, witnesses: Witnesses, seconds: float) -> None:
    """Add where the targets came from, and how the witnesses were made."""
    handle, details, question = request.handle, witnesses.details, request.question
    assert request.search and question.recipe
    settings = request.setup.plain() | {"n": witnesses.tokens.shape[1], "end": question.end}
    settings |= {"search": request.search.title(), "steps": question.recipe.steps}
    made = provenance.record(details["command"], settings, handle, request.model.device, seconds)
    details |= {"provenance": made, "source": request.source}
    if any(row.label for row in request.rows):
        details["labels"] = [row.label for row in request.rows]
    if handle.files is None:
        details["has_adapter"] = bool(handle.adapted_layers)
