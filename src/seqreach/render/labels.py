"""Readable names for tokens, in characters that every font and format of ours can show."""

import unicodedata

from seqreach.libraries import Tokenizer

NAMED = {"\n": "newline", "\t": "tab", "\r": "return", " ": "space", "\ufffd": "partial character"}
GREEK_AND_CYRILLIC = "αβγδεζηθικλμνξοπρστυφχψω" + "".join(map(chr, range(0x410, 0x450)))
MAX_CHARACTERS = 24


def code_point(character: str) -> str:
    name = unicodedata.name(character, "").lower()
    described = name and not name.endswith(f"{ord(character):x}")  # CJK names just repeat the code
    return f"<{name}>" if described else f"<U+{ord(character):04X}>"


def readable(text: str) -> str:
    """The text, with each character that might not print replaced by its name."""
    return "".join(map(_readable, text))


def _readable(character: str) -> str:
    if " " <= character <= "~" or "À" <= character <= "ÿ" or character in GREEK_AND_CYRILLIC:
        return character
    return f"<{NAMED[character]}>" if character in NAMED else code_point(character)


def token_label(text: str) -> str:
    """The quotation marks show leading spaces, and keep a spreadsheet from seeing a formula."""
    if text and text == text[0] * len(text) and text[0] in NAMED:
        return NAMED[text[0]] + (f" × {len(text)}" if len(text) > 1 else "")
    shortened = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}..."
    return f"“{readable(shortened)}”"


def label_of(tokenizer: Tokenizer, token: int) -> str:
    if token >= len(tokenizer):
        return f"unused row {token}"
    return token_label(tokenizer.decode([token], clean_up_tokenization_spaces=False))
