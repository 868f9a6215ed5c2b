"""Prompts whose text the stock tokenizer turns back into the same ids, in their context."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.store.witnesses import Frame
from seqreach.texts import targets
from seqreach.texts.context import Context
from seqreach.texts.targets import Tokens

TRIES_PER_TOKEN = 50


@dataclass
class Typable:
    tokenizer: Tokenizer
    vocab: int
    context: Context
    frame: Frame

    @cached_property
    def pool(self) -> Tensor:
        """The ordinary tokens that are whole characters."""
        ordinary = targets.ordinary_tokens(self.tokenizer, self.vocab)
        shown = targets.typed(self.tokenizer, ordinary[:, None].tolist(), Frame())
        return torch.tensor(ordinary[["\ufffd" not in text for text in shown]])

    @cached_property
    def _members(self) -> set[int]:
        return set(self.pool.tolist())

    def draw(self, count: int, generator: torch.Generator) -> Tokens:
        return self.pool[torch.randint(len(self.pool), (count,), generator=generator)].tolist()

    def among(self, prompts: list[Tokens]) -> list[Tokens]:
        return [ids for ids, sound in zip(prompts, self._check(prompts), strict=True) if sound]

    def near(self, wishes: list[Tokens], generator: torch.Generator) -> list[Tokens]:
        """Each wish, typed from the left, with a uniform token for any that cannot follow."""
        m, done = len(wishes[0]), []
        going: list[tuple[Tokens, Tokens]] = [([], list(wish)) for wish in wishes]
        for _ in range(TRIES_PER_TOKEN * m):
            sound = self._check([wish[: len(ids) + 1] for ids, wish in going])
            for (ids, wish), fits, other in zip(
                going, sound, self.draw(len(going), generator), strict=True
            ):
                if fits and wish[len(ids)] in self._members:
                    ids.append(wish[len(ids)])
                else:
                    wish[len(ids)] = other
            done += [ids for ids, _ in going if len(ids) == m]
            going = [(ids, wish) for ids, wish in going if len(ids) < m]
            if len(going) <= len(done) / 10:  # a few may have typed themselves into a corner
                break
        return done or self.refuse(m)

    def refuse(self, m: int) -> NoReturn:
        raise SeqreachError(
            f"found no prompt of {m} tokens that tokenizes back to itself in this context: "
            + self._obstacle()
        )

    def _obstacle(self) -> str:
        tokenizer = self.tokenizer
        if self.context.chat is False and tokenizer("a").input_ids[-1] == tokenizer.eos_token_id:
            return f"the tokenizer appends its EOS token, {tokenizer.eos_token}, to every text"
        last = targets.decode(tokenizer, self.frame.before[-1:])
        ids = tokenizer(last + "a", add_special_tokens=False).input_ids
        if last and targets.decode(tokenizer, ids).endswith(f"{last} a"):
            return f"the tokenizer puts a space after the special token {last}"
        return "its text may merge with the prompt's, so end it at a whole word or line"

    def _check(self, prompts: list[Tokens]) -> list[bool]:
        if not prompts:
            return []
        typed = targets.typed(self.tokenizer, prompts, self.frame)
        pairs = zip(prompts, self.context.tokenize(self.tokenizer, typed), strict=True)
        return [back == [*self.frame.before, *ids, *self.frame.after] for ids, back in pairs]
