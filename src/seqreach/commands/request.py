"""What `cram` and `limit` are asked: their options, checked, and their targets."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path

from seqreach.errors import SeqreachError, require_whole, warn
from seqreach.libraries import Network, Tokenizer
from seqreach.lm.subject import Subject
from seqreach.search import catalogue, finding
from seqreach.search.base import Effort, Search, Setup
from seqreach.search.engine import Engine
from seqreach.stages.cramming.settings import MAX_TARGETS
from seqreach.store import formats
from seqreach.store.witnesses import Frame, Witnesses
from seqreach.texts import doubts, readers, targets
from seqreach.texts.targets import MAX_TOKENS, Targets


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `cram` and `limit`."""

    search: str | Search | type[Search]
    texts: str | Path | Iterable[object] | None = None
    random: int | None = None
    m: int | None = None  # 1, or that of `start`
    steps: Effort | None = None
    start: str | Path | None = None
    seed: int = 0
    first_token: str = "predicted"
    autocast: str = "none"
    before: str = ""
    after: str = ""
    chat: bool | str = False
    collapse_whitespace: bool = False
    encoding: str | None = None
    out: str | Path | None = None
    revision: str | None = None
    device: str | None = None
    allow_pickle: bool = False
    progress: bool = True


class Request:
    def __init__(self, model: str | Path | Network, tokenizer: Tokenizer, options: Options) -> None:
        self.options, self.search = options, catalogue.chosen(options.search, options.steps)
        self.start = None if options.start is None else Witnesses.load(Path(options.start))
        usual_m = self.start.prompts.shape[1] if self.start else 1
        self.setup = Setup(
            m=usual_m if options.m is None else options.m,
            seed=options.seed,
            first_token=options.first_token,
            autocast=options.autocast,
            context={
                "before": options.before,
                "after": options.after,
                "chat": options.chat == "" or options.chat or False,
            },
        )
        if self.start and not self.search.grows:
            raise SeqreachError(
                f"only grow and typed go on from witnesses, not {self.search.title()}"
            )
        if options.out is not None:
            check_output(Path(options.out))
        self.subject = Subject.of(model, tokenizer, options.revision, options.allow_pickle)

    def targets(self, shortest: int) -> tuple[list[str], Targets]:
        """Their names and tokens. A text that is too long has one token more than the limit."""
        tokenizer, count = self.subject.tokenizer, self.options.random
        self.check_fits(shortest)
        if count is not None:
            require_whole("the number of random targets", count, 1, MAX_TARGETS)
            pool = targets.ordinary_tokens(tokenizer, self.subject.vocab)
            rows = targets.random(pool, count, self.setup.seed)
            names = [f"random {number}" for number in range(1, count + 1)]
        else:
            texts = _listed(self.options.texts)
            require_whole("the number of texts", len(texts), 1, MAX_TARGETS)
            names = [str(t) if isinstance(t, Path) else f"text {i}" for i, t in enumerate(texts, 1)]
            rows = list(map(self._tokens, names, texts))
            if twins := targets.twins(rows):
                warn(f"{names[twins[0]]} and {names[twins[1]]} begin with the same text")
        wanted = targets.with_cue(rows, tokenizer, self.setup.first_token)
        for name, length in zip(names, wanted.lengths, strict=True):
            targets.check_long_enough(name, length, shortest)
        return names, wanted

    def check_fits(self, n: int) -> None:
        targets.check_fits(self.setup.m, n, self.subject.window, len(self._frame))

    def engine(self) -> Engine:
        model, tokenizer = self.subject.load(self.options.device), self.subject.tokenizer
        for difference in model.differences:
            warn(difference)
        progress = self.options.progress
        return finding.engine_for(model, tokenizer, self.search, self.setup, progress=progress)

    @cached_property
    def _frame(self) -> Frame:
        subject, context = self.subject, self.setup.context
        return context.frame(subject.tokenizer, subject.vocab, subject.name, self.search.types)

    def _tokens(self, name: str, text: object) -> list[int]:
        if isinstance(text, Path):
            text = readers.read_plain(text, self.options.encoding)
        if isinstance(text, str):
            text = readers.check_unicode(text, name)
            text = targets.clean(text) if self.options.collapse_whitespace else text
            tokens = targets.encode(self.subject.tokenizer, text, MAX_TOKENS + 1)
            for doubt in doubts.about_target(self.subject.tokenizer, text, tokens, self._frame):
                warn(f"{name} {doubt}")
        elif isinstance(text, list | tuple | range) and all(isinstance(t, Integral) for t in text):
            tokens = list(text[: MAX_TOKENS + 1])
        else:
            raise SeqreachError(f"{name} must be a str, a Path or a list of token ids")
        targets.check_known(self.subject.tokenizer, tokens, self.subject.vocab, name)
        return tokens


def _listed(texts: object) -> list[object]:
    """One entry a target. Arrays and tensors of token ids become lists."""
    if isinstance(texts, str | Path):
        return [texts]
    if not isinstance(texts, Iterable):
        raise SeqreachError("texts must be strings, paths or lists of token ids")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in texts]
    return [items] if items and all(isinstance(item, Integral) for item in items) else items


def check_output(path: Path) -> None:
    if path.suffix != ".safetensors":
        raise SeqreachError(f"{path}: the witness file's name must end in .safetensors")
    formats.check_writable(path)
    if path.exists():
        try:
            Witnesses.load(path)
        except SeqreachError:
            raise SeqreachError(f"{path} exists and is not a witness file, so it is kept") from None
