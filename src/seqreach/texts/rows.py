"""Targets as their user gave them: texts, files, or the rows of a table with names and contexts."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.settings import suggestion
from seqreach.texts import files, records, tables
from seqreach.texts.context import check_size
from seqreach.texts.targets import MAX_TARGETS

ROLES = ("text", "name", "before", "after")
NOT_TEXT = (".rtf", ".doc", ".docx", ".odt", ".xls", ".pdf", ".zip", ".tar", ".tgz")
Columns = Mapping[str, str] | Sequence[str] | str  # from a role to its header, or as ROLE=NAME


class Row(NamedTuple):
    place: str  # where it stands, for messages
    name: str
    text: str | list[int]
    before: str = ""
    after: str = ""
    label: str = ""  # the name that a table gave it, if any
    cells: Mapping[str, object] = {}  # the whole row of a table
    bits: float | None = None  # what the text is worth as a secret


def of_table(
    source: str | Path | DataFrame,
    columns: Columns = (),
    encoding: str | None = None,
    has_bits: bool = False,
) -> list[Row]:
    named = _named(columns, (*ROLES, "bits") if has_bits else ROLES)
    bits = named.pop("bits", "bits")
    taken = [name.lower() for name in named.values()]
    headers = {role: role for role in ROLES if role not in taken} | named
    if "text" not in headers:
        raise SeqreachError("the column named text has another role, so give text=NAME too")
    required = list(dict.fromkeys([headers["text"], *named.values()]))
    optional = [*headers.values(), *[bits] * has_bits]
    table = tables.read(source, required, optional, encoding, MAX_TARGETS)
    if has_bits and not table.column(bits):
        raise SeqreachError(
            f"{table.name} has no column named {bits}: add what each secret is worth, or give "
            "--alphabet or --reference"
        )
    present = {role: name for role, name in headers.items() if table.column(name)}
    texts = {role: table.texts(name, may_lack=role == "name") for role, name in present.items()}
    found = []
    for at, (line, cells) in enumerate(table.rows):
        place, own = f"{table.name}, {line}", {role: texts[role][at] or "" for role in texts}
        if not own["text"].strip():
            raise SeqreachError(f"{place}: its {headers['text']} is empty")
        check_size(own.get("before", "") + own.get("after", ""), f"{place}: its context")
        label = own.pop("name", "").strip()
        worth = _bits(cells.get(str(table.column(bits))), place) if has_bits else None
        found.append(Row(place, label or line, **own, label=label, cells=cells, bits=worth))
    return found


def _bits(cell: object, place: str) -> float:
    """A comma before three digits could be a decimal point or not, so it is refused."""
    try:
        bits = float(re.sub(r",(?=\d\d?$|\d{4,}$)", ".", str(cell).strip()))
    except ValueError:
        bits = math.nan
    if not 0 < bits < math.inf:
        raise SeqreachError(f"{place}: its bits must be a positive number, such as 53.1")
    return bits


def of_texts(texts: list[object], encoding: str | None = None) -> list[Row]:
    """A file is named without its folder, since names are stored with the results."""
    found, seen = [], Counter[str]()
    for number, text in enumerate(texts, 1):
        place = name = f"text {number}"
        if isinstance(text, Path):
            seen[text.name] += 1
            place, count = str(text), seen[text.name]
            name = text.name if count == 1 else f"{text.name} ({count})"
            text = read_plain(text, encoding)
        if isinstance(text, list | tuple | range) and all(isinstance(t, Integral) for t in text):
            found.append(Row(place, name, list(text)))
        elif isinstance(text, str):
            found.append(Row(place, name, files.check_unicode(text, place)))
        else:
            raise SeqreachError(f"{place} must be a str, a Path or a list of token ids")
    return found


def read_plain(path: Path, encoding: str | None = None) -> str:
    """A file that is one document."""
    if files.kind_of(path) in tables.SUFFIXES or records.is_saved_dataset(path):
        raise SeqreachError(
            f"{path} is a table, and --text takes each file as one target: use --table, or "
            "rename it to .txt if all of it is the target"
        )
    if path.is_dir():
        raise SeqreachError(f"{path} is a folder: name its files, as in --text {path / '*.txt'}")
    if files.kind_of(path) in NOT_TEXT:
        raise SeqreachError(f"{path} is not plain text: save it as .txt")
    return files.read_text(path, encoding=encoding)


def listed(texts: object) -> list[object]:
    """One entry a target. Arrays and tensors of token ids become lists."""
    if isinstance(texts, str | Path):
        return [texts]
    if hasattr(texts, "columns"):
        raise SeqreachError("texts is a table: give it as table=")
    if not isinstance(texts, Iterable):
        raise SeqreachError("texts must be strings, paths or lists of token ids")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in texts]
    return [items] if items and all(isinstance(item, Integral) for item in items) else items


def _named(columns: Columns, roles: tuple[str, ...]) -> dict[str, str]:
    if not isinstance(columns, Mapping):
        pairs = (
            pair.partition("=") for pair in ([columns] if isinstance(columns, str) else columns)
        )
        columns = {role.strip().lower(): name.strip() for role, _, name in pairs}
    for role, name in columns.items():
        if role not in roles or not name:
            raise SeqreachError(
                f"a column is ROLE=NAME with a role of {', '.join(roles)}, "
                f"not {role!r}{suggestion(role, set(roles) - {role})}"
            )
    return dict(columns)
