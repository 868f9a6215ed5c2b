"""Witnesses whose targets differ in context or in m: joining them, and taking them apart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from seqreach.store.witnesses import BY_TARGET, Frame, Witnesses


def joined(pieces: list[Witnesses]) -> Witnesses:
    """Of one model and search. What all pieces share is stored once."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    by_row = [piece for piece in pieces for _ in piece.success]
    details = {name: value for name, value in first.details.items() if name not in BY_TARGET}
    for name in (name for name in BY_TARGET if all(name in piece.details for piece in pieces)):
        details[name] = [entry for piece in pieces for entry in piece.details[name]]
    shared = [name for name in first.statistics if all(name in p.statistics for p in pieces)]
    frames = [piece.frame for piece in by_row]
    vectors = np.array([piece.prompts.shape[1] for piece in by_row])
    is_one_frame = len(set(frames)) == 1
    if not is_one_frame:
        details.pop("context", None)
        details["contexts"] = [piece.details.get("context", {}) for piece in by_row]
    return replace(
        first,
        prompts=_stacked([piece.prompts for piece in pieces]),
        tokens=_stacked([piece.tokens for piece in pieces]),
        success=_stacked([piece.success for piece in pieces]),
        lengths=_stacked([piece.claimed_lengths for piece in pieces]),
        typed=first.typed and [text for piece in pieces for text in piece.typed or []],
        statistics={k: _stacked([piece.statistics[k] for piece in pieces]) for k in shared},
        details=details,
        frame=first.frame if is_one_frame else Frame(),
        frames=None if is_one_frame else frames,
        vectors=vectors if np.ptp(vectors) else None,
    )


def parts(witnesses: Witnesses) -> Iterator[tuple[np.ndarray, Witnesses]]:
    """The rows that share a context and an m, each time with their own witnesses."""
    count, longest, _ = witnesses.prompts.shape
    if witnesses.frames is None and witnesses.vectors is None:
        yield np.arange(count), witnesses
        return
    frames = witnesses.frames or [witnesses.frame] * count
    vectors = [longest] * count if witnesses.vectors is None else witnesses.vectors.tolist()
    alike: dict[tuple[Frame, int], list[int]] = {}
    for row, key in enumerate(zip(frames, vectors, strict=True)):
        alike.setdefault(key, []).append(row)
    for (frame, m), rows in alike.items():
        part = witnesses.select(np.array(rows))
        if "contexts" in part.details:
            part.details["context"] = part.details.pop("contexts")[0]
        if "prompt_tokens" in part.statistics:
            part.statistics["prompt_tokens"] = part.statistics["prompt_tokens"][..., :m]
        part = replace(part, prompts=part.prompts[:, :m], frame=frame, frames=None, vectors=None)
        yield np.array(rows), part


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    """Along the first axis, with zeros where the others differ."""
    largest = np.max([array.shape for array in arrays], axis=0)
    missing = ([(0, 0), *((0, n) for n in (largest - array.shape)[1:])] for array in arrays)
    return np.concatenate(list(map(np.pad, arrays, missing)))
