"""Monte Carlo estimate of where a model's final states lie, cumulative over prompt length."""

import math

import numpy as np
import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.formats import Arrays, Json
from seqreach.measure import devices
from seqreach.measure.model import LanguageModel
from seqreach.progress import bar

SHORTEST_PROMPT = 4
BLOCK = 2048
AXIS_STEPS = 100


def prefix_lengths(length: int) -> list[int]:
    """4, 8, 16, ... and `length` itself."""
    doublings = (SHORTEST_PROMPT * 2**i for i in range(length.bit_length()))
    return [*(prefix for prefix in doublings if prefix < length), length]


@torch.no_grad()
def measure(
    model: LanguageModel,
    pool: np.ndarray,
    prompts: list[Json],
    angle_states: int,
    seed: int,
    batch_tokens: int | None = None,
    progress: bool = False,
) -> Arrays:
    """Arrays with one row a prompt length, each covering all prompts up to that length."""
    budget = batch_tokens or 2 * devices.default_batch_tokens(model.device)
    states, layer_radii = _sample(model, pool, prompts, seed, budget, progress)
    rows: list[Json] = []
    seen = torch.empty(0, model.dim, dtype=model.dtype)
    layer_radius, angle = torch.tensor(0.0), 0.0
    for length in sorted(states):
        seen = torch.cat([seen, *states.pop(length)])
        if not seen.isfinite().all():
            raise SeqreachError(f"{model.name} gives non-finite states")
        layer_radius = torch.maximum(layer_radius, layer_radii[length])
        directions = torch.nn.functional.normalize(seen.to(model.device), dim=1)
        closeness = directions @ cone_axis(directions)
        # The widest pair is among the states far from the axis.
        outermost = directions[closeness.argsort()[:angle_states]]
        angle = max(angle, largest_angle(outermost))
        rows.append(
            {
                "length": length,
                "states": len(seen),
                "radius": float(seen.abs().max()),
                "angle": angle,
                "angle_states": len(outermost),
                "enclosing_angle": 2 * _arccos(closeness.min()),
                "low": seen.amin(0).numpy(),
                "high": seen.amax(0).numpy(),
                "layer_radius": layer_radius.numpy(),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _sample(
    model: LanguageModel,
    pool: np.ndarray,
    prompts: list[Json],
    seed: int,
    budget: int,
    progress: bool,
) -> tuple[dict[int, list[Tensor]], dict[int, Tensor]]:
    """By prefix length: the final states, and each layer's largest ℓ∞ norm."""
    states: dict[int, list[Tensor]] = {}
    radii: dict[int, Tensor] = {}
    total = sum(min(group["length"], model.window) * group["count"] for group in prompts)
    with bar("support", progress, total=total, unit="token") as shown:
        for number, group in enumerate(prompts):
            length = min(group["length"], model.window)
            tokens = np.random.default_rng([seed, number]).choice(pool, (group["count"], length))
            prefixes = prefix_lengths(length)
            last = [prefix - 1 for prefix in prefixes]
            for batch in torch.tensor(tokens).split(max(1, budget // length)):
                layers = model.layer_states(model.embed(batch.to(model.device)))
                at_last = torch.stack([layer[:, last] for layer in layers]).cpu()
                for prefix, vectors in zip(prefixes, at_last.unbind(2), strict=True):
                    states.setdefault(prefix, []).append(vectors[-1].clone())  # [batch, d]
                    radius = vectors.abs().amax((1, 2))  # [layers]
                    radii[prefix] = torch.maximum(radii.get(prefix, radius), radius)
                shown.update(batch.numel())
    return states, radii


def largest_angle(directions: Tensor) -> float:
    """Between any two of the unit vectors, a block at a time."""
    starts = range(0, len(directions), BLOCK)
    cosines = [(directions[i : i + BLOCK] @ directions[i:].T).min() for i in starts]
    return _arccos(torch.stack(cosines).min())


def cone_axis(directions: Tensor) -> Tensor:
    """The axis of a narrow cone around all the unit vectors: keep moving toward the farthest."""
    centre = directions.mean(0)
    best, best_closeness = directions[0], -math.inf
    for step in range(AXIS_STEPS):
        axis = centre / centre.norm()
        closeness, farthest = (directions @ axis).min(0)
        if closeness > best_closeness:
            best, best_closeness = axis, float(closeness)
        centre = centre.lerp(directions[farthest], 1 / (step + 3))
    return best


def _arccos(cosine: Tensor) -> float:
    return math.acos(float(cosine.clamp(-1, 1)))
