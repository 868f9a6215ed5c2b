"""The plane through three prompts' final states, and the token that wins at each point of it."""

import torch

from seqreach.errors import SeqreachError
from seqreach.lm.model import LanguageModel
from seqreach.stages.cells import PLANE_GRID
from seqreach.store.formats import Arrays

MARGIN = 0.6  # around the three states, as a share of their extent


@torch.no_grad()
def measure(model: LanguageModel, prompts: list[list[int]]) -> Arrays:
    """`winners` [y, x] on the grid `x`, `y`, and the three `anchors` in the same coordinates."""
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
    rows = [states[0] + x[:, None] * basis[:, 0] + height * basis[:, 1] for height in y]
    winners = torch.stack([model.head.winners(row) for row in rows])
    arrays = {"x": x, "y": y, "anchors": anchors, "winners": winners}
    return {name: values.cpu().numpy() for name, values in arrays.items()}
