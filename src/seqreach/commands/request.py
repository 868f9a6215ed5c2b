"""What a command is asked: its options, checked, and its targets. Making one imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple

from seqreach.bundle import CONFIG
from seqreach.commands import onward, outputs
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError, require_whole, warn
from seqreach.lm.handle import ModelHandle
from seqreach.search import catalogue
from seqreach.search.base import Setup
from seqreach.settings import Json
from seqreach.store.formats import short_hash
from seqreach.store.witnesses import Frame
from seqreach.texts import rows, spelling, targets
from seqreach.texts.context import Context
from seqreach.texts.rows import Row
from seqreach.texts.targets import MAX_TARGETS, MAX_TOKENS, Targets

if TYPE_CHECKING:
    from seqreach.lm.model import LanguageModel

OUTPUTS = {
    "out": (".safetensors", "witness file"),
    "csv": (".csv", "table"),
    "html": (".html", "page"),
}


class Piece(NamedTuple):
    """Consecutive targets that share a context."""

    names: list[str]
    wanted: Targets
    context: Context

    def split(self, size: int) -> Iterator["Piece"]:
        for at in range(0, len(self.names), size):
            wanted = self.wanted.part(at, at + size)
            yield Piece(self.names[at : at + size], wanted.cut(wanted.lengths.max()), self.context)


class Request:
    """`options` holds the arguments of the command's function in api.py."""

    types = False  # whether its prompts are tokens

    def __init__(self, command: str, options: SimpleNamespace) -> None:
        self.command, self.options = command, options
        if options.m == "auto" and command != "cram":
            raise SeqreachError("only cram takes auto for m")
        self.inputs: list[Path] = []  # the files that it reads
        self.source, self.rows = self._read_targets()
        self.setup = Setup(**self._asked())
        for name, (suffix, what) in OUTPUTS.items():
            if (path := getattr(options, name, None)) is not None:
                outputs.check_file(Path(path), suffix, what, self.inputs)
        self._frames: dict[Context, Frame] = {}

    @cached_property
    def handle(self) -> ModelHandle:
        asked = self.options
        return ModelHandle.of(asked.model, asked.tokenizer, asked.revision, asked.allow_pickle)

    @cached_property
    def model(self) -> "LanguageModel":
        return self.handle.load(self.options.device, self.setup.dtype).at(self.setup.temperature)

    def pieces(self, shortest: int, longest: int | None = None, whole: bool = False) -> list[Piece]:
        """Every target, checked, and cut to `longest` tokens. A `whole` one must fit the window."""
        handle, shared, found = self.handle, self.setup.context, []
        self._check_fits(shortest, shared)
        cue = targets.opening(handle.tokenizer) if self.setup.given else []
        for row in self.rows or self._drawn():
            context = shared.changed(
                before=shared.before + row.before, after=row.after + shared.after
            )
            with _naming(row.place):
                tokens = cue + self._tokens(row, context)
            targets.check_long_enough(row.place, len(tokens), shortest)
            tokens = tokens[:longest]
            if self.options.end:
                tokens += context.ending(handle.tokenizer, handle.name)
            too_long = f"the whole of {row.place} is too long, so give -n"
            with _naming(too_long if whole and not longest else row.place):
                self._check_fits(len(tokens) if whole else shortest, context)
            found.append((context, row.name, tokens))
        if cut := [name for _, name, tokens in found if len(tokens) > MAX_TOKENS and self.rows]:
            others = f" and {len(cut) - 1} more" if cut[1:] else ""
            warn(f"only the first {MAX_TOKENS} tokens are used of {cut[0]}{others}")
        if self.options.table is None and (twins := targets.twins([each[2] for each in found])):
            warn(f"{found[twins[0]][1]} and {found[twins[1]][1]} begin with the same text")

        pieces, done = [], 0
        for context, group in groupby(found, key=lambda each: each[0]):
            _, names, tokens_by_row = zip(*group, strict=True)
            wanted = replace(Targets.of(tokens_by_row), first=done).cut(MAX_TOKENS)
            pieces.append(Piece(list(names), wanted, context))
            done += len(names)
        return pieces

    def frame(self, context: Context) -> Frame:
        if context not in self._frames:
            handle = self.handle
            self._frames[context] = spelling.checked_frame(
                context, handle.tokenizer, handle.vocab, handle.name, self.types
            )
        return self._frames[context]

    def write_csv(self, result: Result) -> None:
        if self.options.csv is not None:
            theirs = [row.cells for row in self.rows] if self.options.table is not None else []
            outputs.write_csv(Path(self.options.csv), result.table, theirs)

    def _asked(self) -> Json:
        """The keys of its setup that were given."""
        given = {name: value for name, value in vars(self.options).items() if value is not None}
        context = {name: given.get(name) for name in Context.model_fields}
        context["chat"] = context["chat"] == "" or context["chat"]
        own = {
            name: given[name] for name in Setup.model_fields if given.get(name, "auto") != "auto"
        }
        return own | {"context": {name: value for name, value in context.items() if value}}

    def _read_targets(self) -> tuple[str, list[Row]]:
        """Random targets need the tokenizer, and are drawn later."""
        options = self.options
        if sum(each is not None for each in (options.texts, options.random, options.table)) > 1:
            raise SeqreachError("give only one of --text, --random and --table, not both")
        if options.column and options.table is None:
            raise SeqreachError("columns are those of a table, and none was given")
        if options.random is not None:
            require_whole("the number of random targets", options.random, 1, MAX_TARGETS)
            return "random tokens", []
        if options.table is not None:
            self.inputs += [Path(options.table)] if isinstance(options.table, str | Path) else []
            return "your table", rows.of_table(options.table, options.column, options.encoding)
        source = "your texts"
        if options.texts is None:
            source, options.collapse_whitespace = "model-written prose", True
            options.texts = sorted(CONFIG.glob("prose/*.txt"))
        texts = rows.listed(options.texts)
        require_whole("the number of texts", len(texts), 1, MAX_TARGETS)
        self.inputs += [text for text in texts if isinstance(text, Path)]
        return source, rows.of_texts(texts, options.encoding)

    def _drawn(self) -> list[Row]:
        pool = targets.ordinary_tokens(self.handle.tokenizer, self.handle.vocab)
        drawn = enumerate(targets.random(pool, self.options.random, self.setup.seed), 1)
        return [Row(f"random {i}", f"random {i}", tokens) for i, tokens in drawn]

    def _check_fits(self, n: int, context: Context) -> None:
        targets.check_fits(self.setup.m, n, self.handle.window, len(self.frame(context)))

    def _tokens(self, row: Row, context: Context) -> list[int]:
        """A text that is too long has one token more than the limit."""
        tokenizer, frame = self.handle.tokenizer, self.frame(context)
        if isinstance(row.text, str):
            text = targets.clean(row.text) if self.options.collapse_whitespace else row.text
            tokens = spelling.spelt(tokenizer, text, frame, MAX_TOKENS + 1)
        else:
            tokens = row.text[: MAX_TOKENS + 1]
        targets.check_known(tokenizer, tokens, self.handle.vocab, row.place)
        return tokens


class SearchRequest(Request):
    def __init__(self, command: str, options: SimpleNamespace) -> None:
        self.search = catalogue.chosen(options.search, options.steps)
        self.types = self.search.types
        if options.start is not None and not self.search.grows:
            raise SeqreachError(
                f"only grow and typed go on from witnesses, not {self.search.title()}"
            )
        self.start = None if options.start is None else Result.of(options.start).witnesses
        super().__init__(command, options)

    def question(self, pieces: list[Piece]) -> str:
        """A hash of all that decides the result."""
        asked = [self.command, self.options.m == "auto", self.handle.identity, self.setup.plain()]
        asked += [catalogue.Recipe.of(self.search.sized(self.setup.m)).plain()]
        asked += [self.start and [self.start.details.get("question"), self.start.prompts.tolist()]]
        for names, wanted, context in pieces:
            asked.append(short_hash([names, wanted.tokens.tolist(), vars(self.frame(context))]))
        return short_hash(asked)

    def _asked(self) -> Json:
        if isinstance(self.options.start, str | Path):
            self.inputs.append(Path(self.options.start))
        asked = super()._asked()
        return asked if self.start is None else onward.inherited(asked, self.start)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except SeqreachError as error:
        raise SeqreachError(error if place in str(error) else f"{place}: {error}") from None
