"""Search piece by piece, and store what is found as it comes, so that a stop loses little."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from seqreach.commands import outputs
from seqreach.commands.answers import Answer, Unsaved
from seqreach.commands.request import Piece, Request
from seqreach.errors import warn
from seqreach.lm import provenance
from seqreach.progress import bar
from seqreach.store import mixed
from seqreach.store.checkpoint import WORK_PER_SAVE
from seqreach.store.witnesses import Witnesses


class Found(NamedTuple):
    witnesses: Witnesses
    rows: pd.DataFrame  # one a target


class Collector:
    def __init__(self, request: Request) -> None:
        self.request, self.seconds = request, 0.0
        options = request.options
        self._files = [None if file is None else Path(file) for file in (options.out, options.csv)]
        # An earlier result is replaced only by a whole one.
        self._so_far = [
            file.with_stem(f"{file.stem}.partial") if file and file.exists() else file
            for file in self._files
        ]

    def collect(self, pieces: list[Piece], search: Callable[[Piece], Found]) -> Found:
        request, done = self.request, list[Found]()
        _ = request.model  # loading it is no part of the search's time
        started = due = time.perf_counter()
        shown, total = (
            request.options.progress and len(pieces) > 1,
            sum(len(p.names) for p in pieces),
        )
        try:
            with bar(request.search.title(), shown, total=total, unit="target") as progress:
                for piece in pieces:
                    witnesses, rows = search(piece)
                    if request.options.table is not None:
                        witnesses.details["names"] = piece.names
                    done.append(Found(witnesses, rows.assign(name=piece.names)))
                    progress.update(len(piece.names))
                    self.seconds = (now := time.perf_counter()) - started
                    if now >= due and len(done) < len(pieces):
                        self._keep(done)
                        due = now + WORK_PER_SAVE * (time.perf_counter() - now)
        except BaseException:
            self._keep(done, announce=True)
            raise
        return _joined(done)

    def answer(self, found: Found, **values: object) -> Answer:
        """Store the whole result, and return it."""
        (witnesses, rows), request = found, self.request
        heading = {"model": witnesses.model, "revision": witnesses.revision}
        heading |= {"search": request.search.title(), "m": witnesses.prompts.shape[1]}
        heading |= request.setup.model_dump(include={"bits", "free"}, exclude_none=True)
        answer = Answer.of(
            heading | values | {"seconds": self.seconds}, witnesses, list(rows["text"])
        )
        try:
            self._store(found, *self._files)
        except OSError as error:
            raise Unsaved(f"the witnesses were not stored: {error}", answer) from error
        for partial in set(self._so_far) - set(self._files):
            assert partial
            partial.unlink(missing_ok=True)
        return answer

    def _keep(self, done: list[Found], announce: bool = False) -> None:
        if done and any(self._so_far):
            with suppress(OSError):  # the last write will name the cause
                self._store(found := _joined(done), *self._so_far)
                if announce:
                    files = " and ".join(str(file) for file in self._so_far if file)
                    warn(f"stopped early: the first {len(found.rows)} targets are in {files}")

    def _store(self, found: Found, out: Path | None, csv: Path | None) -> None:
        (witnesses, rows), search = found, self.request.search
        settings = {
            "search": search.title(),
            "steps": search.effort,
            "n": witnesses.tokens.shape[1],
        }
        record = {"settings": self.request.setup.plain() | settings, "seconds": self.seconds}
        witnesses.details["provenance"] = record | provenance.environment(self.request.model.device)
        if out:
            witnesses.save(out)
        if csv:
            outputs.write_csv(csv, rows)


def _joined(done: list[Found]) -> Found:
    rows = pd.concat([each.rows for each in done], ignore_index=True)
    return Found(mixed.joined([each.witnesses for each in done]), rows)
