"""The files that a command writes: checked before its work, and safe to open afterwards."""

from collections.abc import Iterable
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.search.question import Question
from seqreach.store import formats
from seqreach.store.witnesses import Witnesses


def check_file(path: Path, suffix: str, what: str, inputs: Iterable[Path] = ()) -> None:
    if path.suffix.lower() != suffix:
        raise SeqreachError(f"{path}: the {what}'s name must end in {suffix}")
    formats.check_writable(path)
    if path.is_dir():
        raise SeqreachError(f"{path} is a folder")
    if path.exists() and any(each.exists() and each.samefile(path) for each in inputs):
        raise SeqreachError(f"{path} is an input of this command, so it is kept: name another file")


def held_in(path: Path, question: Question, targets_key: str | None, force: bool) -> bool:
    """Whether the file already answers this question. One that must not be replaced is refused."""
    if not path.exists():
        return False
    try:
        stored = Witnesses.load(path)
    except SeqreachError:
        raise SeqreachError(f"{path} exists and is not a witness file, so it is kept") from None
    if force:
        return False
    theirs = Question.of(stored)
    if (
        theirs.key != question.key
        or not targets_key
        or stored.details.get("targets_key") != targets_key
    ):
        cause = ", ".join(theirs.differences(question)) or "targets"
        raise SeqreachError(
            f"{path} holds witnesses of another question, on {stored.model}, which differs in its "
            f"{cause}, so it is kept: name another file, or replace it with --force"
        )
    return True


def write_csv(path: Path, table: DataFrame) -> None:
    from seqreach.store import tables  # imports pandas

    # Blanks would turn whole numbers into floats.
    numbers = table.select_dtypes("float").convert_dtypes()
    whole = table.astype(numbers.dtypes.to_dict())
    with formats.atomic(path) as scratch:
        # The byte order mark tells Excel that this is UTF-8.
        tables.inert(whole).to_csv(
            scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )
