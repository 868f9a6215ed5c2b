"""What ended each reach."""

from functools import partial

import numpy as np

from seqreach.search import blocking
from seqreach.search.engine import Engine
from seqreach.search.rounds import LEAST_GAIN
from seqreach.store.witnesses import Stop, Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import MAX_TOKENS, Targets


def stops(
    engine: Engine, witnesses: Witnesses, wanted: Targets, stuck_at: np.ndarray
) -> list[Stop]:
    """`stuck_at` is where a search made a fresh start for the sake of one token."""
    text = partial(targets.token_text, engine.tokenizer)
    ends = engine.model.generation.ends
    found, room = [], min(engine.model.room(engine.setup.m), MAX_TOKENS)
    for row, (reach, trace) in enumerate(
        zip(witnesses.claimed_lengths, witnesses.traces(), strict=True)
    ):
        is_level = _has_levelled(engine, trace)
        stop = Stop(stopped_by="levelled" if is_level else "effort", token=None, twin=None)
        if reach >= room:
            stop["stopped_by"] = "window"
        elif reach == wanted.lengths[row] or (
            reach > witnesses.given and wanted.tokens[row, reach - 1] in ends
        ):
            stop["stopped_by"] = "text"
        else:
            token = wanted.tokens[row, reach : reach + 1]
            twin = blocking.twin_of(engine.model, token.item())
            is_blocked = blocking.first_blocked(engine.model, token) is not None
            if is_blocked or twin is not None or 0 <= stuck_at[row] == reach - witnesses.given:
                stop = Stop(stopped_by="token", token=text(token.item()), twin=None)
                stop["twin"] = None if twin is None else text(twin)
            if is_blocked or engine.tries_every_prompt:
                is_proved = is_blocked and blocking.is_never_emitted(engine.model, token.item())
                stop["stopped_by"] = "proof" if is_proved else "lead"
        found.append(stop)
    return found


def _has_levelled(engine: Engine, trace: np.ndarray) -> bool:
    """Whether the second half of the work gained next to nothing. A brief search shows nothing."""
    steps, _, reaches = trace.T
    if not len(steps) or not (engine.search.steps_auto or steps[-1] >= engine.usual_steps):
        return False
    return reaches[-1] <= (1 + LEAST_GAIN) * reaches[steps <= steps[-1] / 2].max(initial=0)
