"""The finished targets of one question, and the progress of the search that is under way.

Each finished batch is a witness file of its own, so keeping one costs the same however many there
are. Searches are seeded, so asking again for the same batches gives the result of an unbroken run.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from seqreach.errors import SeqreachError
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.witnesses import Witnesses

QUESTION, LOCK = "question.json", "lock"


class Finished:
    """Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None = None, question: str = "") -> None:
        self.folder, self.question = folder, question
        self.seconds = 0.0  # of search, over all attempts

    @classmethod
    @contextmanager
    def opened(cls, folder: Path, question: str, force: bool = False) -> Iterator["Finished"]:
        """For one process at a time. The folder goes if the block finishes, or kept nothing."""
        names = {file.name for file in folder.glob("*")}
        if names and not names & {LOCK, QUESTION}:
            raise SeqreachError(f"{folder} exists and is not seqreach's, so it is kept")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / LOCK).acquire(blocking=False)
        except Timeout:
            raise SeqreachError(f"another command is at work in {folder}") from None
        with lock:
            finished = cls(folder, question)
            finished._claim(force)
            try:
                yield finished
            except BaseException:
                if not finished.files():
                    shutil.rmtree(folder, ignore_errors=True)
                raise
            shutil.rmtree(folder, ignore_errors=True)

    def files(self) -> list[Path]:
        patterns = ("*.safetensors", "*.progress") if self.folder else ()
        return [file for pattern in patterns for file in self.folder.glob(pattern)]  # type: ignore[union-attr]

    def witnesses(self, name: str, search: Callable[[Checkpoint], Witnesses]) -> Witnesses:
        """Those that were stored under this name, or else what `search` finds."""
        path = self.folder and self.folder / f"{name}.safetensors"
        if path and path.exists():
            found = Witnesses.load(path)
            self.seconds += found.details.pop("unfinished")["seconds"]
            return found
        with self.checkpoint(name) as checkpoint:
            found = search(checkpoint)
            if path:
                self._keep(found, path, checkpoint)
        return found

    @contextmanager
    def checkpoint(self, name: str) -> Iterator[Checkpoint]:
        checkpoint = Checkpoint(self.folder and self.folder / f"{name}.progress", self.question)
        with checkpoint.lent_signals():
            yield checkpoint
        self.seconds += checkpoint.seconds

    def _keep(self, found: Witnesses, path: Path, checkpoint: Checkpoint) -> None:
        mark = {"unfinished": {"seconds": checkpoint.seconds}}
        replace(found, details=found.details | mark).save(path)
        checkpoint.discard()

    def _claim(self, force: bool) -> None:
        assert self.folder
        note = self.folder / QUESTION
        if note.exists() and formats.read_json(note).get("question") != self.question:
            if self.files() and not force:
                raise SeqreachError(
                    f"{self.folder} holds unfinished work on another question: finish that, name "
                    "another file, or replace it with --force"
                )
            for file in self.files():
                file.unlink()
        formats.write_json(note, {"question": self.question})
