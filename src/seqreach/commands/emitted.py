"""What prompts really emit of their targets."""

from dataclasses import replace

import numpy as np
import torch

from seqreach.libraries import Tokenizer
from seqreach.search import witness
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses, WrongToken
from seqreach.texts import targets
from seqreach.texts.targets import Targets


def add(engine: Engine, witnesses: Witnesses, wanted: Targets) -> None:
    """How far each prompt is right, that text, and the first token that it gets wrong."""
    known = witnesses.statistics
    if "emitted" not in known:  # a growing search has already decoded each prompt to its end
        right, emitted = wanted.lengths.copy(), np.full(len(wanted), -1)
        if (failed := ~witnesses.success).any():
            claims = witness.Claims.of(engine.model, replace(witnesses, lengths=wanted.lengths))
            decoded = witness.judge(engine.model, claims.select(torch.tensor(failed)))
            right[failed], emitted[failed] = decoded.lengths.cpu(), decoded.emitted.cpu()
        known |= {"reached": right, "emitted": emitted}
    witnesses.details["texts"] = texts(engine.tokenizer, witnesses)
    witnesses.details["wrong"] = wrong_tokens(engine.tokenizer, witnesses)


def texts(tokenizer: Tokenizer, witnesses: Witnesses) -> list[str]:
    rows = zip(witnesses.tokens, witnesses.reaches, strict=True)
    return [targets.decode(tokenizer, tokens[:reach]) for tokens, reach in rows]


def wrong_tokens(tokenizer: Tokenizer, witnesses: Witnesses) -> list[WrongToken | None]:
    rows = zip(witnesses.tokens, witnesses.reaches, witnesses.statistics["emitted"], strict=True)
    return [
        wrong_token(tokenizer, n, tokens[n], other) if other >= 0 and n < len(tokens) else None
        for tokens, n, other in rows
    ]


def wrong_token(tokenizer: Tokenizer | None, right: int, wanted: int, emitted: int) -> WrongToken:
    expected, got = (targets.token_text(tokenizer, token) for token in (wanted, emitted))
    if expected == got and wanted != emitted:  # each may be half a character
        expected, got = f"{expected} (id {wanted})", f"{got} (id {emitted})"
    return {"position": int(right) + 1, "expected": expected, "got": got}
