"""What a command returns: the object that --json prints."""

import math
from typing import Any

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses


class Answer(Json):
    """A dict of plain values. Its attributes hand over what is too large for JSON."""

    witnesses: Witnesses
    texts: list[str]  # what each prompt was seen to emit of its target

    @classmethod
    def of(cls, values: Json, witnesses: Witnesses, texts: list[str]) -> "Answer":
        answer = cls(plain(values))
        answer.witnesses, answer.texts = witnesses, texts
        return answer

    @property
    def prompts(self) -> np.ndarray:
        return self.witnesses.prompts

    @property
    def tokens(self) -> list[list[int]]:
        """Each target, as far as its prompt is claimed to reach."""
        pairs = zip(self.witnesses.tokens.tolist(), self.witnesses.claimed_lengths, strict=True)
        return [tokens[:length] for tokens, length in pairs]

    def __missing__(self, key: str) -> object:
        if key in ("prompts", "tokens", "texts"):
            return getattr(self, key)
        raise KeyError(key)


class Unsaved(SeqreachError):
    """The search ended but its witnesses could not be written. `answer` holds the result."""

    def __init__(self, message: str, answer: Answer) -> None:
        super().__init__(message)
        self.answer = answer


def plain(value: object, key: str = "") -> Any:
    """Only what JSON can hold: None for a number that is not finite, and for an absent name."""
    if hasattr(value, "columns"):  # a pandas table
        return plain(value.to_dict("records"))  # type: ignore[attr-defined]
    if isinstance(value, dict):
        return {name: plain(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if type(value).__name__ == "NAType":  # pandas' missing whole number
        return None
    value = value.item() if hasattr(value, "item") else value
    absent = value == "" and key in ("model", "source", "search")
    return None if absent or (isinstance(value, float) and not math.isfinite(value)) else value
