"""What prompts really emit of their targets."""

from dataclasses import replace
from typing import TypedDict

import numpy as np
import pandas as pd
import torch

from seqreach.libraries import Tokenizer
from seqreach.search import witness
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import Targets


class WrongToken(TypedDict):
    position: int
    expected: str
    got: str


def by_target(engine: Engine, witnesses: Witnesses, wanted: Targets) -> pd.DataFrame:
    """How far each prompt is right, that text, and the first token that it gets wrong."""
    model, tokenizer = engine.model, engine.tokenizer
    ends = np.minimum(wanted.lengths, model.room(engine.setup.m))
    claims = witness.Claims.of(model, replace(witnesses, tokens=wanted.tokens, lengths=ends))
    known = witnesses.statistics
    if "emitted" in known:  # a growing search has already decoded each prompt to its end
        right, emitted = witnesses.claimed_lengths, known["emitted"]
    else:
        right, emitted = ends.copy(), np.full(len(ends), -1)
        if (short := ~witnesses.success | (witnesses.claimed_lengths < ends)).any():
            decoded = witness.judge(model, claims.select(torch.tensor(short)))
            right[short], emitted[short] = decoded.lengths.cpu(), decoded.emitted.cpu()
    rows = pd.DataFrame(
        {
            "reached": n,
            "text": targets.decode(tokenizer, tokens[:n]),
            "wrong": wrong_token(tokenizer, n, tokens[n], other) if other >= 0 else None,
        }
        for tokens, n, other in zip(wanted.tokens, right, emitted, strict=True)
    )
    rows["log10_probability"] = np.where(witnesses.success, known["log10_probability"], np.nan)
    return rows.assign(prompt=witnesses.typed) if witnesses.typed else rows


def wrong_token(tokenizer: Tokenizer | None, right: int, wanted: int, emitted: int) -> WrongToken:
    expected, got = (targets.token_text(tokenizer, token) for token in (wanted, emitted))
    if expected == got and wanted != emitted:  # each may be half a character
        expected, got = f"{expected} (id {wanted})", f"{got} (id {emitted})"
    return {"position": int(right) + 1, "expected": expected, "got": got}
