"""Target sequences. Each is long, and a cell takes its first n tokens."""

import re
import unicodedata
from itertools import islice
from typing import Any

import numpy as np

from seqreach.errors import SeqreachError

MAX_TOKENS = 4096
# A span starts where this much text is still ahead, or in the first quarter of a shorter text.
SPAN_CHARACTERS = 8 * MAX_TOKENS
SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMrs)(?<!\b[DS][rt])(?<!\b[A-Z])[.!?]['\"’”]? |[。！？]")

Tokens = list[int]


def clean(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def encode(tokenizer: Any, text: str) -> Tokens:
    """The first tokens of a text. The name of a special token in it stays text."""
    encoded = tokenizer(
        text[: 2 * SPAN_CHARACTERS],
        add_special_tokens=False,
        split_special_tokens=True,
        verbose=False,
    )
    return encoded["input_ids"][:MAX_TOKENS]


def sentence_starts(text: str) -> list[int]:
    last = max(len(text) - SPAN_CHARACTERS, len(text) // 4)
    ends = (match.end() for match in SENTENCE_END.finditer(text, 0, last))
    return [0, *(start for start in ends if not text[start].islower())]


def natural(tokenizer: Any, documents: list[str], count: int, seed: int) -> list[Tokens]:
    """Spans from distinct sentences, dealt from the shuffled documents in turn."""
    order = np.random.default_rng(seed).permutation(len(documents))
    texts = list(islice(filter(None, (clean(documents[index]) for index in order)), count))
    spans = [
        (turn, index, start)
        for index, text in enumerate(texts)
        for turn, start in enumerate(
            np.random.default_rng([seed, index]).permutation(sentence_starts(text))[:count]
        )
    ]
    if len(spans) < count:
        raise SeqreachError(f"the text is too short: it gives {len(spans)} targets of {count}")
    return [
        encode(tokenizer, texts[index][start : start + 2 * SPAN_CHARACTERS])
        for _, index, start in sorted(spans)[:count]
    ]


def ordinary_tokens(tokenizer: Any, subset: int | None = None) -> np.ndarray:
    """Token ids that are not special, added or padding; the lowest `subset` of them if given."""
    excluded = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
    tokens = np.array(sorted(set(tokenizer.get_vocab().values()) - excluded))
    if subset is not None and subset > len(tokens):
        raise SeqreachError(f"subset {subset} exceeds the {len(tokens)} ordinary tokens")
    return tokens[:subset]


def random(pool: np.ndarray, count: int, seed: int) -> list[Tokens]:
    return [
        np.random.default_rng([seed, index]).choice(pool, MAX_TOKENS).tolist()
        for index in range(count)
    ]


def words(tokenizer: Any, word_list: list[str], count: int, seed: int) -> list[Tokens]:
    if len(word_list) < 2:
        raise SeqreachError("the word list holds fewer than two words")
    picks = random(np.arange(len(word_list)), count, seed)
    return [encode(tokenizer, " ".join(word_list[i] for i in pick)) for pick in picks]


def cue(tokenizer: Any, first_token: str) -> Tokens:
    """What stands before a target: the BOS token, if one is given and the tokenizer adds it."""
    if first_token == "predicted":
        return []
    bos = [tokenizer.bos_token_id]
    return bos if tokenizer("a")["input_ids"][:1] == bos else []


def stack(targets: list[Tokens], prefix: Tokens) -> np.ndarray:
    """[targets, length], cut to the shortest."""
    shortest = min(map(len, targets))
    return np.array([prefix + target[:shortest] for target in targets], dtype=np.int64)


def check_fits(m: int, n: int, window: int, available: int, what: str) -> None:
    if m + n > window:
        raise SeqreachError(f"m + n = {m + n} is beyond the model's context window of {window}")
    if n > MAX_TOKENS:
        raise SeqreachError(f"n = {n} is beyond the limit of {MAX_TOKENS} tokens")
    if n > available:
        raise SeqreachError(f"{what} is too short: {available} tokens, and n = {n}")
