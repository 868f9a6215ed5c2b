"""Typed settings: the base class, the kinds of value that recur, and one-line errors."""

import difflib
import re
from collections.abc import Iterable
from numbers import Integral
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from seqreach.errors import SeqreachError

Json = dict[str, Any]
Item = TypeVar("Item")


def _number(value: object) -> object:
    """YAML reads 1e-3 as text, and `--config` does the same to every nested value."""
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {value}")
    if isinstance(value, str) and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value):
        return int(number) if (number := float(value)).is_integer() else number
    return int(value) if isinstance(value, Integral) else value


def _distinct(items: list[Item]) -> list[Item]:
    if any(item in items[:index] for index, item in enumerate(items)):
        raise ValueError("must not list anything twice")
    return items


def _distinct_names(entries: list) -> list:
    names = [entry.name for entry in entries]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"has the name {repeated[0]!r} used twice")
    return entries


def _file_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
        raise ValueError(f"may hold only letters, digits, '.', '_' and '-', unlike {name!r}")
    return name


AS_NUMBER = BeforeValidator(_number)
OR_NULL = BeforeValidator(lambda value: None if value == "null" else value)  # from `--config`
NAMED = AfterValidator(_distinct_names)
Whole = Annotated[int, Field(ge=0), AS_NUMBER]
Count = Annotated[int, Field(ge=1, le=10**6), AS_NUMBER]
Seed = Annotated[int, Field(ge=0, lt=2**32), AS_NUMBER]
Positive = Annotated[float, Field(gt=0), AS_NUMBER]
NonNegative = Annotated[float, Field(ge=0), AS_NUMBER]
Share = Annotated[float, Field(ge=0, le=1), AS_NUMBER]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, AfterValidator(_file_name)]
Distinct = Annotated[list[Item], Field(min_length=1, max_length=1000), AfterValidator(_distinct)]


class Settings(BaseModel):
    """Frozen and checked. A wrong key or value raises a SeqreachError that names it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    def __init__(self, /, **values: object) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise SeqreachError(explain(error, values)) from None

    # Nested settings then skip `__init__`, and their errors keep the whole path of their key.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: object) -> object:
        if isinstance(values, dict) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in map(str, values):
                if key not in known:
                    context = {"key": key, "hint": suggestion(key, known)}
                    raise PydanticCustomError("unknown_key", "unknown key", context)
        return values

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def plain(self) -> Json:
        return self.model_dump(mode="json")


def suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def explain(error: ValidationError, values: object, origin: str = "") -> str:
    """One line for the most specific of pydantic's complaints about `values`."""
    keyed = [(_keys(problem["loc"], values), problem) for problem in error.errors()]
    keys, problem = max(keyed, key=lambda pair: (len(pair[0]), _is_specific(pair[1]["type"])))
    context = problem.get("ctx", {})
    if problem["type"] == "unknown_key":
        return f"unknown {origin}key {'.'.join([*keys, context['key']])!r}{context['hint']}"
    if problem["type"] == "missing":
        cause = f"needs the key {problem['loc'][-1]}"
    elif problem["type"] == "string_type" and not isinstance(problem["input"], dict | list | None):
        cause = f"must be text, and was read as {problem['input']}: put quotation marks round it"
    elif problem["type"] == "value_error":
        cause = str(context["error"])
    else:
        cause = re.sub(r"^\w+ should", "must", problem["msg"]).split(", unable to")[0]
        cause = re.sub(r" or instance of \w+| after validation", "", cause)
        cause += "" if ", not " in cause else f", not {problem['input']!r:.60}"
    return f"{origin}{'.'.join(keys)} {cause}".replace("  ", " ").strip()


def _is_specific(kind: str) -> int:
    """Of a union's complaints, that about a value tells more than that about its type."""
    return 2 * ("_type" not in kind) + (kind == "string_type")


def _keys(location: tuple[int | str, ...], value: object) -> list[str]:
    """The user's own keys, without the names that pydantic gives to the members of a union."""
    keys = []
    for part in location:
        value = dict(enumerate(value)) if isinstance(value, list) else value
        if isinstance(value, dict) and part in value:
            keys.append(str(part))
            value = value[part]
    return keys
