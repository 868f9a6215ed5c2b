"""Saved progress, so that a killed job goes on where it was."""

import hashlib
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.libraries import Tensor, torch
from seqreach.settings import Json
from seqreach.store import formats
from seqreach.store.formats import Arrays

Snapshot = tuple[dict[str, Tensor], Json]
STOPS = (signal.SIGTERM, signal.SIGINT)
WORK_PER_SAVE = 20  # so that saving takes at most a twentieth of the time, however large the state


class Checkpoint:
    """Progress in one file, tied to the settings that made it. Without a path, nothing is kept."""

    def __init__(self, path: Path | None = None, key: str = "") -> None:
        self.path, self.key = path, key
        self.interval = float(os.environ.get("SEQREACH_SAVE_SECONDS", "120"))
        self._started = self._saved = time.monotonic()
        self._earlier_seconds = 0.0
        self._save_seconds = 0.0
        self._stop_signal: signal.Signals | None = None
        self._unsaved: Callable[[], Snapshot] | None = None
        self._is_patient = True

    @property
    def seconds(self) -> float:
        """Time spent on this work, over all its attempts."""
        return self._earlier_seconds + time.monotonic() - self._started

    def restore(self) -> Snapshot | None:
        """The saved progress, if it can be trusted. From here on a signal to stop saves first."""
        if self.path is None:
            return None
        for stop in _stops():
            signal.signal(stop, self._request_stop)
        formats.sweep(self.path)
        if not self.path.exists():
            return None
        try:
            arrays, details = formats.read_arrays(self.path)
        except SeqreachError:
            arrays, details = {}, {}
        if details.pop("checksum", None) != _checksum(arrays, details, self.key):
            print(f"Ignoring {self.path}: damaged, or saved under other settings", file=sys.stderr)
            return None
        self._earlier_seconds = details["seconds"]
        print(f"Resuming after {self._earlier_seconds:.0f} s of saved work", file=sys.stderr)
        return {name: torch.tensor(array) for name, array in arrays.items()}, details["state"]

    @contextmanager
    def lent_signals(self, is_patient: bool = False) -> Iterator[None]:
        """The caller gets its handlers back, and Ctrl-C is a KeyboardInterrupt."""
        before, self._is_patient = {stop: signal.getsignal(stop) for stop in _stops()}, is_patient
        try:
            yield
            if self._stop_signal:  # it came after the last step
                raise SystemExit(128 + self._stop_signal)
        except SystemExit:
            if self._stop_signal == signal.SIGINT:
                raise KeyboardInterrupt from None
            raise
        finally:
            for stop, handler in before.items():
                signal.signal(stop, handler or signal.SIG_DFL)

    def offer(self, snapshot: Callable[[], Snapshot]) -> None:
        """Call this wherever the work could resume from. It saves when a save is due."""
        self._unsaved = snapshot
        interval = max(self.interval, WORK_PER_SAVE * self._save_seconds)
        if self._stop_signal or time.monotonic() - self._saved >= interval:
            self.save()

    def save(self) -> None:
        """Save the last offer. The work must not have moved on since."""
        if self.path is None or self._unsaved is None:
            return
        now = time.monotonic()
        tensors, state = self._unsaved()
        self._unsaved = None
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        details = {"state": state, "seconds": self.seconds}
        checksum = _checksum(arrays, details, self.key)
        formats.write_arrays(self.path, arrays, details | {"checksum": checksum})
        self._saved = time.monotonic()
        self._save_seconds = self._saved - now
        if self._stop_signal:
            print(f"Stopped by {self._stop_signal.name}; progress is saved", file=sys.stderr)
            raise SystemExit(128 + self._stop_signal)

    def discard(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
            formats.sweep(self.path)

    def _request_stop(self, number: int, _: object) -> None:
        if self._stop_signal and not self._is_patient:  # a second Ctrl-C does not wait for the step
            raise SystemExit(128 + number)
        self._stop_signal = signal.Signals(number)


def _stops() -> tuple[signal.Signals, ...]:
    """Only the main thread may handle signals."""
    return STOPS if threading.current_thread() is threading.main_thread() else ()


def _checksum(arrays: Arrays, details: Json, key: str) -> str:
    layout = {name: [array.shape, str(array.dtype)] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([key, details, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()
