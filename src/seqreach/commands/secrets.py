"""What each prefix of a secret is worth, and the tables for which that would be false."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from seqreach.commands.request import Group, Request
from seqreach.errors import SeqreachError
from seqreach.lm import surprisal
from seqreach.lm.handle import ModelHandle
from seqreach.stats import evidence
from seqreach.store.witnesses import Frame
from seqreach.texts import spelling, targets
from seqreach.texts.rows import Row


class Secret(NamedTuple):
    row: Row
    text: str
    context: str
    spelt: list[int]  # the whole characters after 0, 1, ... of its tokens; its ending has none


def worths(
    request: Request, groups: list[Group], alphabet: str | None, reference: ModelHandle | None
) -> list[np.ndarray]:
    """For each row, the bits of its first 0, 1, ... tokens."""
    secrets = list(_secrets(request, groups))
    for secret in secrets:
        if evidence.is_quoted(secret.text, secret.context, even_if_short=not alphabet):
            raise SeqreachError(
                f"{secret.row.place}: its context quotes its secret, and copying is no evidence"
            )
    if reference:
        return list(_under(reference, request, secrets))
    if alphabet:
        _check_drawn_from(alphabet, secrets)
        return [
            np.array(
                [evidence.worth(secret.text[:n], alphabet, secret.context) for n in secret.spelt]
            )
            for secret in secrets
        ]
    _check_none_starts_another([] if request.wanted.end else secrets)
    return [np.r_[np.zeros(len(secret.spelt) - 1), secret.row.bits] for secret in secrets]


def _secrets(request: Request, groups: list[Group]) -> Iterator[Secret]:
    tokenizer, rows = request.handle.tokenizer, iter(request.rows)
    for group in groups:
        frame = request.frame(group.context)
        ending = len(group.context.ending(tokenizer, "")) if request.wanted.end else 0
        for tokens, length in zip(group.wanted.tokens, group.wanted.lengths, strict=True):
            if length >= targets.MAX_TOKENS:
                raise SeqreachError(f"{next(rows).place}: its secret is too long to be seen whole")
            own = tokens[: length - ending]
            spelt = [targets.characters(tokenizer, own[:n]) for n in range(length + 1)]
            context = frame.before_text + frame.after_text
            yield Secret(next(rows), targets.decode(tokenizer, own), context, spelt)


def _check_drawn_from(alphabet: str, secrets: list[Secret]) -> None:
    texts = [secret.text for secret in secrets]
    for secret in secrets:
        if not evidence.worth(secret.text, alphabet):
            raise SeqreachError(f"{secret.row.place}: its text has no character of the alphabet")
    if start := evidence.shared_start(texts, alphabet):
        raise SeqreachError(
            f"more secrets start with the same {len(start)} characters than chance allows, and a "
            "fixed part would earn evidence for nothing: move it to the column after"
        )
    backwards = [text[::-1] for text in texts]
    is_fixed = any(evidence.shared_place(each, alphabet) is not None for each in (texts, backwards))
    if is_fixed or evidence.shared_start(backwards, alphabet):
        raise SeqreachError(
            "the secrets agree in their middle or their end more than chance allows, and a fixed "
            "part would earn evidence for nothing: cut it off, or give a column bits in place of "
            "--alphabet"
        )
    if missing := evidence.unused(texts, alphabet):
        raise SeqreachError(
            f"{len(missing)} characters of the alphabet are in no secret, so the secrets were not "
            "drawn from all of it: give only the characters that they can have"
        )


def _check_none_starts_another(secrets: list[Secret]) -> None:
    for first, second in pairwise(sorted(secrets, key=lambda secret: secret.text)):
        if second.text != first.text and second.text.startswith(first.text):
            raise SeqreachError(
                f"the secret of {first.row.place} starts that of {second.row.place}, so one output "
                "would count for both: add --end"
            )


def _under(reference: ModelHandle, request: Request, secrets: list[Secret]) -> Iterator[np.ndarray]:
    """The surprisal of those of the reference's own tokens that each prefix covers."""
    model, tokenizer = reference.load(request.choice.device), reference.tokenizer
    for secret in secrets:
        context = targets.encode(tokenizer, secret.context)
        own = spelling.spelt(
            tokenizer, secret.text, Frame(after=tuple(context)), targets.MAX_TOKENS
        )
        if len(context) + len(own) > model.room(1):
            raise SeqreachError(f"{secret.row.place} is too long for the window of {model.name}")
        tokens = torch.tensor(context + own, device=model.device)
        bits = np.r_[0, surprisal.unprompted(model, tokenizer, tokens)[len(context) :].cumsum()]
        lengths = [len(targets.decode(tokenizer, context + own[:n])) for n in range(len(own) + 1)]
        ends = np.maximum.accumulate(lengths[1:]) - lengths[0]
        yield bits[np.searchsorted(ends.clip(min=1), secret.spelt, side="right")]
