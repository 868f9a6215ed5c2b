"""Fixed text, or the model's chat template, round a prompt."""

from pydantic import Field

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import Tokenizer
from seqreach.settings import Settings
from seqreach.store.witnesses import Frame
from seqreach.texts import files, targets

SLOT = "\ue000"  # a private character that marks the prompt's place in the template's output
MAX_CHARACTERS = 1_000_000  # tokenizing far more than any window holds would only use up memory


def check_size(text: str, what: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise SeqreachError(f"{what} is longer than the limit of {MAX_CHARACTERS:,} characters")


class Context(Settings):
    before: str = Field("", description="Text before the prompt")
    after: str = Field("", description="Text between the prompt and the target")
    chat: bool | str = Field(
        False,
        description="Put the prompt, `before` and `after` in a user's turn of the chat template. "
        "Give `true`, or a system message.",
    )
    prompt_first: bool = Field(
        False,
        description="Put the prompt before everything else, as PEFT does",
        exclude_if=lambda first: not first,
    )

    def __bool__(self) -> bool:
        return bool(self.before or self.after) or self.chat is not False or self.prompt_first

    def frame(self, tokenizer: Tokenizer, vocab: int, model: str, typed: bool = False) -> Frame:
        """The tokens round the prompt. Text that is typed starts as the tokenizer starts it."""
        before, after = (files.check_unicode(t, "the context") for t in (self.before, self.after))
        check_size(before + after, "the context")
        if self.prompt_first and typed:
            raise SeqreachError("prompt_first is for prompts of vectors, and typed has tokens")
        start: list[int] = []
        if self.chat is not False:
            before, _, after = self.in_template(tokenizer, SLOT, model).partition(SLOT)
            after += self._reply_header(tokenizer)
        elif before or typed:
            start = targets.opening(tokenizer)
        if self.prompt_first:
            start, before, after = [], "", targets.decode(tokenizer, start) + before + after
        first, last = tokens_round(tokenizer, before, after)
        targets.check_known(tokenizer, [*first, *last], vocab, "the context")
        return Frame((*start, *first), last, before, after)

    def ending(self, tokenizer: Tokenizer, model: str) -> list[int]:
        """The tokens that stop a reply: the template's, up to its first special one, or EOS."""
        if self.chat is not False:
            text = self.in_template(tokenizer, "a", model, reply=SLOT).partition(SLOT)[2]
            tokens = tokens_round(tokenizer, "", text)[1]
            special = {*tokenizer.all_special_ids, *tokenizer.added_tokens_decoder}
            for count, token in enumerate(tokens, 1):
                if token in special:
                    return list(tokens[:count])
        if tokenizer.eos_token_id is None:
            raise SeqreachError(f"{model} has no token that ends a text, so a target cannot end")
        return [tokenizer.eos_token_id]

    def in_template(
        self, tokenizer: Tokenizer, prompt: str, model: str = "the model", reply: str = ""
    ) -> str:
        if not tokenizer.chat_template:
            raise SeqreachError(f"{model} has no chat template: give text before and after instead")
        turns = [{"role": "user", "content": self.before + prompt + self.after}]
        if isinstance(self.chat, str):
            turns.insert(0, {"role": "system", "content": self.chat})
        if reply:
            turns.append({"role": "assistant", "content": reply})
        try:
            text = tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=not reply
            )
        except Exception as error:  # a template raises what its author chose
            message = f"the chat template of {model} refuses this context: {first_line(error)}"
            raise SeqreachError(message) from error
        if prompt == SLOT and text.count(SLOT) != 1:
            raise SeqreachError(f"the chat template of {model} must show the user's turn once")
        return str(text)

    def tokenize(self, tokenizer: Tokenizer, prompts: list[str]) -> list[list[int]]:
        """What the stock tokenizer makes of each prompt, typed into this context."""
        if self.chat is False:
            return tokenizer([self.before + prompt + self.after for prompt in prompts])["input_ids"]
        header = self._reply_header(tokenizer)
        texts = [self.in_template(tokenizer, prompt) + header for prompt in prompts]
        return tokenizer(texts, add_special_tokens=False)["input_ids"]

    def _reply_header(self, tokenizer: Tokenizer) -> str:
        """What the template writes before each reply, beyond its generation prompt."""
        asking = self.in_template(tokenizer, "a")
        try:
            opening, slot, _ = self.in_template(tokenizer, "a", reply=SLOT).partition(SLOT)
        except SeqreachError:  # it takes no replies
            return ""
        header = opening.removeprefix(asking) if slot and opening.startswith(asking) else ""
        return header if header.strip() else ""  # a space alone belongs to the reply's first token


def tokens_round(tokenizer: Tokenizer, before: str, after: str) -> tuple[tuple[int, ...], ...]:
    texts = [before, after, SLOT, SLOT + after]
    first, last, slot, joined = tokenizer(texts, add_special_tokens=False, verbose=False).input_ids
    if joined[: len(slot)] == slot:  # on its own, some tokenizers would put a space before it
        last = joined[len(slot) :]
    return tuple(first), tuple(last)
