"""From a file to its text: unpacked, within a size limit, and decoded."""

import bz2
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

import webencodings

from seqreach.errors import SeqreachError, first_line

MAX_BYTES = 2**28
LFS_POINTER = b"version https://git-lfs."


def _open_zstd(path: Path) -> BufferedIOBase:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


COMPRESSED: dict[str, Callable[[Path], BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
}


def kind_of(path: Path) -> str:
    """The file's suffix in lower case, under any compression."""
    inner = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    return inner.suffix.lower()


def check_size(path: Path, limit: int = MAX_BYTES) -> None:
    if not path.is_file():
        raise SeqreachError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise SeqreachError(f"{path} is larger than the limit of {limit >> 20} MiB")


def refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise SeqreachError(f"{path} is only a Git LFS pointer: run `git lfs pull` to get it")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    check_size(path, limit)
    refuse_pointer(path)
    opener = COMPRESSED.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    try:
        with opener(path) as file:
            data = file.read(limit + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SeqreachError(f"cannot read {path}: {first_line(error)}") from error
    if len(data) > limit:
        raise SeqreachError(f"{path} unpacks to more than the limit of {limit >> 20} MiB")
    return data


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise SeqreachError(f"the encoding {name!r} is unknown") from None
    return name


def read_text(path: Path, limit: int = MAX_BYTES, encoding: str | None = None) -> str:
    return decoded(read_bytes(path, limit), path, encoding)


def decoded(data: bytes, path: Path, encoding: str | None = None) -> str:
    """With composed accents. Without `encoding` it must be UTF-8, or UTF-16 with its mark."""
    advice = "save it as UTF-8, or name its encoding with --encoding, or `encoding` in a config"
    try:
        if encoding:
            text = data.decode(check_encoding(encoding))
        else:
            text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SeqreachError(f"{path}, line {line} is not {error.encoding}: {advice}") from None
    if "\0" in text:
        raise SeqreachError(f"{path} holds null characters, so it is not such text: {advice}")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


def check_unicode(text: str, where: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        code = f"U+{ord(text[error.start]):04X}"
        raise SeqreachError(
            f"{where} holds a lone surrogate, {code}, at character {error.start + 1}"
        ) from None
    return text
