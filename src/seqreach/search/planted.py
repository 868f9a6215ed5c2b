"""A test of a typed search: does it find a prompt for what a known prompt makes the model say?"""

from itertools import islice

import torch

from seqreach.lm import head, seeds
from seqreach.search.engine import Engine
from seqreach.search.swapping import SwappingEngine
from seqreach.texts.targets import Targets


def count_found(engine: Engine, count: int, n: int) -> int:
    """Of `count` outputs of n tokens, each from a prompt of uniform tokens."""
    assert isinstance(engine, SwappingEngine)
    model, setup, typable = engine.model, engine.setup, engine.typable
    generator = seeds.generator(setup.seed, setup.m, n, count)
    wishes = [typable.draw(setup.m, generator) for _ in range(2 * count)]
    ids = torch.tensor(typable.near(wishes, generator)[:count], device=model.device)
    cue = ids[:, : setup.given]
    steps = islice(model.greedy(model.framed(model.embed(ids), cue)), n - setup.given)
    said = torch.cat([cue, *(head.top_two(logits)[1][:, None] for logits in steps)], dim=1)
    return int((engine.run(Targets.of(said.tolist()))["lengths"] == n).sum())
