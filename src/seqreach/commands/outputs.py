"""The files that a command writes: checked before its work, and safe to open afterwards."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.store import formats
from seqreach.store.witnesses import Witnesses

FORMULA_STARTS = ("=", "+", "-", "@")
NUMBER = re.compile(r"[+-]?[\d.,]+")


def check_file(path: Path, suffix: str, what: str, inputs: Iterable[Path] = ()) -> None:
    if path.suffix.lower() != suffix:
        raise SeqreachError(f"{path}: the {what}'s name must end in {suffix}")
    formats.check_writable(path)
    if path.is_dir():
        raise SeqreachError(f"{path} is a folder")
    if path.exists() and any(each.exists() and each.samefile(path) for each in inputs):
        raise SeqreachError(f"{path} is an input of this command, so it is kept: name another file")


def held_in(path: Path, question: str | None, force: bool) -> bool:
    """Whether the file already answers this question. One that must not be replaced is refused."""
    if not path.exists():
        return False
    try:
        stored = Witnesses.load(path)
    except SeqreachError:
        raise SeqreachError(f"{path} exists and is not a witness file, so it is kept") from None
    is_same = question is not None and stored.details.get("question") == question
    if not (is_same or force):
        raise SeqreachError(
            f"{path} holds witnesses of another question, on {stored.model}, so it is kept: "
            "name another file, or replace it with --force"
        )
    return not force


def write_csv(path: Path, ours: DataFrame, theirs: Sequence[Mapping[str, object]] = ()) -> None:
    """The user's own rows, if any, with our columns beside them."""
    import pandas as pd

    given = pd.DataFrame(list(theirs), dtype=object)
    taken = {name.strip().lower() for name in given}
    if "name" in taken:
        ours = ours.drop(columns="name")
    ours = ours.rename(columns=lambda name: f"seqreach_{name}" if name in taken else name)
    rows = pd.concat([given, ours.convert_dtypes().astype(object)], axis=1)
    with formats.atomic(path) as scratch:
        # The byte order mark tells Excel that this is UTF-8.
        rows.map(_inert).rename(columns=_inert).to_csv(
            scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )


def _inert(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str) or NUMBER.fullmatch(cell):
        return cell
    is_active = cell.lstrip().startswith(FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    return f"'{cell}" if is_active else cell
