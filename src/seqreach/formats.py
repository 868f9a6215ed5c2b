"""What seqreach stores, and how. Every write is atomic. See docs/outputs.md."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from seqreach.errors import SeqreachError, first_line

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
MAX_WITNESS_BYTES = 2**30
MAX_BITS = 16  # the finest grid that a witness's precision is tried on

Arrays = dict[str, np.ndarray]
Json = dict[str, Any]


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        scratch.touch()
        mode = scratch.stat().st_mode
        yield scratch
        scratch.chmod(mode)  # safetensors makes files private, whatever the umask says
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Json) -> None:
    versioned = {"format_version": FORMAT_VERSION, **content}
    write_text(path, json.dumps(versioned, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Json:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise SeqreachError(f"{path} is damaged: {first_line(error)}") from error
    _check_version(path, content.pop("format_version", None))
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

    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    names = {"model": str, "source": str}
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])


def write_arrays(path: Path, arrays: Arrays, details: Json, **metadata: str) -> None:
    """Store arrays with `details` as JSON, beside any plain-text `metadata`."""
    header = {"format_version": str(FORMAT_VERSION), "details": json.dumps(details), **metadata}
    with atomic(path) as scratch:
        save_file({k: np.require(v, requirements="C") for k, v in arrays.items()}, scratch, header)


def read_arrays(path: Path) -> tuple[Arrays, Json]:
    """Return the arrays, and the details merged with the plain-text metadata."""
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = dict(file.metadata() or {})
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        details = {**json.loads(metadata.pop("details", "{}")), **metadata}
    except (SafetensorError, ValueError, TypeError) as error:
        raise SeqreachError(f"{path} is damaged or not safetensors: {first_line(error)}") from error
    _check_version(path, details.pop("format_version", None))
    return arrays, details


def _check_version(path: Path, version: object) -> None:
    if version is None:
        raise SeqreachError(f"{path} has no format version, so seqreach did not write it")
    if str(version) != str(FORMAT_VERSION):
        raise SeqreachError(f"{path} has format version {version!r}: upgrade seqreach to read it")


@dataclass
class Witnesses:
    """The outcome of a search. Where `success` holds, the prompt decodes to the tokens."""

    prompts: np.ndarray  # [targets, m, d] float32
    tokens: np.ndarray  # [targets, n]
    success: np.ndarray  # [targets]
    model: str
    revision: str
    dtype: str = "float32"
    first_token: str = "predicted"
    statistics: Arrays = field(default_factory=dict)  # each [targets]: steps, accuracy, bits
    details: Json = field(default_factory=dict)

    def save(self, path: Path) -> None:
        arrays = {"prompts": self.prompts, "tokens": self.tokens, "success": self.success}
        metadata = {name: getattr(self, name) for name in _WITNESS_METADATA}
        write_arrays(path, arrays | self.statistics, self.details, **metadata)

    @classmethod
    def load(cls, path: Path) -> "Witnesses":
        if not path.is_file():
            raise SeqreachError(f"{path}: no such file")
        if path.stat().st_size > MAX_WITNESS_BYTES:
            raise SeqreachError(f"{path} is larger than the limit of 1 GiB for a witness file")
        arrays, details = read_arrays(path)
        details.setdefault("first_token", "predicted")
        if fault := _witness_fault(arrays, details):
            raise SeqreachError(f"{path} is not a valid witness file: {fault}")
        prompts, tokens, success = (arrays.pop(name) for name in _WITNESS_ARRAYS)
        metadata = {name: details.pop(name) for name in _WITNESS_METADATA}
        tokens, success = tokens.astype(np.int64), success.astype(bool)
        return cls(prompts, tokens, success, **metadata, statistics=arrays, details=details)


_WITNESS_ARRAYS = ("prompts", "tokens", "success")
_WITNESS_METADATA = ("model", "revision", "dtype", "first_token")


def _witness_fault(arrays: Arrays, metadata: Mapping[str, object]) -> str | None:
    missing = [name for name in _WITNESS_ARRAYS if name not in arrays]
    missing += [name for name in _WITNESS_METADATA if not isinstance(metadata.get(name), str)]
    if missing:
        return f"it lacks {', '.join(missing)}"
    prompts, tokens, success = (arrays[name] for name in _WITNESS_ARRAYS)
    if (prompts.ndim, tokens.ndim, success.ndim) != (3, 2, 1) or not (
        len(prompts) == len(tokens) == len(success)
    ):
        return "its shapes are not [targets, m, d], [targets, n] and [targets]"
    if prompts.dtype != np.float32 or not np.isfinite(prompts).all():
        return "its prompts are not finite float32 numbers"
    if tokens.dtype.kind not in "iu" or not np.isin(success, (0, 1)).all():
        return "its tokens are not integers, or its successes not true or false"
    if metadata["first_token"] not in ("predicted", "given"):
        return "its first_token is neither predicted nor given"
    if metadata["dtype"] not in ("float32", "float64"):
        return "its dtype is neither float32 nor float64"
    if prompts.size == 0 or tokens.shape[1] <= (metadata["first_token"] == "given"):
        return "it holds nothing to decode"
    return None
