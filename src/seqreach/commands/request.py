"""What a command is asked: its options, checked, and its targets. Making one imports no torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from seqreach.bundle import CONFIG
from seqreach.commands import inheriting, outputs
from seqreach.commands.choices import ModelChoice, OutputChoice, TargetChoice
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError, require_whole, warn
from seqreach.lm.handle import ModelHandle
from seqreach.search.base import Search, Setup
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.store.witnesses import Frame
from seqreach.texts import rows, spelling, targets
from seqreach.texts.context import Context
from seqreach.texts.rows import Row
from seqreach.texts.targets import MAX_TARGETS, MAX_TOKENS, Targets

if TYPE_CHECKING:
    from seqreach.lm.model import LanguageModel


class Group(NamedTuple):
    """Consecutive targets that share a context."""

    names: list[str]
    wanted: Targets
    context: Context

    def split(self, size: int) -> Iterator["Group"]:
        for at in range(0, len(self.names), size):
            wanted = self.wanted.part(at, at + size)
            yield Group(self.names[at : at + size], wanted.cut(wanted.lengths.max()), self.context)


class Request:
    def __init__(
        self,
        model: ModelChoice,
        wanted: TargetChoice,
        output: OutputChoice,
        asked: Json,
        search: Search | None = None,
        start: str | Path | Result | None = None,
    ) -> None:
        self.choice, self.wanted, self.output, self.search = model, wanted, output, search
        if start is not None and search and not search.grows:
            raise SeqreachError(f"only grow and typed go on from witnesses, not {search.title()}")
        self.start = None if start is None else Result.of(start).witnesses
        self._inputs = [
            Path(each) for each in (start, wanted.table) if isinstance(each, str | Path)
        ]
        self.source, self.rows = self._read_targets()
        self.setup = Setup(**inheriting.inherited(asked, self.start) if self.start else asked)
        for path, suffix, what in [
            (output.out, ".safetensors", "witness file"),
            (output.csv, ".csv", "table"),
            (output.html, ".html", "page"),
        ]:
            if path is not None:
                outputs.check_file(Path(path), suffix, what, self._inputs)
        self._frames: dict[Context, Frame] = {}

    @cached_property
    def handle(self) -> ModelHandle:
        asked = self.choice
        return ModelHandle.of(asked.model, asked.tokenizer, asked.revision, asked.allow_pickle)

    @cached_property
    def model(self) -> "LanguageModel":
        model = self.handle.load(self.choice.device, self.setup.dtype).at(self.setup.temperature)
        if self.wanted.end and self.search:
            last = self.setup.context.ending(self.handle.tokenizer, model.name)[-1]
            model.generation.require_stop(last, targets.token_text(self.handle.tokenizer, last))
        return model

    @cached_property
    def question(self) -> Question:
        if self.start:
            inheriting.check_model(self.handle, self.start)
        return Question.asked(self.handle, self.setup, self.search, self.wanted.end, self.start)

    def groups(self, shortest: int, longest: int | None = None, whole: bool = False) -> list[Group]:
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
            if self.wanted.end:
                tokens += context.ending(handle.tokenizer, handle.name)
            too_long = f"the whole of {row.place} is too long, so give -n"
            with _naming(too_long if whole and not longest else row.place):
                self._check_fits(len(tokens) if whole else shortest, context)
            found.append((context, row.name, tokens))
        if cut := [name for _, name, tokens in found if len(tokens) > MAX_TOKENS and self.rows]:
            others = f" and {len(cut) - 1} more" if cut[1:] else ""
            warn(f"only the first {MAX_TOKENS} tokens are used of {cut[0]}{others}")
        if self.wanted.table is None and (pair := targets.first_alike([f[2] for f in found])):
            warn(f"{found[pair[0]][1]} and {found[pair[1]][1]} begin with the same text")
        groups, done = [], 0
        for context, group in groupby(found, key=lambda each: each[0]):
            _, names, tokens_by_row = zip(*group, strict=True)
            wanted = replace(Targets.of(tokens_by_row), first=done).cut(MAX_TOKENS)
            groups.append(Group(list(names), wanted, context))
            done += len(names)
        return groups

    def frame(self, context: Context) -> Frame:
        if context not in self._frames:
            handle, types = self.handle, bool(self.search and self.search.types)
            self._frames[context] = spelling.checked_frame(
                context, handle.tokenizer, handle.vocab, handle.name, types
            )
        return self._frames[context]

    def deliver(self, result: Result) -> Result:
        """Give a result what no file stores, the model and the user's own rows, and write --csv."""
        import pandas as pd

        result.handle, table = self.handle, self.wanted.table
        if isinstance(table, pd.DataFrame):
            result.given_rows = table.copy()
        elif table is not None:
            result.given_rows = pd.DataFrame([row.cells for row in self.rows], dtype=object)
        if self.output.csv is not None:
            outputs.write_csv(Path(self.output.csv), result.table)
        return result

    def _read_targets(self) -> tuple[str, list[Row]]:
        """Random targets need the tokenizer, and are drawn later."""
        wanted = self.wanted
        if sum(each is not None for each in (wanted.texts, wanted.random, wanted.table)) > 1:
            raise SeqreachError("give only one of --text, --random and --table, not both")
        if wanted.column and wanted.table is None:
            raise SeqreachError("columns are those of a table, and none was given")
        if wanted.random is not None:
            require_whole("the number of random targets", wanted.random, 1, MAX_TARGETS)
            return "random tokens", []
        if wanted.table is not None:
            found = rows.of_table(wanted.table, wanted.column, wanted.encoding, wanted.has_bits)
            return "your table", found
        source = "your texts"
        if wanted.texts is None:
            source, prose = "model-written prose", sorted(CONFIG.glob("prose/*.txt"))
            self.wanted = wanted = wanted._replace(texts=prose, collapse_whitespace=True)
        texts = rows.listed(wanted.texts)
        require_whole("the number of texts", len(texts), 1, MAX_TARGETS)
        self._inputs += [text for text in texts if isinstance(text, Path)]
        return source, rows.of_texts(texts, wanted.encoding)

    def _drawn(self) -> list[Row]:
        pool = targets.ordinary_tokens(self.handle.tokenizer, self.handle.vocab)
        drawn = enumerate(targets.random(pool, self.wanted.random or 0, self.setup.seed), 1)
        return [Row(f"random {i}", f"random {i}", tokens) for i, tokens in drawn]

    def _check_fits(self, n: int, context: Context) -> None:
        targets.check_fits(self.setup.m, n, self.handle.window, len(self.frame(context)))

    def _tokens(self, row: Row, context: Context) -> list[int]:
        """A text that is too long has one token more than the limit."""
        tokenizer, frame = self.handle.tokenizer, self.frame(context)
        if isinstance(row.text, str):
            text = targets.clean(row.text) if self.wanted.collapse_whitespace else row.text
            tokens = spelling.spelt(tokenizer, text, frame, MAX_TOKENS + 1)
        else:
            tokens = row.text[: MAX_TOKENS + 1]
        targets.check_known(tokenizer, tokens, self.handle.vocab, row.place)
        return tokens


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except SeqreachError as error:
        raise SeqreachError(error if place in str(error) else f"{place}: {error}") from None
