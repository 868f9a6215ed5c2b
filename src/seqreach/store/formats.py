"""What seqreach stores, and how. Every write is atomic. See docs/outputs.md."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from seqreach.errors import SeqreachError, first_line
from seqreach.settings import Json

FORMAT_VERSION = 5  # of every file that is written. All earlier ones are read too.
SCRATCH_NAME = 50  # characters of a file's name in that of its scratch folder

MADE_AGAIN = ". Delete it and run the workflow again, which makes it anew"

Arrays = dict[str, np.ndarray]


def whole_numbers(value: Any) -> Any:
    """With 2.0 as 2 throughout, so that both hash alike."""
    if isinstance(value, dict):
        return {name: whole_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # A folder of its own also catches the temporary files that libraries make beside the path.
    with tempfile.TemporaryDirectory(
        ".tmp", f".{path.name[-SCRATCH_NAME:]}.", path.parent
    ) as folder:
        scratch = Path(folder, "scratch")
        scratch.touch()
        mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(mode)  # safetensors makes files private, whatever the umask says
        scratch.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """The same for a folder that is absent or empty."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".tmp", f".{path.name[-SCRATCH_NAME:]}.", path.parent) as top:
        scratch = Path(top, "scratch")
        scratch.mkdir()
        yield scratch
        if not path.exists():
            scratch.rename(path)
            return
        for part in scratch.iterdir():  # the folder itself stays, since it may be someone's cwd
            part.rename(path / part.name)


def sweep(path: Path) -> None:
    """Remove what killed writes of `path` left behind."""
    for leftover in path.parent.glob(f".{escape(path.name[-SCRATCH_NAME:])}.*.tmp"):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def check_writable(path: Path, size: int = 4096) -> None:
    """Try the write in a scratch folder, so that a long search does not end in a failed one."""
    path = path.absolute()
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            write_text(scratch / path.relative_to(folder), " " * size)
    except OSError as error:
        raise SeqreachError(f"cannot write {path} under {folder}: {error.strerror}") from error


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_bytes(path: Path, data: bytes) -> None:
    """For what a library has made in memory: a full disk then raises a plain OSError."""
    with atomic(path) as scratch:
        scratch.write_bytes(data)


def write_json(path: Path, content: Json) -> None:
    versioned = {"format_version": FORMAT_VERSION, **content}
    write_text(path, json.dumps(versioned, indent=1, allow_nan=False) + "\n")


def read_json(path: Path, remedy: str = "") -> Json:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}{remedy}") from error
    _check_version(path, content.pop("format_version", None) if isinstance(content, dict) else None)
    return content


def write_arrays(path: Path, arrays: Arrays, details: Json, /, **metadata: str) -> None:
    """Store arrays with `details` as JSON, beside any plain-text `metadata`."""
    header = {"format_version": str(FORMAT_VERSION), "details": json.dumps(details), **metadata}
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        try:
            save_file(contiguous, scratch, header)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {first_line(error)}") from error


def read_arrays(path: Path, only_details: bool = False) -> tuple[Arrays, Json]:
    """Return the arrays, and the details merged with the plain-text metadata."""
    with _opened(path) as file:
        metadata = dict(file.metadata() or {})
        arrays = {name: file.get_tensor(name) for name in ([] if only_details else file.keys())}
        details = {**json.loads(metadata.pop("details", "{}")), **metadata}
    _check_version(path, details.pop("format_version", None))
    return arrays, details


def read_array(path: Path, name: str) -> np.ndarray:
    """The file is mapped only for this one, so a large file never fills the memory."""
    with _opened(path) as file:
        return file.get_tensor(name)


def copy_arrays(source: Path, path: Path, change: Callable[[Json], None]) -> None:
    """With its version and all else as it is, but for what `change` does to its details."""
    with _opened(source) as file:
        metadata, arrays = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    change(details := json.loads(metadata["details"]))
    with atomic(path) as scratch:
        save_file(arrays, scratch, metadata | {"details": json.dumps(details)})


@contextmanager
def _opened(path: Path) -> Iterator[safe_open]:
    try:
        with safe_open(path, framework="numpy") as file:
            yield file
    except (SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise SeqreachError(f"{path} is damaged or not safetensors: {first_line(error)}") from error


def _check_version(path: Path, version: object) -> None:
    if version is None:
        raise SeqreachError(f"{path} has no format version, so seqreach did not write it")
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise SeqreachError(f"{path} has format version {version!r}: upgrade seqreach to read it")
