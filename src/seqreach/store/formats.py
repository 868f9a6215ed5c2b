"""What seqreach stores, and how. Every write is atomic. See docs/outputs.md."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from seqreach.errors import SeqreachError, first_line

if TYPE_CHECKING:
    import pandas as pd

# A file carries the lowest version whose readers understand it.
FORMAT_VERSIONS = ("1", "2")
TEXT_COLUMNS = ("model", "source", "search", "prompt")

Arrays = dict[str, np.ndarray]
Json = dict[str, Any]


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
    with tempfile.TemporaryDirectory(".tmp", f".{path.name}.", path.parent) as folder:
        scratch = Path(folder, "scratch")
        scratch.touch()
        mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(mode)  # safetensors makes files private, whatever the umask says
        scratch.replace(path)


def sweep(path: Path) -> None:
    """Remove what killed writes of `path` left behind."""
    for leftover in path.parent.glob(f".{escape(path.name)}.*.tmp"):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Json) -> None:
    versioned = {"format_version": 1, **content}
    write_text(path, json.dumps(versioned, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}") from error
    _check_version(path, content.pop("format_version", None) if isinstance(content, dict) else None)
    return content


def write_table(path: Path, table: "pd.DataFrame") -> None:
    with atomic(path) as scratch:
        if path.suffix == ".parquet":
            table.to_parquet(scratch, index=False, compression="zstd")
        else:
            table.to_csv(scratch, index=False, lineterminator="\n")


def read_table(path: Path) -> "pd.DataFrame":
    """A model named `1` or `NA` keeps its name."""
    import pandas as pd  # slow to import, and measurements do not need it

    try:
        if path.suffix == ".parquet":
            return pd.read_parquet(path)
        names = dict.fromkeys(TEXT_COLUMNS, str)
        return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}") from error


def write_arrays(
    path: Path, arrays: Arrays, details: Json, version: int = 1, /, **metadata: str
) -> None:
    """Store arrays with `details` as JSON, beside any plain-text `metadata`."""
    header = {"format_version": str(version), "details": json.dumps(details), **metadata}
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        try:
            save_file(contiguous, scratch, header)
        except SafetensorError as error:
            raise OSError(f"cannot write {path}: {first_line(error)}") from error


def read_arrays(path: Path, only_details: bool = False) -> tuple[Arrays, Json]:
    """Return the arrays, and the details merged with the plain-text metadata."""
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = dict(file.metadata() or {})
            names = [] if only_details else file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        details = {**json.loads(metadata.pop("details", "{}")), **metadata}
    except (SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise SeqreachError(f"{path} is damaged or not safetensors: {first_line(error)}") from error
    _check_version(path, details.pop("format_version", None))
    return arrays, details


def _check_version(path: Path, version: object) -> None:
    if version is None:
        raise SeqreachError(f"{path} has no format version, so seqreach did not write it")
    if str(version) not in FORMAT_VERSIONS:
        raise SeqreachError(f"{path} has format version {version!r}: upgrade seqreach to read it")
