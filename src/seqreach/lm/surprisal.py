"""The bits that each token of a text costs the model."""

import math

import numpy as np
import torch
from torch import Tensor

from seqreach.libraries import Tokenizer
from seqreach.lm.model import LanguageModel
from seqreach.texts.targets import MAX_TOKENS


@torch.no_grad()
def prompted(model: LanguageModel, prompt: Tensor, tokens: Tensor) -> np.ndarray:
    """[n]: -log2 p of each token, after `prompt` [m, d] in the model's frame."""
    if not len(tokens):
        return np.zeros(0)
    states = model.forced_states(prompt[None], tokens[None])[0]
    return model.head.cross_entropy(states, tokens).loss.double().cpu().numpy() / math.log(2)


@torch.no_grad()
def unprompted(model: LanguageModel, tokenizer: Tokenizer, tokens: Tensor) -> np.ndarray:
    """The same with no prompt. A token that nothing predicts costs what a uniform one does."""
    states = unprompted_states(model, tokenizer, tokens)
    bits, first = np.full(len(tokens), math.log2(model.vocab)), len(tokens) - len(states)
    if len(states):
        losses = model.head.cross_entropy(states, tokens[first:]).loss
        bits[first:] = losses.double().cpu().numpy() / math.log(2)
    return bits


def of_whole_target(
    model: LanguageModel, tokenizer: Tokenizer, tokens: np.ndarray, given: int = 0
) -> float:
    """With no prompt, or NaN for a target that is too long to be seen whole."""
    if len(tokens) >= MAX_TOKENS or len(tokens) > model.room(1):
        return math.nan
    whole = torch.tensor(tokens, device=model.device)
    return float(unprompted(model.exact, tokenizer, whole)[given:].sum())


@torch.no_grad()
def unprompted_states(model: LanguageModel, tokenizer: Tokenizer, tokens: Tensor) -> Tensor:
    """The state before each token: after the frame alone, and BOS unless the frame opens the text.

    With neither, the first token has no state.
    """
    bos = tokenizer.bos_token_id
    before = model.frame.before or ([bos] if bos is not None and bos < model.vocab else [])
    text = torch.cat([tokens.new_tensor([*before, *model.frame.after]), tokens])
    if len(text) < 2 or not len(tokens):
        return tokens.new_zeros(0, 0)
    return model.states(model.embed(text[None, :-1]))[0, -len(tokens) :]
