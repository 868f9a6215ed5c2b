"""How surely a model holds a random secret, by the paper's counting argument.

2^B prompts that were fixed beforehand have at most 2^B greedy outputs. So the chance that one of
them starts with H bits of an independent secret is at most 2^(B - H), however hard we search.
"""

import math
from collections import Counter
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest
from os.path import commonprefix

from seqreach.errors import SeqreachError

# The ladder is fixed: no prompt, and then this many free coordinates on a grid of 2 bits.
RUNGS = (0, 8, 16, 32, 64, 128, 256, 512)
GRID_BITS = 2
TABLES_A_FALSE_ALARM = 100
# A table is refused if random secrets would look like it less than once in 2^14 times.
UNLIKELY_BITS = 14
COPIED_BITS = 8  # a piece that is worth this much, and stands in the context, earns nothing
QUOTED_CHARACTERS = 8


def evidence(reached_bits: float, free: int) -> float:
    """Every rung counts as a try, even one that is skipped."""
    return reached_bits - GRID_BITS * int(free) - math.log2(len(RUNGS))


def needed(rows: int) -> float:
    """The evidence at which a row is known."""
    return math.log2(TABLES_A_FALSE_ALARM * rows)


def vectors(free: int, dim: int) -> int:
    return math.ceil(free / dim)


def worth(text: str, alphabet: str, context: str = "") -> float:
    """Other characters are worth nothing, and so is what the context gives away."""
    letters = set(alphabet)
    each = math.log2(len(letters))
    own = [character.casefold() for character in text if character in letters]
    given = [character for character in context.casefold() if character in alphabet.casefold()]
    size = max(2, math.ceil(COPIED_BITS / each))
    pieces = {tuple(given[at : at + size]) for at in range(len(given) - size + 1)}
    starts = (at for at in range(len(own)) if tuple(own[at : at + size]) in pieces)
    copied = {at for start in starts for at in range(start, start + size)}
    return (len(own) - len(copied)) * each


def check_alphabet(alphabet: object) -> None:
    if not isinstance(alphabet, str) or len(set(alphabet)) < 2:
        raise SeqreachError("an alphabet is a text of two or more different characters")
    if any(each in alphabet for each in ("0-9", "a-z", "A-Z", "a-f", "A-F")):
        raise SeqreachError("an alphabet has no ranges: write each character, as in 0123456789")


def unused(secrets: list[str], alphabet: str) -> str:
    """The characters that never occur, if that is too unlikely for uniform draws."""
    letters = set(alphabet)
    drawn = [character for secret in set(secrets) for character in secret if character in letters]
    used = len(set(drawn))
    bits = len(drawn) * math.log2(len(letters) / used) - math.log2(math.comb(len(letters), used))
    return "".join(sorted(letters.difference(drawn))) if bits > UNLIKELY_BITS else ""


def shared_start(secrets: list[str], alphabet: str) -> str:
    """A start that more secrets share than chance allows, if there is one."""
    different = sorted(set(secrets))
    starts = sorted({commonprefix(pair) for pair in pairwise(different)})  # noqa: RUF071

    def surprise(start: str) -> float:
        count = sum(secret.startswith(start) for secret in different)
        return _surprise(worth(start, alphabet), count, len(different))

    start = max(starts, key=surprise, default="")
    return start if start and surprise(start) > UNLIKELY_BITS + math.log2(len(starts)) else ""


def shared_place(secrets: list[str], alphabet: str) -> int | None:
    """The first place at which more secrets have the same character than chance allows."""
    columns = list(zip_longest(*set(secrets), fillvalue=None))
    for place, column in enumerate(columns):
        counts = Counter(each for each in column if each is not None and each in alphabet)
        for character, count in counts.most_common(1):
            surprise = _surprise(worth(character, alphabet), count, counts.total())
            if surprise > UNLIKELY_BITS + math.log2(len(columns)):
                return place
    return None


def _surprise(bits: float, count: int, secrets: int) -> float:
    """In bits, at least: that `count` of the secrets agree in a part that is worth `bits`."""
    return (count - 1) * bits - math.log2(math.comb(secrets, count))


def is_quoted(secret: str, context: str, even_if_short: bool) -> bool:
    """Whether half of it stands there in one piece. A short secret may do so by chance."""
    secret, context = (
        "".join(filter(str.isalnum, each.casefold())) or each for each in (secret, context)
    )
    piece = SequenceMatcher(None, context, secret, autojunk=False).find_longest_match().size
    is_whole = even_if_short and piece == len(secret)
    return is_whole or piece >= max(QUOTED_CHARACTERS, len(secret) / 2)
