"""A job's log: what its script writes there, and what `status` reads from it."""

import os
import platform
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from seqreach.errors import ERROR_PREFIX, SeqreachError, exit_on_error, first_line

STARTED = re.compile(r"Started on (?P<host>\S*) as process (?P<pid>\d+), at (?P<time>\d+)")
ENDED = "Ended without an error"
SILENT_SECONDS = 600  # a progress bar writes far more often


class JobState(NamedTuple):
    name: str  # running, failed or waiting
    cause: str = ""
    seconds: float = 0  # that a running job has run


@contextmanager
def logged(snakemake: Any) -> Iterator[None]:
    """Send standard error to the rule's log. A failure ends that with one line on its cause."""
    for stop in (signal.SIGINT, signal.SIGTERM):  # a job that can save its progress replaces these
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    ended = threading.Event()
    threading.Thread(target=_end_with, args=[os.getppid(), ended], daemon=True).start()
    with Path(snakemake.log[0]).open("w", 1, "utf-8") as log, redirect_stderr(log), exit_on_error():
        print(
            f"Started on {platform.node()} as process {os.getpid()}, at {time.time():.0f}", file=log
        )
        try:
            yield
        except (SeqreachError, OSError):
            raise
        except Exception as error:
            traceback.print_exc()
            raise SeqreachError(f"{type(error).__name__}: {first_line(error)}") from error
        except (SystemExit, KeyboardInterrupt) as stop:  # a request to stop is no failure
            print(ENDED, file=log)
            sys.exit(getattr(stop, "code", 128 + signal.SIGINT))
        finally:
            ended.set()
        print(ENDED, file=log)


def _end_with(parent: int, ended: threading.Event) -> None:
    """A job whose Snakemake was killed saves its progress and ends."""
    while os.getppid() == parent:
        if ended.wait(1):
            return
    os.kill(os.getpid(), signal.SIGTERM)


def lines(log: Path, prefix: str) -> list[str]:
    text = log.read_text("utf-8", errors="replace") if log.is_file() else ""
    return re.findall(f"{re.escape(prefix)}.*", text)


def state(log: Path) -> JobState:
    """Of a job whose output is missing."""
    if errors := lines(log, ERROR_PREFIX):
        return JobState("failed", errors[0].removeprefix(ERROR_PREFIX))
    started = STARTED.match("".join(lines(log, "Started on ")[:1]))
    if not started or lines(log, ENDED):
        return JobState("waiting")
    if started["host"] == platform.node():
        is_alive = _is_running(int(started["pid"]))
    else:
        is_alive = time.time() - log.stat().st_mtime < SILENT_SECONDS
    if is_alive:
        return JobState("running", seconds=time.time() - int(started["time"]))
    return JobState("failed", "it was killed: by a signal, a time limit or a lack of memory")


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
