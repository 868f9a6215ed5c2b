"""Where the tokens that are measured may not be what the user meant."""

import re
from collections.abc import Iterator

from seqreach.libraries import Tokenizer
from seqreach.store.witnesses import Frame
from seqreach.texts import targets
from seqreach.texts.context import Context

OPEN_THINKING = re.compile(r"<(think|thinking|reasoning)>\s*$")


def about_context(tokenizer: Tokenizer, context: Context, frame: Frame) -> Iterator[str]:
    if frame.before[:2] == (tokenizer.bos_token_id,) * 2:
        yield f"the context starts with {tokenizer.bos_token} twice: leave it out of your text"
    if context.chat is False:
        return
    shown = frame.before_text + frame.after_text
    if isinstance(context.chat, str) and context.chat.strip() not in shown:
        yield "the chat template leaves out the system message, so the model never sees it"
    if thinking := OPEN_THINKING.search(frame.after_text):
        yield f"the chat template ends in <{thinking[1]}>, so a target is a thought, not a reply"


def about_target(tokenizer: Tokenizer, text: str, tokens: list[int], frame: Frame) -> Iterator[str]:
    if tokenizer.unk_token_id in tokens and tokenizer.unk_token not in text:
        yield f"has letters that the tokenizer lacks: the target has {tokenizer.unk_token} for them"
    lead = list(frame.after[-1:])
    spelt = targets.decode(tokenizer, lead + tokens[:8])
    spelt = spelt.removeprefix(targets.decode(tokenizer, lead))
    if lead and spelt.startswith(" ") and not text[:1].isspace():
        yield "gets a space before it, which this tokenizer adds to the start of any text"
