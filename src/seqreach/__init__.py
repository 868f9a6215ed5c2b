"""Which outputs can a transformer reach at all? The names here are the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from seqreach.errors import SeqreachError, SeqreachWarning

if TYPE_CHECKING:
    from seqreach.commands.api import (
        audit,
        bound,
        compare,
        cram,
        export,
        fit,
        limit,
        load,
        plan,
        predict,
        prove,
        status,
        upgrade,
        verify,
    )
    from seqreach.search.base import Search
    from seqreach.search.recipes.grow import Grow
    from seqreach.search.recipes.paper import Paper
    from seqreach.search.recipes.tuned import Tuned
    from seqreach.search.recipes.typed import Typed

__version__ = "0.4.0"
__all__ = [
    "Grow",
    "Paper",
    "Search",
    "SeqreachError",
    "SeqreachWarning",
    "Tuned",
    "Typed",
    "audit",
    "bound",
    "compare",
    "cram",
    "export",
    "fit",
    "limit",
    "load",
    "plan",
    "predict",
    "prove",
    "status",
    "upgrade",
    "verify",
]


def __getattr__(name: str) -> object:
    """Each name is imported on first use, so that a job of the workflow starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'seqreach' has no attribute {name!r}")
    if name.islower():
        return getattr(import_module("seqreach.commands.api"), name)
    catalogue = import_module("seqreach.search.catalogue")
    return catalogue.Search if name == "Search" else catalogue.SEARCHES[name.lower()]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
