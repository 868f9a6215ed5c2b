"""The one exception that bad input raises, and how a program reports it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral


class SeqreachError(ValueError):
    """Something that the user can put right. The message names the cause in one line."""


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SeqreachError(f"{name} must be a whole number from {low} to {high:,}, not {value}")


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn bad input into one line on standard error and exit status 2."""
    try:
        yield
    except (SeqreachError, OSError) as error:
        print(f"seqreach: error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
