"""Readable names for tokens, in characters that every font and format of ours can show."""

import unicodedata
from functools import cache
from itertools import groupby
from pathlib import Path

from seqreach.errors import warn
from seqreach.libraries import Tokenizer

NAMED = {"\n": "newline", "\t": "tab", "\r": "return", " ": "space", "\ufffd": "partial character"}
GREEK_AND_CYRILLIC = "αβγδεζηθικλμνξοπρστυφχψω" + "".join(map(chr, range(0x410, 0x450)))
MAX_CHARACTERS = 24
MAX_RUNS = 4  # of whitespace, in a token that is named by them


def code_point(character: str) -> str:
    name = unicodedata.name(character, "").lower()
    described = name and not name.endswith(f"{ord(character):x}")  # CJK names just repeat the code
    return f"<{name}>" if described else f"<U+{ord(character):04X}>"


def readable(text: str) -> str:
    """A user's text as typed, as far as the font of figures has its letters."""
    lacking = [c for c in dict.fromkeys(text) if c not in NAMED and not _can_be_set(c)]
    if lacking:
        warn(f"no bundled font has {''.join(lacking)!r}, so the report shows code points instead")
    return "".join(_readable(c) if c in NAMED or c in lacking else c for c in text)


def font_file() -> Path:
    import matplotlib  # a machine that only measures may lack it

    return Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")


@cache
def _letters() -> set[int]:
    from matplotlib.ft2font import FT2Font

    return set(FT2Font(str(font_file())).get_charmap())


def _can_be_set(character: str) -> bool:
    return character.isprintable() and (character.isascii() or ord(character) in _letters())


def spelt_out(text: str) -> str:
    """Tokens' text, with each character that could pass for another replaced by its name."""
    return "".join(map(_readable, text))


def _readable(character: str) -> str:
    if " " <= character <= "~" or "À" <= character <= "ÿ" or character in GREEK_AND_CYRILLIC:
        return character
    return f"<{NAMED[character]}>" if character in NAMED else code_point(character)


def token_label(text: str) -> str:
    """The quotation marks show leading spaces, and keep a spreadsheet from seeing a formula."""
    runs = [(character, len(list(run))) for character, run in groupby(text)]
    if 0 < len(runs) <= MAX_RUNS and set(text) <= NAMED.keys():
        return " + ".join(NAMED[c] + (f" × {count}" if count > 1 else "") for c, count in runs)
    shortened = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}..."
    return f"“{spelt_out(shortened)}”"


def label_of(tokenizer: Tokenizer, token: int) -> str:
    if token >= len(tokenizer):
        return f"unused row {token}"
    return token_label(tokenizer.decode([token], clean_up_tokenization_spaces=False))
