"""What a certificate still proves once every operation is rounded. See docs/proofs.md."""

import numpy as np
import torch

from seqreach.proofs.certificates import Mixture, excess
from seqreach.proofs.ending import Ending

# From the norm's input to a logit, with room to spare: the weights, the norm, the gain, the bias.
ROUNDINGS = 16
PRECISIONS = (torch.float32, torch.bfloat16, torch.float16)


def never_wins(ending: Ending, token: int, mixture: Mixture, precision: torch.dtype) -> bool:
    """Whether no prompt makes greedy decoding pick this token, in a model of this precision."""
    # torch's LayerNorm turns a huge, nearly constant state into one far outside its sphere. A soft
    # cap can round two logits to a tie. And token 0 is the argmax of logits that are all NaN.
    if ending.is_centred or ending.head.cap is not None or token == 0:
        return False
    kind, tokens = torch.finfo(precision), np.r_[token, mixture.rivals]
    sizes = _largest_terms(ending, tokens, kind.tiny)
    # Sums of d terms, in the norm and in the head, are taken in fp32 or better.
    share = ROUNDINGS * kind.eps / 2 + len(ending.gain) * torch.finfo(torch.float32).eps
    error = share * (sizes[0] + mixture.shares @ sizes[1:])
    can_overflow = 2 * sizes.max() / min(ending.head.stored[2], 1) > kind.max
    return not can_overflow and excess(ending, token, mixture) + error < 0


def _largest_terms(ending: Ending, tokens: np.ndarray, tiny: float) -> np.ndarray:
    """[tokens]: a limit on the sum of the absolute terms of each logit.

    Below `tiny` a float's error no longer shrinks with it, so every factor counts as that large.
    """
    weight, bias, scale = ending.head.stored
    rows = weight[tokens].double().abs().cpu().numpy() + tiny
    gain = abs(ending.gain) + ending.gain_offset * ending.state_scale + tiny
    sizes = ending.radius * np.linalg.norm(rows * gain, axis=1) + rows @ (abs(ending.shift) + tiny)
    if bias is not None:
        sizes += bias[tokens].double().abs().cpu().numpy()
    return scale * (sizes + tiny)
