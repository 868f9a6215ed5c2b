"""Which outputs can a transformer reach at all? The names here are the public interface."""

__version__ = "0.1.0"

from seqreach.api import bound, cram, fit, limit, verify
from seqreach.errors import SeqreachError

__all__ = ["SeqreachError", "bound", "cram", "fit", "limit", "verify"]
