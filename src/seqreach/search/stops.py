"""What ended each reach."""

from typing import TypedDict

import numpy as np
import torch

from seqreach.lm.head import Head, OwnLogits
from seqreach.search.engine import Engine
from seqreach.search.rounds import LEAST_GAIN
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import MAX_TOKENS, Targets

# An output row nearly repeats another that lies within this share of its median distance to all.
TWIN_DISTANCE = 0.02


class Stop(TypedDict):
    stopped_by: str  # text, window, proof, token, levelled or effort
    token: str | None  # the one that is to blame
    twin: str | None  # a token whose output row nearly repeats its row


def stops(
    engine: Engine, witnesses: Witnesses, wanted: Targets, stuck_at: np.ndarray
) -> list[Stop]:
    """`stuck_at` is where a search made a fresh start for the sake of one token."""

    def text(token: int) -> str:
        is_known = token < len(engine.tokenizer)
        return targets.decode(engine.tokenizer, [token]) if is_known else f"id {token}"

    found, room = [], min(engine.model.room(engine.setup.m), MAX_TOKENS)
    for row, (reach, trace) in enumerate(
        zip(witnesses.claimed_lengths, witnesses.traces(), strict=True)
    ):
        cause = "levelled" if _has_levelled(engine, trace) else "effort"
        stop = Stop(stopped_by=cause, token=None, twin=None)
        if reach >= room:
            stop["stopped_by"] = "window"
        elif reach == wanted.lengths[row] or witnesses.statistics["emitted"][row] < 0:
            stop["stopped_by"] = "text"
        elif engine.tries_every_prompt:
            stop["stopped_by"] = "proof"
        else:
            token = int(wanted.tokens[row, reach])
            twin = twin_of(engine.model.head, token)
            if twin is not None or 0 <= stuck_at[row] == reach - witnesses.given:
                stop = Stop(stopped_by="token", token=text(token), twin=None)
                stop["twin"] = None if twin is None else text(twin)
        found.append(stop)
    return found


def _has_levelled(engine: Engine, trace: np.ndarray) -> bool:
    """Whether the second half of the work gained next to nothing. A brief search shows nothing."""
    steps, _, reaches = trace.T
    if not len(steps) or not (engine.search.steps_auto or steps[-1] >= engine.usual_steps):
        return False
    return reaches[-1] <= (1 + LEAST_GAIN) * reaches[steps <= steps[-1] / 2].max(initial=0)


def twin_of(head: Head, token: int) -> int | None:
    if isinstance(head, OwnLogits):
        return None
    distances = torch.cat(
        [(rows - head.weight[token]).norm(dim=1) for rows in head.weight.split(4096)]
    )
    distances[token] = torch.inf
    nearest = int(distances.argmin())
    return nearest if distances[nearest] < TWIN_DISTANCE * distances.median() else None
