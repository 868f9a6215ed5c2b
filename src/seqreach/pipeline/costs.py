"""What a job asks of a machine. These are estimates: docs/cluster.md says how good they are."""

import math
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.pipeline import memory
from seqreach.stages.frame.jobs import Cost, Job, Size

GPU_FLOPS = 20e12  # fp32, sustained by one data-centre GPU
CPU_FLOPS = 45e9  # by one core
START_SECONDS = 3
UNKNOWN_PARAMETERS = 1e9
TYPICAL_VOCAB = 50_000
SAFETY = 3  # between the expected runtime and the one requested


@cache
def typical_size(parameters: float) -> Size:
    """The shape of a GPT with this many parameters, at 64 coordinates for each of its layers."""

    def body(dim: int) -> float:
        return 12 * max(6, dim / 64) * dim**2

    dims = range(16, 2**15, 16)
    dim = next((d for d in dims if body(d) + 2 * TYPICAL_VOCAB * d >= 0.97 * parameters), dims[-1])
    head = min(TYPICAL_VOCAB * dim, parameters / 2)
    return Size(parameters, dim, head, min(body(dim), parameters))


def _parameters_by_config(job: Job) -> float:
    """Roughly, or 0 if the config cannot be had."""
    model = job.model
    try:
        found = hub.fetch(model.path, model.revision, job.cache, False, model.allow_pickle)
        config = hub.read_config(Path(found.folder, "config.json"))
        dim = config.get("hidden_size") or config["n_embd"]
        layers = config.get("num_hidden_layers") or config["n_layer"]
        matrices = 1 if config.get("tie_word_embeddings", True) else 2
        return 12 * layers * dim**2 + matrices * config["vocab_size"] * dim
    except (SeqreachError, KeyError):
        return 0


@dataclass(frozen=True)
class Costs:
    on_gpu: bool
    max_runtime: int = 1440
    _sizes: dict[str, Size] = field(default_factory=dict)
    _shapes: dict[str, memory.Shape] = field(default_factory=dict)

    def size(self, job: Job) -> Size:
        """Counted once the model is fetched; before that, from its files or as the config says."""
        fetch = job.inputs.get("model", job)
        if fetch.path not in self._sizes:
            parameters = (job.model.billions or 0) * 1e9
            if fetch.done:
                parameters = fetch.read()[1]["parameters"]
            elif not parameters and not Path(job.model.place).is_dir():
                parameters = _parameters_by_config(job)
            elif not parameters:
                weights = Path(job.model.place).glob("model*.safetensors")
                parameters = sum(file.stat().st_size for file in weights) / 3  # fp16 or fp32
            self._sizes[fetch.path] = typical_size(parameters or UNKNOWN_PARAMETERS)
        return self._sizes[fetch.path]

    def cost(self, job: Job) -> Cost:
        return job.settings.cost(self.size(job))

    def seconds(self, job: Job) -> float:
        return START_SECONDS + self.cost(job).operations / (GPU_FLOPS if self.on_gpu else CPU_FLOPS)

    def runtime(self, job: Job, attempt: int) -> int:
        """Minutes. A job that runs out of time resumes in its next attempt."""
        least = 120 if job.settings.local else 15
        requested = math.ceil(least + SAFETY * self.seconds(job) / 60) * 2 ** (attempt - 1)
        return min(requested, self.max_runtime)

    def gpu_need(self, job: Job, with_guesses: bool = True) -> memory.Need:
        if job.settings.local:
            return memory.Need(0, 0)
        size, cost = self.size(job), self.cost(job)
        if job.model.name not in self._shapes:
            self._shapes[job.model.name] = memory.shape_of(job, size)
        tokens = cost.tokens if with_guesses or not cost.is_guessed else 0
        return memory.need(self._shapes[job.model.name], size.parameters, cost, tokens)

    def memory(self, job: Job, attempt: int = 1) -> int:
        """Megabytes of host memory. On a CPU the packed weights take two more copies."""
        cost = self.cost(job)
        copies = max(cost.weight_copies, 0 if self.on_gpu or job.settings.local else 4)
        base = 4000 if self.on_gpu and not job.settings.local else 2000
        needed = base + 4 * copies * self.size(job).parameters / 1e6 + cost.memory_mb
        return math.ceil(needed * 1.5 ** (attempt - 1))
