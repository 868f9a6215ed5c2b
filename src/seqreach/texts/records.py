"""Tables whose rows name their own columns: JSON, Parquet, saved data sets, frames and folders."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import DataFrame
from seqreach.texts import files

MAX_CELLS = 20_000_000
JSON_OPENING = re.compile(r'\s*(\{\s*"|\[\s*(\{|"))')
SPACE = re.compile(r"\s*")

Record = tuple[str, dict[str, object]]  # where a row stands, and its cells


def looks_like_json(text: str) -> bool:
    return bool(JSON_OPENING.match(text))


def of_json(text: str, path: Path, key: str) -> Iterator[Record]:
    """A list, or one value a line. Each is read only when it is due, so that limits act early."""
    if sum(map(text.count, "{[,")) > MAX_CELLS:
        raise SeqreachError(f"{path} may have more than the limit of {MAX_CELLS:,} cells")
    decoder, line, counted, number = json.JSONDecoder(), 1, 0, 0

    def past_space(at: int) -> int:
        return SPACE.match(text, at).end()  # type: ignore[union-attr]

    at = past_space(0)
    if is_list := text.startswith("[", at):
        at = past_space(at + 1)
    while at < len(text) and not (is_list and text[at] == "]"):
        line, counted, number = line + text.count("\n", counted, at), at, number + 1
        place = f"item {number}" if is_list else f"line {line}"
        try:
            value, at = decoder.raw_decode(text, at)
        except RecursionError:
            raise SeqreachError(f"{path}, {place} is nested too deeply") from None
        except ValueError as error:
            raise SeqreachError(f"{path}, {place} is not JSON: {first_line(error)}") from error
        yield place, value if isinstance(value, dict) else {key: value}
        at = past_space(at)
        at = past_space(at + 1) if is_list and text.startswith(",", at) else at
    if is_list and text[at:].strip() != "]":
        raise SeqreachError(f"{path} is not JSON: it is cut short, or goes on after its list")


def of_parquet(data: bytes, path: Path) -> Iterator[Record]:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        # A cell that repeats is stored once, so a batch may be as large as its rows times this.
        largest = max((group.total_byte_size for group in groups), default=0)
        _check_unpacked(largest, path)
        size = min(max(1, files.MAX_BYTES // max(largest, 1)), 4096)
        yield from _of_batches(file.iter_batches(size), path)
    except (pyarrow.ArrowException, OSError) as error:
        raise SeqreachError(f"{path} is not a Parquet file: {first_line(error)}") from error


def is_saved_dataset(path: Path) -> bool:
    return (path / "state.json").is_file() or (path / "dataset_dict.json").is_file()


def of_saved_dataset(folder: Path) -> Iterator[Record]:
    """What `save_to_disk` wrote. Importing `datasets` to read it would take seconds."""
    import pyarrow

    splits = sorted(state.parent for state in folder.glob("*/state.json"))
    if splits[1:]:
        raise SeqreachError(f"{folder} has several splits: name one, such as {splits[0]}")
    shards = sorted((splits[0] if splits else folder).glob("data-*.arrow"))
    try:
        streams = (pyarrow.ipc.open_stream(files.read_bytes(shard)) for shard in shards)
        yield from _of_batches((batch for stream in streams for batch in stream), folder)
    except pyarrow.ArrowException as error:
        raise SeqreachError(f"{folder} is damaged: {first_line(error)}") from error


def _of_batches(batches: Iterable[Any], path: Path) -> Iterator[Record]:
    number = size = 0
    for batch in batches:
        _check_unpacked(size := size + batch.nbytes, path)
        for cells in batch.to_pylist():
            yield f"row {(number := number + 1)}", cells


def _check_unpacked(size: int, path: Path) -> None:
    if size > files.MAX_BYTES:
        raise SeqreachError(f"{path} unpacks to more than the limit of {files.MAX_BYTES >> 20} MiB")


def of_frame(frame: DataFrame) -> Iterator[Record]:
    import pandas as pd

    def plain(cell: Any) -> object:
        if not pd.api.types.is_scalar(cell):
            return cell
        return None if pd.isna(cell) else cell.item() if hasattr(cell, "item") else cell

    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise SeqreachError(f"the table has two columns named {twice}")
    for number, *cells in frame.itertuples(name=None):
        yield f"row {number}", dict(zip(map(str, frame.columns), map(plain, cells), strict=True))


def text_files(folder: Path) -> list[Path]:
    visible = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    found = [file for file in visible if file.suffix.lower() == ".txt"]
    # Archives beside plain files are taken for their backups.
    found = found or [file for file in visible if files.kind_of(file) == ".txt"]
    if not found:
        raise SeqreachError(f"{folder} holds no .txt file")
    for file in found:
        files.check_size(file)
    if sum(file.stat().st_size for file in found) > files.MAX_BYTES:
        raise SeqreachError(f"{folder} is larger than the limit of {files.MAX_BYTES >> 20} MiB")
    return found


def of_folder(folder: Path, key: str, encoding: str | None) -> Iterator[Record]:
    size = 0
    for file in text_files(folder):
        text = files.read_text(file, encoding=encoding)
        _check_unpacked(size := size + len(text), folder)
        yield file.name, {"name": file.name, key: text}
