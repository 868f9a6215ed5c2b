"""Ending a run and its jobs together. This file imports only the standard library at its top."""

import os
import signal
import threading
import time
from contextlib import suppress

WATCH_SECONDS = 1


def stop_jobs_on_a_signal() -> None:
    """Snakemake would wait for its local jobs to end, unless a terminal signals them too."""
    import psutil

    def stop(number: int, frame: object) -> None:
        for child in psutil.Process().children():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getsid(child.pid) == os.getsid(0):  # the warm server ends by itself
                    child.terminate()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


def end_with_parent() -> None:
    """A job whose Snakemake was killed saves its progress and ends."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
