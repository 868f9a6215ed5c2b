"""The exception that bad input raises, the warning that doubtful input gives, and their lines."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

ERROR_PREFIX, NOTE_PREFIX = "seqreach: error: ", "seqreach: warning: "


class SeqreachError(ValueError):
    """Something that the user can put right. The message names the cause in one line."""


class SeqreachWarning(UserWarning):
    """The work goes on, but its result may not be what the user meant."""


def warn(message: str) -> None:
    warnings.warn(message, SeqreachWarning, stacklevel=2)


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise SeqreachError(f"{name} must be a whole number from {low} to {high:,}, not {value}")


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn bad input into one line on standard error and exit status 2. Warnings take one too."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *details: object) -> None:
        if category is SeqreachWarning:
            print(f"{NOTE_PREFIX}{message}", file=sys.stderr)
        else:
            usual(message, category, *details)  # type: ignore[arg-type]

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", SeqreachWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    except (SeqreachError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        raise SystemExit(2) from None
