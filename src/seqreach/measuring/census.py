"""The census: decode from every one-token prompt, and count the different outputs exactly."""

from itertools import islice

import numpy as np
import torch

from seqreach.lm import devices, head
from seqreach.lm.model import LanguageModel
from seqreach.progress import bar
from seqreach.search.leads import SAFE_SHARE
from seqreach.store.formats import Arrays


def count(
    model: LanguageModel, pool: np.ndarray, length: int, size: int, progress: bool = False
) -> Arrays:
    """For each length: the different outputs, and the prompts that have met a near-tie by then."""
    every_prompt = torch.tensor(pool, device=model.device)[:, None]

    def decode(rows: slice) -> tuple[torch.Tensor, torch.Tensor]:
        prompts = every_prompt[rows]
        steps = islice(model.greedy(model.framed(model.embed(prompts), prompts[:, :0])), length)
        tokens, ties = zip(*map(_winner_and_tie, steps), strict=True)
        return torch.stack(tokens, dim=1).cpu(), torch.stack(ties, dim=1).cpu()

    emitted, close = [], []
    with bar("decoding every token", progress, total=len(pool), unit="token") as shown:
        for tokens, ties in devices.in_batches(decode, len(pool), size, "prompt"):
            emitted.append(tokens)
            close.append(ties)
            shown.update(len(tokens))
    sequences, lengths = torch.cat(emitted).numpy(), np.arange(1, length + 1)
    return {
        "length": lengths,
        "outputs": np.array([len(np.unique(sequences[:, :n], axis=0)) for n in lengths]),
        "near_ties": (torch.cat(close).cumsum(1) > 0).sum(0).numpy(),
    }


def _winner_and_tie(logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    (first, second), winners = head.top_two(logits)
    return winners, first - second < SAFE_SHARE * head.peak(logits)
