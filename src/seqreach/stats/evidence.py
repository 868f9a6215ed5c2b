"""How surely a model holds a random secret, by the paper's counting argument.

2^B prompts that were fixed beforehand have at most 2^B greedy outputs. So the chance that one of
them starts with H bits of an independent secret is at most 2^(B - H), however hard we search.
"""

import math
from difflib import SequenceMatcher
from itertools import pairwise
from os.path import commonprefix

from seqreach.errors import SeqreachError

# The ladder is fixed: no prompt, and then this many free coordinates on a grid of 2 bits.
RUNGS = (0, 8, 16, 32, 64, 128, 256, 512)
GRID_BITS = 2
TABLES_A_FALSE_ALARM = 100
# A table is refused if random secrets would look like it less than once in 2^14 times.
UNLIKELY_BITS = 14


def evidence(reached_bits: float, free: int) -> float:
    """Every rung counts as a try, even one that is skipped."""
    return reached_bits - GRID_BITS * free - math.log2(len(RUNGS))


def needed(rows: int) -> float:
    """The evidence at which a row is known."""
    return math.log2(TABLES_A_FALSE_ALARM * rows)


def vectors(free: int, dim: int) -> int:
    return math.ceil(free / dim)


def worth(text: str, alphabet: str) -> float:
    """Other characters are worth nothing."""
    letters = set(alphabet)
    return sum(character in letters for character in text) * math.log2(len(letters))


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

    def bits_against_chance(start: str) -> float:
        count = sum(secret.startswith(start) for secret in different)
        return (count - 1) * worth(start, alphabet) - math.log2(math.comb(len(different), count))

    start = max(starts, key=bits_against_chance, default="")
    tries = math.log2(len(starts) or 1)
    return start if start and bits_against_chance(start) > UNLIKELY_BITS + tries else ""


def is_quoted(secret: str, context: str, bits: float = 0) -> bool:
    """Whole, or in a longer piece than chance allows for a secret of this many random bits."""
    secret, context = (
        "".join(filter(str.isalnum, each.casefold())) or each for each in (secret, context)
    )
    piece = SequenceMatcher(None, context, secret, autojunk=False).find_longest_match().size
    places = math.log2(len(secret) * len(context) or 1)
    return piece == len(secret) or bits * piece / len(secret) > UNLIKELY_BITS + places
