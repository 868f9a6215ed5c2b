"""What `cram` and `limit` are asked: their options, checked, and their targets."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from numbers import Integral
from pathlib import Path
from typing import Literal, NamedTuple

from seqreach.commands import outputs
from seqreach.errors import SeqreachError, require_whole, warn
from seqreach.libraries import Network, Tokenizer
from seqreach.lm.model import LanguageModel
from seqreach.lm.subject import Subject
from seqreach.search import catalogue, finding
from seqreach.search.base import Effort, Search, Setup
from seqreach.search.engine import Engine
from seqreach.stages.cramming.settings import MAX_TARGETS
from seqreach.store.witnesses import Frame, Witnesses
from seqreach.texts import doubts, readers, rows, targets
from seqreach.texts.context import Context
from seqreach.texts.rows import Row
from seqreach.texts.targets import MAX_TOKENS, Targets

SETUP_KEYS = ("seed", "first_token", "autocast", "bits", "free")
ROWS_A_PIECE = 16  # of a table, whose results are stored piece by piece


@dataclass(frozen=True, kw_only=True)
class Question:
    """The keywords of `predict`, which `cram` and `limit` share."""

    texts: str | Path | Iterable[object] | None = None
    random: int | None = None
    table: str | Path | None = None
    column: rows.Columns = ()
    end: bool = False
    m: int | Literal["auto"] | None = None  # 1, or that of `start`
    seed: int = 0
    before: str = ""
    after: str = ""
    chat: bool | str = False
    collapse_whitespace: bool = False
    encoding: str | None = None
    csv: str | Path | None = None
    revision: str | None = None
    device: str | None = None
    allow_pickle: bool = False
    progress: bool = True


@dataclass(frozen=True, kw_only=True)
class Options(Question):
    """The keywords of `cram` and `limit`."""

    search: str | Search | type[Search] = "grow"
    steps: Effort | None = None
    start: str | Path | None = None
    bits: int | None = None
    free: int | None = None
    first_token: str = "predicted"
    autocast: str = "none"
    out: str | Path | None = None


class Piece(NamedTuple):
    """Consecutive targets that share a context."""

    names: list[str]
    wanted: Targets
    context: Context


class Request:
    def __init__(self, model: str | Path | Network, tokenizer: Tokenizer, options: Options) -> None:
        self.options, self.search = options, catalogue.chosen(options.search, options.steps)
        self.start = None if options.start is None else Witnesses.load(Path(options.start))
        usual_m = self.start.prompts.shape[1] if self.start else 1
        chat = options.chat == "" or options.chat or False
        self.setup = Setup(
            m=usual_m if options.m in (None, "auto") else options.m,
            context={"before": options.before, "after": options.after, "chat": chat},
            **{name: getattr(options, name) for name in SETUP_KEYS},
        )
        if self.start and not self.search.grows:
            raise SeqreachError(
                f"only grow and typed go on from witnesses, not {self.search.title()}"
            )
        if options.column and options.table is None:
            raise SeqreachError("columns are those of a table, and none was given")
        outputs.check(options.out, options.csv, options.table)
        self.subject = Subject.of(model, tokenizer, options.revision, options.allow_pickle)
        self._frames: dict[Context, Frame] = {}

    def pieces(self, shortest: int, longest: int | None = None, whole: bool = False) -> list[Piece]:
        """Every target, checked, and cut to `longest` tokens. A `whole` one must fit the window."""
        subject, found, pieces = self.subject, [], []
        self._check_fits(shortest, self.setup.context)
        cue = targets.opening(subject.tokenizer) if self.setup.given else []
        for row in self._rows():
            sides = {"before": self.options.before + row.before}
            context = self.setup.context.changed(**sides, after=row.after + self.options.after)
            with _naming(row.place):
                tokens = cue + self._tokens(row, context)
            targets.check_long_enough(row.place, len(tokens), shortest)
            tokens = tokens[:longest]
            if self.options.end:
                tokens += context.ending(subject.tokenizer, subject.name)
            too_long = f"the whole of {row.place} is too long, so give -n"
            with _naming(too_long if whole and not longest else row.place):
                self._check_fits(len(tokens) if whole else shortest, context)
            found.append((context, row.name, tokens[:MAX_TOKENS]))

        is_table = self.options.table is not None
        if not is_table and (twins := targets.twins([tokens for *_, tokens in found])):
            warn(f"{found[twins[0]][1]} and {found[twins[1]][1]} begin with the same text")
        # A sweep over fixed lengths needs all its targets at once.
        size, done = ROWS_A_PIECE if is_table and (self.search.grows or whole) else MAX_TARGETS, 0
        for context, group in groupby(found, key=lambda each: each[0]):
            while some := list(islice(group, size)):
                _, names, tokens_by_row = zip(*some, strict=True)
                wanted = replace(Targets.of(tokens_by_row), first=done)
                pieces.append(Piece(list(names), wanted, context))
                done += len(some)
        return pieces

    @cached_property
    def model(self) -> LanguageModel:
        model = self.subject.load(self.options.device)
        for difference in model.differences:
            warn(difference)
        return model

    def engine(self, context: Context, m: int | None = None) -> Engine:
        setup, options = self.setup.changed(context=context, m=m or self.setup.m), self.options
        progress = options.progress and options.table is None and options.m != "auto"
        tokenizer = self.subject.tokenizer
        return finding.engine_for(self.model, tokenizer, self.search, setup, progress=progress)

    def frame(self, context: Context) -> Frame:
        if context not in self._frames:
            subject, types = self.subject, self.search.types
            frame = context.frame(subject.tokenizer, subject.vocab, subject.name, types)
            self._frames[context] = frame
        return self._frames[context]

    def _check_fits(self, n: int, context: Context) -> None:
        targets.check_fits(self.setup.m, n, self.subject.window, len(self.frame(context)))

    def _rows(self) -> list[Row]:
        options = self.options
        if options.random is not None:
            require_whole("the number of random targets", options.random, 1, MAX_TARGETS)
            pool = targets.ordinary_tokens(self.subject.tokenizer, self.subject.vocab)
            drawn = enumerate(targets.random(pool, options.random, self.setup.seed), 1)
            return [Row(f"random {i}", f"random {i}", tokens) for i, tokens in drawn]
        if options.table is not None:
            found = rows.read(Path(options.table), options.column, options.encoding)
        else:
            texts = _listed(options.texts)
            names = [str(t) if isinstance(t, Path) else f"text {i}" for i, t in enumerate(texts, 1)]
            found = list(map(Row, names, names, texts))
        require_whole("the number of texts", len(found), 1, MAX_TARGETS)
        return found

    def _tokens(self, row: Row, context: Context) -> list[int]:
        """A text that is too long has one token more than the limit."""
        text, tokenizer, frame = row.text, self.subject.tokenizer, self.frame(context)
        if isinstance(text, Path):
            text = readers.read_plain(text, self.options.encoding)
        if isinstance(text, str):
            text = readers.check_unicode(text, row.place)
            text = targets.clean(text) if self.options.collapse_whitespace else text
            tokens = targets.encode(tokenizer, text, MAX_TOKENS + 1)
            for doubt in doubts.about_target(tokenizer, text, tokens, frame):
                warn(f"{row.place} {doubt}")
        elif isinstance(text, list | tuple | range) and all(isinstance(t, Integral) for t in text):
            tokens = list(text[: MAX_TOKENS + 1])
        else:
            raise SeqreachError(f"{row.place} must be a str, a Path or a list of token ids")
        targets.check_known(tokenizer, tokens, self.subject.vocab, row.place)
        return tokens


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except SeqreachError as error:
        raise SeqreachError(error if place in str(error) else f"{place}: {error}") from None


def _listed(texts: object) -> list[object]:
    """One entry a target. Arrays and tensors of token ids become lists."""
    if isinstance(texts, str | Path):
        return [texts]
    if not isinstance(texts, Iterable):
        raise SeqreachError("texts must be strings, paths or lists of token ids")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in texts]
    return [items] if items and all(isinstance(item, Integral) for item in items) else items
