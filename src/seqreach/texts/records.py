"""Tables whose rows name their own columns: Parquet, saved data sets, frames and folders."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import DataFrame
from seqreach.texts import files

MAX_CELLS = 20_000_000

Record = tuple[str, dict[str, object]]  # where a row stands, and its cells


class FormattedNumber(int):
    """A spreadsheet shows it in another way, as 7 may be 007 or 700%."""


@dataclass
class Allowance:
    """A file may store a text once for many cells, so it counts each time that it stands in one."""

    table: str | Path
    characters: int = 0

    def take(self, cells: Iterable[object]) -> None:
        self.characters += sum(len(cell) for cell in cells if isinstance(cell, str))
        _check_unpacked(self.characters, self.table)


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
    """What `save_to_disk` wrote."""
    import datasets  # slow, and most runs never need it

    splits = sorted(state.parent for state in folder.glob("*/state.json"))
    if splits[1:]:
        raise SeqreachError(f"{folder} has several splits: name one, such as {splits[0]}")
    split = splits[0] if splits else folder
    if not (shards := list(split.glob("data-*.arrow"))):
        return iter([])  # `datasets` cannot load an empty one
    for shard in shards:
        files.check_size(shard)
        files.refuse_pointer(shard)
    try:
        # Its Arrow table holds the cells as they are stored, with no image or sound decoded.
        batches = datasets.load_from_disk(str(split.absolute())).data.to_batches()
    except Exception as error:  # `datasets` has no common base for its errors
        raise SeqreachError(f"{folder} is damaged: {first_line(error)}") from error
    return _of_batches(batches, folder)


def _of_batches(batches: Iterable[Any], path: Path) -> Iterator[Record]:
    number = size = 0
    for batch in batches:
        _check_unpacked(size := size + sum(map(_unpacked_size, batch.columns)), path)
        if (number + batch.num_rows) * batch.num_columns > MAX_CELLS:
            raise SeqreachError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
        for cells in batch.to_pylist():
            yield f"row {(number := number + 1)}", cells


def _unpacked_size(column: Any) -> int:
    """A categorical column stores each value once, and every row gets a copy of its own."""
    import pyarrow

    if isinstance(column, pyarrow.DictionaryArray):
        used = column.indices.drop_null().value_counts().to_pylist()
        return sum(column.dictionary.slice(at["values"], 1).nbytes * at["counts"] for at in used)
    return column.nbytes


def _check_unpacked(size: int, path: str | Path) -> None:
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
