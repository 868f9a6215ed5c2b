"""Going on from a witness file: which of its prompts each target starts from."""

from dataclasses import replace

import numpy as np
import torch

from seqreach.errors import SeqreachError, warn
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

JITTER = 0.1  # of a vector's size, so that its copies can part


def aligned(engine: Engine, earlier: Witnesses, wanted: Targets) -> Witnesses:
    """One row a target, with this search's m. `success` says which targets have a start."""
    m, (_, known_m, dim) = engine.setup.m, earlier.prompts.shape
    if dim != engine.model.dim or known_m > m:
        raise SeqreachError(f"a search with m = {m} cannot start from m = {known_m} and d = {dim}")
    if engine.search.types and (
        known_m != m or not earlier.typed or earlier.frame != engine.model.frame
    ):
        raise SeqreachError("typed goes on only from typed prompts with the same m and context")

    rows = _rows_of(earlier, wanted)
    start = earlier.select(rows)
    steps = start.statistics.get("steps", np.zeros(len(rows), int))
    # Older files have no trace, so their work counts as that of their last window.
    last = np.stack([steps, steps * (known_m + start.claimed_lengths), start.claimed_lengths], 1)
    trace = start.statistics.get("trace", last[:, None])
    prompts = start.prompts
    if known_m < m:  # attention treats copies of a vector much as it treats one
        trace = np.zeros_like(trace)  # its reaches were those of another prompt
        prompts = prompts[:, np.arange(m) * known_m // m]
        noise = np.random.default_rng(engine.setup.seed).normal(size=prompts.shape[1:])
        prompts = prompts + JITTER * prompts.std(2, keepdims=True) * noise
    if not engine.search.types:
        exact = torch.tensor(prompts, device=engine.model.device, dtype=engine.model.dtype)
        prompts = engine.confinement.snapped(exact).float().cpu().numpy()
    # A prompt that fell short of a whole text is no success, but a search can go on from it.
    has_reach = start.success | ("trace" in start.statistics) & (
        start.claimed_lengths > start.given
    )
    success = has_reach & (rows >= 0)
    return replace(
        start, prompts=prompts, success=success, statistics=start.statistics | {"trace": trace}
    )


def check_shared(groups: list[tuple[Witnesses | None, Targets]]) -> None:
    """For each context: the earlier witnesses in it, if any, and the targets in it."""
    total = sum(len(wanted) for _, wanted in groups)
    found = (_rows_of(earlier, wanted) >= 0 for earlier, wanted in groups if earlier)
    missing = total - sum(np.count_nonzero(each) for each in found)
    if missing == total:
        raise SeqreachError(
            "the witnesses to start from hold none of these targets in these contexts"
        )
    if missing:
        warn(f"{missing} of {total} targets are not among the witnesses, and start afresh")


def _rows_of(earlier: Witnesses, wanted: Targets) -> np.ndarray:
    pairs = zip(wanted.tokens, wanted.lengths, strict=True)
    return np.array([_row_of(earlier, tokens[:n]) for tokens, n in pairs])


def _row_of(earlier: Witnesses, target: np.ndarray) -> int:
    """The row with this target that reached furthest, or -1. Zeros pad a row whose text ended."""
    n, lengths = min(len(target), earlier.tokens.shape[1]), earlier.claimed_lengths
    is_padding = (earlier.tokens[:, :n] == 0) & (np.arange(n) >= lengths[:, None])
    matches = ((earlier.tokens[:, :n] == target[:n]) | is_padding).all(1)
    return int(np.where(matches, lengths, -1).argmax()) if matches.any() else -1
