"""Cell volumes: the share of the support's box in which each token wins."""

import math

import numpy as np
import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.lm import seeds
from seqreach.lm.head import Head
from seqreach.lm.model import LanguageModel
from seqreach.progress import bar
from seqreach.render import labels
from seqreach.runs.measurements import PILOT_POINTS, PILOT_ROUNDS, PLANE_GRID
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.formats import Arrays

# Each block has its own random stream, so these sizes are part of the method.
BLOCK_POINTS = 1024
BLOCK_TOKENS = 8
LABELLED_TOKENS = 200
MARGIN = 0.6  # of the plane round its three states, as a share of their extent


def decoder_of(model: LanguageModel, support: Arrays, rule: str) -> Head:
    low, high = torch.tensor(support["low"][-1]), torch.tensor(support["high"][-1])
    return cube_decoder(model.head, low, high, rule)


def labels_of_largest(tokenizer: Tokenizer, counts: np.ndarray) -> dict[int, str]:
    largest = np.argsort(-counts, kind="stable")[:LABELLED_TOKENS].tolist()
    return {token: labels.label_of(tokenizer, token) for token in largest}


@torch.no_grad()
def plane(model: LanguageModel, prompts: list[list[int]]) -> Arrays:
    """The plane through three prompts' final states: `winners` [y, x], `x`, `y` and `anchors`."""
    model.require_geometry()
    if not all(0 < len(prompt) <= model.window for prompt in prompts):
        raise SeqreachError("cells.plane: a prompt is empty or beyond the context window")
    embedded = (model.embed(torch.tensor([prompt], device=model.device)) for prompt in prompts)
    states = torch.stack([model.states(inputs)[0, -1] for inputs in embedded])
    basis, triangle = torch.linalg.qr((states[1:] - states[0]).T)  # [d, 2]
    if triangle.diagonal().abs().min() < 1e-6 * states.norm():
        raise SeqreachError("cells.plane: the three prompts' states do not span a plane")
    anchors = (states - states[0]) @ basis
    middle = (anchors.amin(0) + anchors.amax(0)) / 2
    reach = (anchors.amax(0) - anchors.amin(0)).max() * (0.5 + MARGIN)
    x, y = middle[:, None] + reach * torch.linspace(-1, 1, PLANE_GRID, device=model.device)
    # On the plane each logit depends on two numbers, and not on all d.
    weight, bias = model.head.weight, model.head.bias
    flat = Head(weight @ basis, weight @ states[0] + (0 if bias is None else bias))
    rows = (torch.stack([x, height.expand_as(x)], dim=1) for height in y)
    winners = torch.stack([flat.winners(row) for row in rows])
    arrays = {"x": x, "y": y, "anchors": anchors, "winners": winners}
    return {name: values.cpu().numpy() for name, values in arrays.items()}


def cube_decoder(head: Head, low: Tensor, high: Tensor, rule: str = "argmax") -> Head:
    """A head on the cube [-1, 1]^d that has the winners which `head` has on the box."""
    weight, centre = head.weight, ((low + high) / 2).to(head.weight)
    # The nearest row to x is the one with the largest x·w - |w|²/2.
    bias = -weight.square().sum(1) / 2 if rule == "nearest" else head.bias
    offset = weight @ centre + (0 if bias is None else bias)
    return Head(weight * ((high - low) / 2).to(weight), offset)


def count(
    decoder: Head,
    points: int,
    seed: int,
    shard: int = 0,
    checkpoint: Checkpoint | None = None,
    progress: bool = False,
) -> np.ndarray:
    """[V]: how many of `points` uniform points each token wins."""
    checkpoint = checkpoint or Checkpoint()
    (vocab, dim), device = decoder.weight.shape, decoder.weight.device
    counts, done = torch.zeros(vocab, dtype=torch.long, device=device), 0
    if saved := checkpoint.restore():
        counts, done = saved[0]["counts"].to(device), saved[1]["blocks"]
    for block in bar("counting", progress, range(done, math.ceil(points / BLOCK_POINTS))):
        size = min(BLOCK_POINTS, points - block * BLOCK_POINTS)
        generator = seeds.generator(seed, shard, block, device=device)
        cube = decoder.weight.new_empty(size, dim).uniform_(-1, 1, generator=generator)
        counts += torch.bincount(decoder.winners(cube), minlength=vocab)
        checkpoint.offer(lambda: ({"counts": counts}, {"blocks": block + 1}))  # noqa: B023
    return counts.cpu().numpy()


def draw_tokens(vocab: int, count: int, seed: int) -> Tensor:
    return torch.randperm(vocab, generator=seeds.generator(seed))[:count]


def sample(decoder: Head, tokens: Tensor, points: int, seed: int, progress: bool = False) -> Arrays:
    """Each token's `log_share` (-inf if never hit), its `error` and `hits`, by importance sampling.

    Coordinate i is drawn with density proportional to exp(tilt_i · u) on [-1, 1].
    """
    blocks = tokens.to(decoder.weight.device).split(BLOCK_TOKENS)
    parts = []
    for index in bar("sampling cells", progress, range(len(blocks))):
        generator = seeds.generator(seed, index, device=decoder.weight.device)
        tilt = _aim(decoder, blocks[index], generator)
        parts.append(_estimate(decoder, blocks[index], tilt, points, generator))
    log_share, error, hits = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    return {"token": tokens.numpy(), "log_share": log_share, "error": error, "hits": hits}


def _aim(decoder: Head, tokens: Tensor, generator: torch.Generator) -> Tensor:
    """[tokens, d]: a tilt under which each token wins about half the time."""
    tilt = decoder.weight.new_zeros(len(tokens), decoder.weight.shape[1], dtype=torch.float64)
    own = tokens.repeat_interleave(PILOT_POINTS)
    for _ in range(PILOT_ROUNDS):
        cube = _draw(tilt, PILOT_POINTS, generator).flatten(0, 1).to(decoder.weight.dtype)
        pair = torch.stack([own, decoder.winners(cube, excluded=own)], dim=1)
        deficit = decoder.logits_of(cube, pair).diff().view(len(tokens), -1).median(1).values
        rivals = decoder.weight[pair[:, 1]].view(len(tokens), PILOT_POINTS, -1)
        direction = (decoder.weight[tokens] - rivals.mean(1)).double()
        # A Newton step: the margin's mean grows at the rate of its variance.
        rate = (direction.square() * _variance(tilt)).sum(1).clamp(min=1e-30)
        step = deficit / rate
        untilted = tilt.abs().amax(1) == 0
        step = torch.where(untilted, step.clamp(min=0), step)  # a large cell needs no help
        tilt = (tilt + step[:, None] * direction).clamp(-200, 200)
    return tilt


def _estimate(
    decoder: Head, tokens: Tensor, tilt: Tensor, points: int, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    log_normaliser = (torch.sinh(_nonzero(tilt)) / _nonzero(tilt)).log().sum(1, keepdim=True)
    parts = []
    for start in range(0, points, 128):
        cube = _draw(tilt, min(128, points - start), generator)  # [tokens, points, d]
        winners = decoder.winners(cube.flatten(0, 1).to(decoder.weight.dtype))
        log_weight = log_normaliser - (cube * tilt[:, None]).sum(2)
        parts.append(log_weight.where(winners.view(len(tokens), -1) == tokens[:, None], -math.inf))
    log_weights = torch.cat(parts, dim=1)
    log_share = log_weights.logsumexp(1) - math.log(points)
    relative_error = (log_weights - log_share[:, None]).exp().std(1) / math.sqrt(points)
    return log_share.clamp(max=0), relative_error, log_weights.isfinite().sum(1)


def _nonzero(tilt: Tensor) -> Tensor:
    """The formulas divide by the tilt; this is uniform for all purposes."""
    return tilt.where(tilt.abs() > 1e-4, 1e-4)


def _draw(tilt: Tensor, points: int, generator: torch.Generator) -> Tensor:
    tilt = _nonzero(tilt)[:, None]
    uniform = tilt.new_empty(len(tilt), points, tilt.shape[2]).uniform_(generator=generator)
    return tilt.sign() + torch.log1p(uniform * torch.expm1(-2 * tilt.abs())) / tilt


def _variance(tilt: Tensor) -> Tensor:
    return _nonzero(tilt) ** -2 - torch.sinh(_nonzero(tilt)) ** -2
