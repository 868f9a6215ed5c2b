"""What a job asks of a machine. These are estimates: docs/cluster.md says how good they are."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.runs.config import ModelEntry
from seqreach.store import formats

GPU_FLOPS = 20e12  # fp32, sustained by one data-centre GPU
TENSOR_CORE_GAIN = 2.5  # for a search; docs/cluster.md has the measurement
CPU_FLOPS = 45e9  # by one core
START_SECONDS = 5
SAFETY = 3  # between the expected runtime and the one requested
UNKNOWN_PARAMETERS = 1e9
TYPICAL_VOCAB = 50_000
KEPT_A_TOKEN = 1.25  # floats for the backward pass, in units of the body's parameters over d


@dataclass(frozen=True)
class Size:
    """A model's shape, as far as costs depend on it."""

    parameters: float
    dim: float
    head: float  # parameters of the output matrix
    body: float  # parameters that each token passes through before it

    @property
    def vocab(self) -> float:
        return self.head / self.dim


@dataclass(frozen=True)
class Cost:
    """A token takes 2 operations a parameter forward, 4 with input gradients, 6 in training."""

    operations: float = 0
    weight_copies: float = 2  # in fp32
    memory_mb: float = 0  # besides those
    disk_mb: float = 0.1
    tokens: float = 0  # of the longest sequence that gets a gradient
    uses_tensor_cores: bool = False

    def seconds(self, on_gpu: bool) -> float:
        gpu_flops = GPU_FLOPS * (TENSOR_CORE_GAIN if self.uses_tensor_cores else 1)
        return START_SECONDS + self.operations / (gpu_flops if on_gpu else CPU_FLOPS)

    def minutes_to_ask(self, on_gpu: bool, attempt: int) -> int:
        """A job that runs out of time resumes in its next attempt."""
        return math.ceil(15 + SAFETY * self.seconds(on_gpu) / 60) * 2 ** (attempt - 1)

    def host_mb(self, size: Size, on_gpu: bool, attempt: int = 1) -> int:
        """On a CPU the packed weights take two more copies."""
        copies = self.weight_copies + (2 if self.weight_copies and not on_gpu else 0)
        base = 4000 if self.weight_copies and on_gpu else 2000
        needed = base + 4 * copies * size.parameters / 1e6 + self.memory_mb
        return math.ceil(needed * 1.5 ** (attempt - 1))

    def gpu_mb(self, size: Size) -> float:
        """Once the batch is down to one sequence. Loading keeps its second copy on the host."""
        copies = self.weight_copies if self.weight_copies > 2 else min(self.weight_copies, 1)
        kept = self.tokens * KEPT_A_TOKEN * size.body / size.dim
        return 4 * (copies * size.parameters + kept) / 1e6


def size_of(model: ModelEntry, fetched: Path | None, cache_dir: str | None) -> Size:
    """Counted once the model is `fetched`; before that, as the config says or from its files."""
    if fetched:
        with suppress(SeqreachError):  # the checks before a run name the damage
            return typical_size(formats.read_json(fetched)["parameters"] or UNKNOWN_PARAMETERS)
    if model.billions:
        parameters = model.billions * 1e9
    elif Path(model.place).is_dir():
        weights = Path(model.place).glob("model*.safetensors")
        parameters = sum(file.stat().st_size for file in weights) / 3  # fp16 or fp32
    else:
        parameters = _parameters_by_config(model, cache_dir)
    return typical_size(parameters or UNKNOWN_PARAMETERS)


@cache
def typical_size(parameters: float) -> Size:
    """The shape of a GPT with this many parameters, at 64 coordinates for each of its layers."""

    def body(dim: int) -> float:
        return 12 * max(6, dim / 64) * dim**2

    dims = range(16, 2**15, 16)
    dim = next((d for d in dims if body(d) + 2 * TYPICAL_VOCAB * d >= 0.97 * parameters), dims[-1])
    head = min(TYPICAL_VOCAB * dim, parameters / 2)
    return Size(parameters, dim, head, min(body(dim), parameters))


def _parameters_by_config(model: ModelEntry, cache_dir: str | None) -> float:
    """Roughly, or 0 if the config cannot be had."""
    try:
        found = hub.fetch(model.path, model.revision, cache_dir, False, model.allow_pickle)
        config = hub.read_config(Path(found.folder, "config.json"))
        dim = config.get("hidden_size") or config["n_embd"]
        layers = config.get("num_hidden_layers") or config["n_layer"]
        matrices = 1 if config.get("tie_word_embeddings", True) else 2
        return 12 * layers * dim**2 + matrices * config["vocab_size"] * dim
    except (SeqreachError, KeyError):
        return 0
