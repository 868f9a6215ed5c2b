"""The finished targets of one question, and the progress of the search that is under way.

Each finished batch is a witness file of its own, so keeping one costs the same however many there
are. Searches are seeded, so asking again for the same batches gives the result of an unbroken run.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from seqreach.errors import SeqreachError
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.witnesses import Witnesses

QUESTION, LOCK = "question.json", "lock"
KEPT_SECONDS = 30 * 24 * 3600


class Finished:
    """Without a folder, nothing is kept. A job `is_patient`: it may be told twice to stop."""

    def __init__(self, folder: Path | None = None, key: str = "", is_patient: bool = False) -> None:
        self.folder, self.key, self.is_patient = folder, key, is_patient
        self.seconds = 0.0  # of search, over all attempts

    @classmethod
    @contextmanager
    def opened(cls, folder: Path, key: str, force: bool = False) -> Iterator["Finished"]:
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
            finished = cls(folder, key)
            finished._claim(force)
            try:
                yield finished
            except BaseException:
                if not finished.files():
                    finished.discard()
                raise
            finished.discard()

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
        checkpoint = Checkpoint(self.folder and self.folder / f"{name}.progress", self.key)
        with checkpoint.lent_signals(self.is_patient):
            yield checkpoint
        self.seconds += checkpoint.seconds

    def discard(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _keep(self, found: Witnesses, path: Path, checkpoint: Checkpoint) -> None:
        mark = {"unfinished": {"seconds": checkpoint.seconds}}
        replace(found, details=found.details | mark).save(path)
        checkpoint.discard()

    def _claim(self, force: bool) -> None:
        assert self.folder
        note = self.folder / QUESTION
        if note.exists() and formats.read_json(note).get("question") != self.key:
            if self.files() and not force:
                raise SeqreachError(
                    f"{self.folder} holds unfinished work on another question: finish that, name "
                    "another file, or replace it with --force"
                )
            for file in self.files():
                file.unlink()
        formats.write_json(note, {"question": self.key})


def remove_abandoned(cache: Path) -> None:
    """Unfinished work holds its user's texts, so it goes once nobody has touched it for a month."""
    for folder in cache.glob("*.unfinished"):
        with suppress(OSError):  # it is in use, or has just gone
            touched = max(each.stat().st_mtime for each in [*folder.iterdir()] or [folder])
            if time.time() - touched > KEPT_SECONDS:
                with FileLock(folder / LOCK, blocking=False):
                    shutil.rmtree(folder)
