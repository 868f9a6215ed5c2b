"""From a file to its text: unpacked, within a size limit, and in its own encoding."""

import bz2
import codecs
import gzip
import lzma
import unicodedata
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

import chardet

from seqreach.errors import SeqreachError, first_line, warn

MAX_TEXT_BYTES = 2**26
# What people's editors save. Rarer encodings would only draw wrong guesses on short texts.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS += ["cp1250", "cp1251", "cp1252", "cp1253", "cp1255", "cp1256", "cp874", "koi8-r"]
ENCODINGS += ["cp932", "euc-jp", "cp949", "gb18030", "big5"]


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


def check_size(path: Path, limit: int) -> None:
    if not path.is_file():
        raise SeqreachError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise SeqreachError(f"{path} is larger than the limit of {limit >> 20} MiB")


def read_bytes(path: Path, limit: int) -> bytes:
    check_size(path, limit)
    opener = COMPRESSED.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    try:
        with opener(path) as file:
            data = file.read(limit + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SeqreachError(f"cannot read {path}: {first_line(error)}") from error
    if len(data) > limit:
        raise SeqreachError(f"{path} unpacks to more than the limit of {limit >> 20} MiB")
    return data


def guess_encoding(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
    return codecs.lookup(guess["encoding"] or "utf-8").name


def check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise SeqreachError(f"the encoding {name!r} is unknown") from None
    return name


def read_text(path: Path, limit: int = MAX_TEXT_BYTES, encoding: str | None = None) -> str:
    """The text with composed accents. Its encoding is guessed unless it is given."""
    data = read_bytes(path, limit)
    used = check_encoding(encoding) if encoding else guess_encoding(data)
    try:
        text = data.decode(used)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SeqreachError(
            f"{path}, line {line}: byte {error.start} is not {used}; mend it, or name the encoding"
        ) from None
    if "\0" in text:
        raise SeqreachError(f"{path} is not text in a known encoding: save it as UTF-8")
    if not encoding and used not in ("ascii", "utf-8", "utf-8-sig"):
        warn(f"{path} is not UTF-8 and was read as {used}; name the encoding if that is wrong")
    return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
