"""A small file beside each running or failed job's result, which any terminal can read."""

import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from seqreach.errors import SeqreachError, first_line
from seqreach.stages.frame.jobs import Job
from seqreach.store import formats

BEAT_SECONDS = 15
SILENT_SECONDS = 180  # without a beat from another host, after which its job counts as dead


@dataclass(frozen=True)
class Activity:
    state: str  # done, running, failed or waiting
    cause: str = ""
    seconds: float = 0  # that a running job has run


def _note(job: Job) -> Path:
    return Path(job.path).with_suffix(".state")


@contextmanager
def reported(job: Job) -> Iterator[None]:
    note, ended, me = _note(job), threading.Event(), psutil.Process()
    formats.write_json(note, {"host": platform.node(), "pid": me.pid, "started": time.time()})

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(OSError):
                note.touch()

    threading.Thread(target=beat, daemon=True).start()
    cause = None
    try:
        yield
    except Exception as error:  # a request to stop is no failure
        known = isinstance(error, SeqreachError | OSError)
        cause = first_line(error) if known else f"{type(error).__name__}: {first_line(error)}"
        raise
    finally:
        ended.set()
        note.unlink(missing_ok=True)
        if cause:
            with suppress(OSError):  # the disk may be the cause
                formats.write_json(note, {"error": cause})


def of(job: Job) -> Activity:
    if job.done:
        return Activity("done")
    try:
        beaten, note = _note(job).stat().st_mtime, formats.read_json(_note(job))
    except (OSError, SeqreachError):
        return Activity("waiting")
    if "error" in note:
        return Activity("failed", note["error"])
    alive = time.time() - beaten < SILENT_SECONDS
    if alive and (note["host"] != platform.node() or _is_running(note["pid"])):
        return Activity("running", seconds=time.time() - note["started"])
    if job.done:  # it ended while we looked
        return Activity("done")
    return Activity("failed", "it was killed: by a signal, a time limit or a lack of memory")


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
