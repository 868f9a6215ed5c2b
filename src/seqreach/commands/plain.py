"""Values as JSON holds them."""

import math
from typing import Any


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
