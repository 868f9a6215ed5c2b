"""A search as a command runs it: batch by batch, so that a stop loses none that has finished."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from seqreach.commands import onward, outputs, results
from seqreach.commands.request import Piece, SearchRequest
from seqreach.commands.results import Result, Unsaved
from seqreach.errors import warn
from seqreach.lm import devices, provenance
from seqreach.progress import bar
from seqreach.search import finding
from seqreach.search.engine import MAX_BATCH_TARGETS, Engine
from seqreach.settings import Json
from seqreach.store import formats, mixed
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.finished import Finished
from seqreach.store.witnesses import Witnesses
from seqreach.texts.context import Context
from seqreach.texts.targets import Targets

COORDINATES_A_TOKEN = 4  # about; it only sizes the batches


class Found(NamedTuple):
    witnesses: Witnesses
    rows: pd.DataFrame  # one a target


class Keeper:
    def __init__(self, request: SearchRequest, pieces: list[Piece]) -> None:
        self.request, self.pieces, self.question = request, pieces, request.question(pieces)
        self.out = None if request.options.out is None else Path(request.options.out)
        self.finished, self._is_one_batch = Finished(), False
        if request.start:
            onward.check_model(request.handle, request.start)

    def result(
        self,
        search: Callable[[Piece], Found],
        summarise: Callable[[Found], Json],
        size: int | None = None,
    ) -> Result:
        """Search the targets, `size` at a time or else a batch at a time, and store the result."""
        request = self.request
        self._is_answered()  # a refusal need not wait for the model
        with self._store() as self.finished, self._saying_what_is_kept():
            if self.out and self._is_answered():  # under the lock, nobody else writes it
                warn(f"{self.out} already answers this question, so nothing was searched")
                result = Result.of(self.out)
                result.handle = request.handle
                request.write_csv(result)
                return result
            found = self._collect(search, size)
            result = self._result_of(found, summarise(found))
            try:
                if self.out:
                    result.save(self.out, force=True)
                request.write_csv(result)
            except OSError as error:
                raise Unsaved(f"the witnesses were not stored: {error}", result) from error
        return result

    def engine(self, context: Context, m: int | None = None) -> Engine:
        request = self.request
        setup = request.setup.changed(context=context, m=m or request.setup.m)
        # In a log, a bar for each of many batches would bury all else.
        shown = request.options.progress and (self._is_one_batch or sys.stderr.isatty())
        tokenizer = request.handle.tokenizer
        return finding.engine_for(request.model, tokenizer, request.search, setup, progress=shown)

    def find(
        self, engine: Engine, wanted: Targets, start: Witnesses | None = None, whole: bool = False
    ) -> Witnesses:
        """If `whole`, a prompt that falls short of its target's end is no success."""

        def search(checkpoint: Checkpoint) -> Witnesses:
            found = finding.find(engine, wanted, checkpoint, start)
            if whole:
                found.success = found.success & (found.claimed_lengths == wanted.lengths)
            return found

        rows = f"{wanted.first}-{wanted.first + len(wanted) - 1}"
        return self.finished.witnesses(f"{rows}-m{engine.setup.m}-n{wanted.lengths.max()}", search)

    def _is_answered(self) -> bool:
        return bool(
            self.out and outputs.held_in(self.out, self.question, self.request.options.force)
        )

    def _store(self) -> AbstractContextManager[Finished]:
        """Beside the output. With none it is in the user's cache, unless the model is in memory."""
        request, options = self.request, self.request.options
        if (named := self.out or options.csv) is not None:
            folder = Path(named).with_name(f"{Path(named).name[-200:]}.unfinished")
            prompts = sum(len(piece.names) for piece in self.pieces) * request.setup.m
            formats.check_writable(Path(named), 8 * prompts * request.model.dim)
        elif request.handle.files is not None:
            cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            folder = Path(cache, "seqreach", f"{self.question}.unfinished")
            if not _can_be_made(folder):
                return nullcontext(Finished())
        else:
            return nullcontext(Finished())
        return Finished.opened(folder, self.question, options.force)

    @contextmanager
    def _saying_what_is_kept(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if self.finished.files():
                folder = self.finished.folder
                warn(f"the work so far is in {folder}: the same command goes on from it")
            raise

    def _collect(self, search: Callable[[Piece], Found], size: int | None) -> Found:
        request, done = self.request, []
        batches = [
            part for piece in self.pieces for part in piece.split(size or self._batch(piece))
        ]
        self._is_one_batch = len(batches) == 1
        total = sum(len(batch.names) for batch in batches)
        with bar("targets", request.options.progress and len(batches) > 1, total=total) as shown:
            for batch in batches:
                witnesses, rows = search(batch)
                witnesses.details["names"] = batch.names
                done.append(Found(witnesses, rows.assign(name=batch.names)))
                shown.update(len(batch.names))
        rows = pd.concat([each.rows for each in done], ignore_index=True)
        return Found(mixed.joined([each.witnesses for each in done]), rows)

    def _batch(self, piece: Piece) -> int:
        """As many targets as the engine would take at once."""
        model, m = self.request.model, self.request.setup.m
        width = piece.wanted.lengths.max()
        if self.request.search.grows:
            width = min(width, m * model.dim // COORDINATES_A_TOKEN)
        fitting = devices.default_batch_tokens(model.device) // (m + width)
        return int(min(max(fitting, 1), MAX_BATCH_TARGETS))

    def _result_of(self, found: Found, summary: Json) -> Result:
        request, witnesses, seconds = self.request, found.witnesses, self.finished.seconds
        search = request.search.sized(request.setup.m)
        settings = request.setup.plain() | {"search": search.title(), "steps": search.effort}
        settings |= {"n": witnesses.tokens.shape[1], "end": request.options.end}
        made = {"settings": settings, "seconds": seconds}
        witnesses.details["provenance"] = made | provenance.environment(request.model.device)
        witnesses.details["question"] = self.question
        if any(row.label for row in request.rows):
            witnesses.details["labels"] = [row.label for row in request.rows]
        if request.handle.files is None:
            witnesses.details["weights"] = request.handle.identity
            witnesses.details["has_adapter"] = bool(request.handle.adapted_layers)
        space = request.setup.model_dump(include={"bits", "free"}, exclude_none=True)
        values = results.heading(witnesses) | space | summary | {"seconds": seconds}
        return Result(request.command, values, witnesses, request.handle, self.out)


def _can_be_made(folder: Path) -> bool:
    """A compute node's home may be read-only."""
    return os.access(next(parent for parent in folder.parents if parent.exists()), os.W_OK)
