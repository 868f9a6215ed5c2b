"""The model that a command studies: named or already loaded, and checked before long work."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seqreach import hub, targets
from seqreach.errors import SeqreachError, require_whole
from seqreach.formats import Json
from seqreach.measure import cells, devices, support
from seqreach.measure import model as models
from seqreach.measure.engine import Engine
from seqreach.measure.searches import SEARCHES

IN_MEMORY = "in-memory"  # the revision of a model that was handed over loaded
# Short prompts are cheap, and they supply most of the extremes.
SUPPORT_PROMPTS = [
    {"length": 4, "count": 6000},
    {"length": 16, "count": 1500},
    {"length": 128, "count": 80},
    {"length": 1024, "count": 4},
]
ANGLE_STATES = 10_000
CELL_TOKENS, CELL_POINTS = 700, 128


@dataclass(frozen=True)
class Recipe:
    m: int
    search: str
    steps: int | None
    seed: int
    first_token: str
    autocast: str

    def __post_init__(self) -> None:
        require_whole("m", self.m, 1, 10**9)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        if self.steps is not None:
            require_whole("steps", self.steps, 1, 10**6)
        allowed = {"search": [*SEARCHES], "autocast": [*devices.AUTOCAST]}
        for name, choices in (allowed | {"first_token": ["predicted", "given"]}).items():
            if getattr(self, name) not in choices:
                raise SeqreachError(f"{name} must be one of {', '.join(choices)}")


class Subject:
    def __init__(
        self, model: Any, tokenizer: Any, revision: str | None, device: str | None
    ) -> None:
        self._tokenizer, self._revision = tokenizer, revision
        if isinstance(model, str | Path):
            self.name, self._network, self.device = str(model), None, devices.choose(device)
            hub.check_access(self.name, revision)
            self._small_files = hub.fetch(self.name, revision, weights=False)
            self._revision = self._small_files.revision
            self.window = models.context_window(models.load_config(self._small_files))
            return
        if tokenizer is None or not hasattr(model, "get_output_embeddings"):
            raise SeqreachError("give a model's name, or a transformers model and its tokenizer")
        self.name, self._network = model.name_or_path or type(model).__name__, model
        self.device = devices.choose(device) if device else model.device
        self.window = models.context_window(model.config)

    @cached_property
    def tokenizer(self) -> Any:
        if self._tokenizer is not None:
            return self._tokenizer
        return models.load_tokenizer(self._small_files)

    def load(self, dtype: str = "float32") -> models.LanguageModel:
        if self._network is None:
            files = hub.fetch(self.name, self._revision)
            return models.LanguageModel.load(files, self.device, dtype)
        return models.LanguageModel(
            self._network, self.device, self.name, self._revision or IN_MEMORY
        )

    def targets(
        self, texts: list[tuple[str, str]], random: int | None, recipe: Recipe, n: int
    ) -> Tensor:
        """[targets, at least n], from (name, text) pairs or from a number of random sequences."""
        targets.check_fits(recipe.m, n, self.window, n, "")
        cue = targets.cue(self.tokenizer, recipe.first_token)
        if random is not None:
            require_whole("the number of random targets", random, 1, 10_000)
            pool = targets.ordinary_tokens(self.tokenizer)
            return torch.tensor(targets.stack(targets.random(pool, random, recipe.seed), cue))
        encoded = [targets.encode(self.tokenizer, targets.clean(text)) for _, text in texts]
        for (name, _), tokens in zip(texts, encoded, strict=True):
            targets.check_fits(recipe.m, n, self.window, len(cue + tokens), name)
        return torch.tensor(targets.stack(encoded, cue))

    def engine(self, recipe: Recipe, progress: bool) -> Engine:
        search = SEARCHES[recipe.search](**({"steps": recipe.steps} if recipe.steps else {}))
        options = recipe.seed, recipe.first_token, recipe.autocast
        return Engine(self.load(), search, *options, progress=progress)

    def geometry(self, with_cells: bool, seed: int, progress: bool) -> Json:
        pool, model = targets.ordinary_tokens(self.tokenizer), self.load()
        arrays = support.measure(
            model, pool, SUPPORT_PROMPTS, ANGLE_STATES, seed, progress=progress
        )
        found = {name: values[-1] for name, values in arrays.items()}
        found |= {"dim": model.dim, "vocab": model.vocab, "box": (found["low"], found["high"])}
        if with_cells:
            low, high = map(torch.tensor, found["box"])
            decoder = cells.cube_decoder(model.head, low, high)
            tokens = cells.draw_tokens(model.vocab, CELL_TOKENS, seed)
            found["log_shares"] = cells.sample(decoder, tokens, CELL_POINTS, seed, progress)[
                "log_share"
            ]
        return found
