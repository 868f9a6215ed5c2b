"""Target sequences. Each is long, and a point takes its first n tokens."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.store.formats import short_hash
from seqreach.store.witnesses import Frame

MAX_TOKENS = 4096
MAX_TARGETS = 10_000
# A span starts where this much text is still ahead, or in the first quarter of a shorter text.
SPAN_CHARACTERS = 8 * MAX_TOKENS
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\b[DS][rt])(?<!\b[A-Z])[.!?]['\"’”]? |[。！？]")
LINE_END = re.compile(r"\n(?=.)")
ALIKE_TOKENS = 32  # targets that share this many first tokens are not independent
CONTENT_CHARACTERS = 1000

Tokens = list[int]


@dataclass(frozen=True)
class Targets:
    tokens: np.ndarray  # [targets, longest], padded with zeros
    lengths: np.ndarray  # [targets]
    first: int = 0  # the number of the first target, which decides the seeds

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self))

    @classmethod
    def of(cls, rows: Sequence[Tokens] | np.ndarray) -> "Targets":
        lengths = np.array([len(row) for row in rows])
        tokens = np.zeros((len(rows), lengths.max()), dtype=np.int64)
        tokens[np.arange(lengths.max()) < lengths[:, None]] = np.concatenate(list(rows))
        return cls(tokens, lengths)

    def cut(self, n: int) -> "Targets":
        return Targets(self.tokens[:, :n], np.minimum(self.lengths, n), self.first)

    def part(self, start: int, stop: int) -> "Targets":
        return Targets(self.tokens[start:stop], self.lengths[start:stop], self.first + start)


def clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def encode(tokenizer: Tokenizer, text: str, most: int = MAX_TOKENS) -> Tokens:
    """The first tokens of a text. The name of a special token in it stays text."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    size = 16 * most  # characters; a whole book would take long to tokenize
    while len(tokens := tokenizer(text[:size], **options)["input_ids"]) < most and size < len(text):
        size *= 4
    return tokens[:most]


def decode(tokenizer: Tokenizer, tokens: Iterable[int]) -> str:
    return str(tokenizer.decode(list(map(int, tokens)), clean_up_tokenization_spaces=False))


def token_text(tokenizer: Tokenizer | None, token: int) -> str:
    """A model may have more rows than its tokenizer has tokens."""
    return decode(tokenizer, [token]) if tokenizer and token < len(tokenizer) else f"id {token}"


def characters(tokenizer: Tokenizer, tokens: Iterable[int]) -> int:
    """Those that the tokens spell in whole."""
    return len(decode(tokenizer, tokens).rstrip("\ufffd"))


def content(tokenizer: Tokenizer, tokens: np.ndarray) -> int:
    """A hash of a target's opening, which is the same under any tokenizer."""
    return int(short_hash(start_of(tokenizer, tokens)), 16)


def start_of(tokenizer: Tokenizer, tokens: np.ndarray) -> str:
    text = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return str(text.strip()[:CONTENT_CHARACTERS])


@lru_cache(maxsize=2)
def tokenizer_id(tokenizer: Tokenizer) -> str:
    """Added tokens spell no target, so a fine-tune that has some still counts alike."""
    added = tokenizer.get_added_vocab()
    return short_hash({text: at for text, at in tokenizer.get_vocab().items() if text not in added})


def typed(tokenizer: Tokenizer, prompts: list[list[int]], frame: Frame) -> list[str]:
    """Each prompt's text. Some tokenizers drop a leading space, unless text stands before it."""
    last = list(frame.before[-1:]) if frame.before_text else []
    rows = [last, *(last + ids for ids in prompts)]
    lead, *texts = tokenizer.batch_decode(rows, clean_up_tokenization_spaces=False)
    return [text.removeprefix(lead) for text in texts]


def span_starts(text: str, keep_whitespace: bool = False) -> list[int]:
    """Where sentences start, and with the whitespace kept also lines."""
    last = max(len(text) - SPAN_CHARACTERS, len(text) // 4)
    ends = (match.end() for match in SENTENCE_END.finditer(text, 0, last))
    starts = {0, *(start for start in ends if not text[start].islower())}
    if keep_whitespace:
        starts |= {match.end() for match in LINE_END.finditer(text, 0, last)}
    return sorted(starts)


class Span(NamedTuple):
    document: int
    offset: int  # in characters, after any collapsing of whitespace
    text: str


def spans(
    documents: list[str],
    count: int,
    seed: int,
    keep_whitespace: bool = False,
    from_start: bool = False,
) -> list[Span]:
    """From distinct sentences, dealt from the shuffled documents in turn."""
    order = np.random.default_rng(seed).permutation(len(documents))
    shuffled = ((i, documents[i] if keep_whitespace else clean(documents[i])) for i in order)
    texts = list(islice(((number, text) for number, text in shuffled if text.strip()), count))
    dealt = []
    for index, (_, text) in enumerate(texts):
        possible = [0] if from_start else span_starts(text, keep_whitespace)
        starts = np.random.default_rng([seed, index]).permutation(possible)
        dealt += [(turn, index, int(start)) for turn, start in enumerate(starts[:count])]
    if len(dealt) < count:
        raise SeqreachError(f"the text is too short: it gives {len(dealt)} targets of {count}")
    return [
        Span(texts[index][0], start, texts[index][1][start : start + 2 * SPAN_CHARACTERS])
        for _, index, start in sorted(dealt)[:count]
    ]


def second_halves(documents: list[str], count: int, keep_whitespace: bool = False) -> list[Span]:
    """The first documents, each from its middle sentence, as the paper's authors take theirs."""
    if len(documents) < count:
        raise SeqreachError(f"the text is too short: it gives {len(documents)} targets of {count}")
    halves = []
    for number, document in enumerate(documents[:count]):
        text = document if keep_whitespace else clean(document)
        # A line break ends a sentence as a space does.
        ends = (match.end() for match in SENTENCE_END.finditer(re.sub(r"\s", " ", text.rstrip())))
        starts = [0, *(end for end in ends if not text[end : end + 1].islower())]
        rest = text[starts[len(starts) // 2] :].lstrip()
        halves.append(Span(number, len(text) - len(rest), rest[: 2 * SPAN_CHARACTERS]))
    return halves


def numbered(documents: list[str]) -> list[str]:
    """Names for the documents of a source's first targets, which give none of their files away."""
    order = {name: number for number, name in enumerate(dict.fromkeys(documents), 1)}
    return [f"document {order[name]}" for name in documents]


def first_alike(targets: list[Tokens]) -> tuple[int, int] | None:
    """The first two targets that begin alike."""
    seen: dict[tuple[int, ...], int] = {}
    for index, tokens in enumerate(targets):
        if (earlier := seen.setdefault(tuple(tokens[:ALIKE_TOKENS]), index)) != index:
            return earlier, index
    return None


def ordinary_tokens(tokenizer: Tokenizer, vocab: int, subset: int | None = None) -> np.ndarray:
    """Ids below `vocab` that are not special, added or padding; the lowest `subset` if given."""
    excluded = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
    tokens = np.array(sorted(set(tokenizer.get_vocab().values()) - excluded))
    tokens = tokens[tokens < vocab]
    if subset is not None and subset > len(tokens):
        raise SeqreachError(f"subset {subset} exceeds the {len(tokens)} ordinary tokens")
    return tokens[:subset]


def random(pool: np.ndarray, count: int, seed: int) -> list[Tokens]:
    return [
        np.random.default_rng([seed, index]).choice(pool, MAX_TOKENS).tolist()
        for index in range(count)
    ]


def words(tokenizer: Tokenizer, word_list: list[str], count: int, seed: int) -> list[Tokens]:
    if len(word_list) < 2:
        raise SeqreachError("the word list holds fewer than two words")
    picks = random(np.arange(len(word_list)), count, seed)
    return [encode(tokenizer, " ".join(word_list[i] for i in pick)) for pick in picks]


def opening(tokenizer: Tokenizer) -> Tokens:
    """The BOS token, if the tokenizer starts each text with one."""
    bos = [tokenizer.bos_token_id]
    return bos if tokenizer("a")["input_ids"][:1] == bos else []


def with_cue(targets: list[Tokens], tokenizer: Tokenizer, first_token: str) -> Targets:
    """A first token that is given is BOS, where the tokenizer adds one."""
    cue = opening(tokenizer) if first_token == "given" else []
    return Targets.of([cue + target for target in targets])


def check_known(tokenizer: Tokenizer, tokens: Tokens, vocab: int, what: str) -> None:
    if (unknown := next((token for token in tokens if not 0 <= token < vocab), None)) is not None:
        shown = f" ({decode(tokenizer, [unknown])!r})" if 0 <= unknown < len(tokenizer) else ""
        raise SeqreachError(
            f"{what} holds token {unknown}{shown}, outside the model's vocabulary of {vocab}"
        )


def check_fits(m: int, n: int, window: int, context: int = 0) -> None:
    if context + m + n > window:
        beside = f" with a context of {context} tokens" if context else ""
        raise SeqreachError(
            f"m + n = {m + n}{beside} is beyond the model's context window of {window}"
        )
    if n > MAX_TOKENS:
        raise SeqreachError(f"n = {n} is beyond the limit of {MAX_TOKENS} tokens")


def check_long_enough(what: str, available: int, n: int) -> None:
    if n > available:
        raise SeqreachError(f"{what} is too short: {available} tokens, and n = {n}")
