"""Progress bars that suit both a terminal and a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def bar(what: str, shown: bool, items: Iterable[int] | None = None, **options: Any) -> tqdm:
    seconds = 0.5 if sys.stderr.isatty() else 15
    return tqdm(
        items, desc=what, mininterval=seconds, miniters=0, disable=not shown, leave=None, **options
    )
