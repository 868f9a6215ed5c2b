"""Saved progress, so that a killed job goes on where it was."""

import hashlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seqreach import formats
from seqreach.errors import SeqreachError
from seqreach.formats import Arrays, Json

Snapshot = tuple[dict[str, Tensor], Json]


class Checkpoint:
    """Progress in one file, tied to the settings that made it. Without a path, nothing is kept."""

    def __init__(self, path: Path | None = None, key: str = "") -> None:
        self.path, self.key = path, key
        self.interval = float(os.environ.get("SEQREACH_SAVE_SECONDS", "120"))
        self._started = self._saved = time.monotonic()
        self._earlier_seconds = 0.0
        self._stopping = False

    @property
    def seconds(self) -> float:
        """Time spent on this work, over all its attempts."""
        return self._earlier_seconds + time.monotonic() - self._started

    def restore(self) -> Snapshot | None:
        """The saved progress, if it can be trusted. From here on SIGTERM saves before it exits."""
        if self.path is None:
            return None
        signal.signal(signal.SIGTERM, self._request_stop)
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

    def offer(self, snapshot: Callable[[], Snapshot]) -> None:
        """Call this wherever the work could resume from. It saves when a save is due."""
        if self.path is None:
            return
        if self._stopping or time.monotonic() - self._saved >= self.interval:
            tensors, state = snapshot()
            arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
            details = {"state": state, "seconds": self.seconds}
            checksum = _checksum(arrays, details, self.key)
            formats.write_arrays(self.path, arrays, details | {"checksum": checksum})
            self._saved = time.monotonic()
            if self._stopping:
                print("Stopped by SIGTERM; progress is saved", file=sys.stderr)
                raise SystemExit(128 + signal.SIGTERM)

    def discard(self) -> None:
        """Remove the progress, and any half-written copy that a kill left behind."""
        if self.path is not None:
            for file in [self.path, *self.path.parent.glob(f".{self.path.name}.*.tmp")]:
                file.unlink(missing_ok=True)

    def _request_stop(self, *_: object) -> None:
        self._stopping = True


def _checksum(arrays: Arrays, details: Json, key: str) -> str:
    layout = {name: [array.shape, str(array.dtype)] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([key, details, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()
