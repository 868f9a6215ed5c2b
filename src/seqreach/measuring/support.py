"""Monte Carlo estimate of where a model's final states lie, cumulative over prompt length."""

import math

import numpy as np
import torch
from torch import Tensor

from seqreach.errors import SeqreachError
from seqreach.lm import devices
from seqreach.lm.model import LanguageModel
from seqreach.progress import bar
from seqreach.runs.stages import Support
from seqreach.store.formats import Arrays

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
    settings: Support,
    seed: int,
    batch_tokens: int | None = None,
    progress: bool = False,
) -> Arrays:
    """Arrays with one row a prompt length, each covering all prompts up to that length."""
    model.require_geometry()
    budget = batch_tokens or 2 * devices.default_batch_tokens(model.device)
    states, layer_radii = _sample(model, pool, settings, seed, budget, progress)
    rows = []
    seen = torch.empty(0, model.dim, dtype=model.dtype)
    layer_radius, angle = torch.tensor(0.0), 0.0
    for length in sorted(states):
        seen = torch.cat([seen, *states.pop(length)])
        if not seen.isfinite().all():
            raise SeqreachError(f"{model.name} gives non-finite states")
        layer_radius = torch.maximum(layer_radius, layer_radii[length])
        directions = torch.nn.functional.normalize(seen.to(model.device), dim=1)
        axis = cone_axis(directions)
        closeness = directions @ axis
        # The widest pair is among the states far from the axis.
        outermost = directions[closeness.argsort()[: settings.angle_states]]
        angle = max(angle, largest_angle(outermost))
        rows.append(
            {
                "length": length,
                "states": len(seen),
                "radius": float(seen.abs().max()),
                "angle": angle,
                "angle_states": len(outermost),
                "enclosing_angle": 2 * _arccos(closeness.min()),
                "axis": axis.cpu().numpy(),
                "low": seen.amin(0).numpy(),
                "high": seen.amax(0).numpy(),
                "layer_radius": layer_radius.numpy(),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _sample(
    model: LanguageModel,
    pool: np.ndarray,
    settings: Support,
    seed: int,
    budget: int,
    progress: bool,
) -> tuple[dict[int, list[Tensor]], dict[int, Tensor]]:
    """By prefix length: the final states, and each layer's largest ℓ∞ norm."""
    states: dict[int, list[Tensor]] = {}
    radii: dict[int, Tensor] = {}
    total = sum(min(group.length, model.window) * group.count for group in settings.prompts)
    with bar("support", progress, total=total, unit="token") as shown:
        for number, group in enumerate(settings.prompts):
            length = min(group.length, model.window)
            generator = np.random.default_rng([seed, number])
            tokens = torch.tensor(generator.choice(pool, (group.count, length)))
            prefixes, size = prefix_lengths(length), max(1, budget // length)
            while len(tokens):
                try:
                    at_ends = _layers_at(model, tokens[:size], prefixes)
                except RuntimeError as error:
                    size = devices.halve_after(error, min(size, len(tokens)), "prompt")
                    continue
                for at, prefix in enumerate(prefixes):
                    states.setdefault(prefix, []).append(at_ends[-1, :, at].clone())  # [batch, d]
                    radius = at_ends[:, :, at].abs().amax((1, 2))  # [layers]
                    radii[prefix] = torch.maximum(radii.get(prefix, radius), radius)
                shown.update(tokens[:size].numel())
                tokens = tokens[size:]
    return states, radii


def _layers_at(model: LanguageModel, tokens: Tensor, prefixes: list[int]) -> Tensor:
    """[layers, batch, prefixes, d]: each layer's state at the end of each prefix."""
    layers = model.layer_states(model.embed(tokens.to(model.device)))
    return torch.stack([layer[:, [prefix - 1 for prefix in prefixes]] for layer in layers]).cpu()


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
