"""Refusals of tokens that are not what the user wrote, and would make a witness claim too much."""

import re
import unicodedata

from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.store.witnesses import Frame
from seqreach.texts import targets
from seqreach.texts.context import SLOT, Context
from seqreach.texts.targets import Tokens

OPEN_THINKING = re.compile(r"<(think|thinking|reasoning)>\s*$")
BY_HAND = "give the template's text as `before` and `after`"


def checked_frame(
    context: Context, tokenizer: Tokenizer, vocab: int, model: str, typed: bool = False
) -> Frame:
    frame = context.frame(tokenizer, vocab, model, typed)
    if (frame.before or frame.after)[:2] == (tokenizer.bos_token_id,) * 2:
        raise SeqreachError(f"the context starts with {tokenizer.bos_token} twice: leave one out")
    if context.chat is False:
        return frame
    shown = frame.before_text + frame.after_text
    if isinstance(context.chat, str) and context.chat.strip() not in shown:
        raise SeqreachError(
            f"the chat template of {model} leaves out the system message: give it as `before`"
        )
    if thinking := OPEN_THINKING.search(frame.after_text):
        raise SeqreachError(
            f"the chat template of {model} ends in <{thinking[1]}>, so a target would be a thought "
            f"and not a reply: {BY_HAND}, and close the thought there"
        )
    return frame


def spelt(tokenizer: Tokenizer, text: str, frame: Frame, most: int) -> Tokens:
    """At most the first `most` tokens of a text, which spell it where it follows this frame."""
    tokens, lead = targets.encode(tokenizer, text, most), list(frame.after)
    if lead:  # some tokenizers put a space before any text, which shows only after other text
        slot, joined = (targets.encode(tokenizer, each, 2 * most) for each in (SLOT, SLOT + text))
        tokens = joined[len(slot) :][:most] if joined[: len(slot)] == slot else tokens
    wanted = unicodedata.normalize("NFC", text)
    # With no context, a text's first space may be the one that decoding drops.
    leads = [lead] if lead else [[], targets.encode(tokenizer, "a")]
    found = [_decoded_after(tokenizer, each, tokens) for each in leads]
    if len(tokens) == most:  # the last may hold half a character
        is_spelt = any(wanted.startswith(each.rstrip("\ufffd")[:-1]) for each in found)
    else:
        is_spelt = wanted in found
    if not is_spelt:
        at = next(
            (at for at, (a, b) in enumerate(zip(wanted, found[0], strict=False)) if a != b), 0
        )
        raise SeqreachError(
            f"the tokenizer cannot spell this text: from character {at + 1}, "
            f"{wanted[at : at + 20]!r} would become {found[0][at : at + 20]!r}"
        )
    return tokens


def _decoded_after(tokenizer: Tokenizer, lead: Tokens, tokens: Tokens) -> str:
    text = targets.decode(tokenizer, lead + tokens).removeprefix(targets.decode(tokenizer, lead))
    return unicodedata.normalize("NFC", text)
