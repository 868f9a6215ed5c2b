"""The searches that can be named: those in recipes/, their variants, and users' own classes."""

import inspect
import marshal
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from seqreach.bundle import PACKAGE
from seqreach.errors import SeqreachError, first_line
from seqreach.search import recipes
from seqreach.search.base import Effort, Search
from seqreach.settings import Json, Name, Settings, Text, suggestion
from seqreach.store.formats import file_hash, short_hash, whole_numbers

SEARCHES: dict[str, type[Search]] = {
    member.title(): member
    for file in pkgutil.iter_modules(recipes.__path__)
    for _, member in inspect.getmembers(import_module(f"{recipes.__name__}.{file.name}"))
    if inspect.isclass(member) and issubclass(member, Search) and member is not Search
}


class Variant(Settings):
    """A search as the config names it. Further keys are its hyperparameters.

    Reading one imports nothing, so another person's run folder is safe to open.
    """

    model_config = ConfigDict(extra="allow")

    name: Name
    base: Text | None = Field(None, description="The built-in search that it varies")
    own: Text | None = Field(None, alias="class", description="`module:Class` of a search")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.base and self.own:
            raise ValueError(f"({self.name}) takes base or class, not both")
        if self.name in SEARCHES and (self.base or self.own or self.model_extra):
            raise ValueError(f"({self.name}) differs from the built-in search: name it otherwise")
        if not self.own and (self.base or self.name) not in SEARCHES:
            wrong = self.base or self.name
            raise ValueError(
                f"must be one of {', '.join(SEARCHES)}, or have a base or a class, "
                f"not {wrong!r}{suggestion(wrong, SEARCHES)}"
            )
        return self

    def spelt(self) -> str | Json:
        spelt = self.model_dump(mode="json", exclude_none=True)
        return self.name if len(spelt) == 1 else spelt

    def build(self, steps: Effort | None = None) -> Search:
        """`steps` holds unless the variant states its own. This imports an own class."""
        kind = _import(self.own) if self.own else SEARCHES[self.base or self.name]
        try:
            return kind(**({"steps": steps} if steps else {}) | (self.model_extra or {}))
        except SeqreachError as error:
            raise SeqreachError(f"search {self.name}: {error}") from None


def _import(path: str) -> type[Search]:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        kind = pkgutil.resolve_name(path)
    except Exception as error:  # the user's module may raise anything
        raise SeqreachError(f"cannot import the search {path}: {first_line(error)}") from error
    if not (inspect.isclass(kind) and issubclass(kind, Search)):
        raise SeqreachError(f"{path} is not a subclass of seqreach.Search")
    return checked(kind)


def checked(kind: type[Search]) -> type[Search]:
    methods = ("start", "score", "step", "update")
    own = [name for name in methods if getattr(kind, name) is not getattr(Search, name)]
    if kind.types and own:
        raise SeqreachError(
            f"the search {kind.__name__} defines {own[0]}, which a typed search never calls: "
            "it swaps tokens, and can be varied only by its settings and by `openings`"
        )
    if not kind.types and not {"step", "update"} & set(own):
        raise SeqreachError(f"the search {kind.__name__} has no update method, and no step")
    return kind


def chosen(search: str | Search | type[Search], steps: Effort | None) -> Search:
    """A search as a command names it."""
    if isinstance(search, Search):
        kind = type(search)
        settings = {name: getattr(search, name) for name in search.model_fields_set}
    elif isinstance(search, type) and issubclass(search, Search):
        kind, settings = search, {}
    elif isinstance(search, str) and search in SEARCHES:
        kind, settings = SEARCHES[search], {}
    elif isinstance(search, str) and ":" in search:
        kind, settings = _import(search), {}
    else:
        hint = suggestion(str(search), SEARCHES)
        raise SeqreachError(
            f"search must be one of {', '.join(SEARCHES)}, or module:Class, not {search!r}{hint}"
        )
    return checked(kind)(
        **settings | ({} if steps is None else {"steps": steps, "steps_auto": False})
    )


class Recipe(Settings):
    """What decides a search's results, apart from its name."""

    search_version: int
    steps: Effort
    recipe: Json  # its class and hyperparameters

    @classmethod
    def of(cls, search: Search) -> Self:
        kind, settings = type(search), search.model_dump(mode="json", exclude={"steps"})
        recipe = {"of": kind.title(), "settings": whole_numbers(settings)}
        if kind not in SEARCHES.values():
            recipe["source"] = _source_hash(kind)
        return cls(search_version=search.version, steps=search.effort, recipe=recipe)


def _source_hash(kind: type[Search]) -> str:
    """Of each file that defines the class or one of its own parents."""
    parents = (parent for parent in kind.__mro__ if issubclass(parent, Search))
    paths = (getattr(sys.modules[parent.__module__], "__file__", None) for parent in parents)
    files = [Path(path) for path in paths if path and Path(path).is_file()]
    hashes = [file_hash(file) for file in files if not file.is_relative_to(PACKAGE)]
    if not hashes:  # a notebook's class has no file, but its methods have their code
        methods = (each for parent in kind.__mro__ for each in vars(parent).values())
        hashes = [marshal.dumps(m.__code__, 2).hex() for m in methods if inspect.isfunction(m)]
    return short_hash(hashes)
