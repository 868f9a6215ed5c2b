"""The GPU memory that a job needs once its batch is down to one sequence. All of it is fp32."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml
from pydantic import BaseModel, PositiveInt, ValidationError

from seqreach import bundle
from seqreach.errors import SeqreachError
from seqreach.lm import hub
from seqreach.stages.frame.jobs import Cost, Job, Size

SURE_SHARE = 0.75  # of the estimated activations: a job is refused only if even these cannot fit


@dataclass(frozen=True)
class Layer:
    """How many vectors of each width a layer keeps of a token, for the backward pass."""

    stream: int
    wide: int
    attention: int = 4  # the queries, keys, values and outputs


# For a prompt's gradient, then for training, where each matrix and each norm keeps its input too.
GPT = Layer(stream=1, wide=1), Layer(stream=3, wide=2)
GATED = Layer(stream=2, wide=3), Layer(stream=6, wide=4)
GATED_WITH_MORE_NORMS = Layer(stream=4, wide=3, attention=5), Layer(10, 4, attention=7)
LAYERS = {"gpt_neox": GPT, "gemma3_text": GATED_WITH_MORE_NORMS}


class Shape(BaseModel):
    """The keys of a config.json that the memory depends on."""

    model_type: str
    num_hidden_layers: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_attention_heads: PositiveInt
    head_dim: PositiveInt | None = None
    vocab_size: PositiveInt
    tie_word_embeddings: bool = False

    def floats_a_token(self, trains: bool) -> int:
        kept = LAYERS.get(self.model_type, GATED)[trains]
        attended = self.num_attention_heads * self.head_dim if self.head_dim else self.hidden_size
        return self.num_hidden_layers * (
            kept.stream * self.hidden_size
            + kept.wide * self.intermediate_size
            + kept.attention * attended
        )

    @property
    def vocabulary_parameters(self) -> int:
        return self.vocab_size * self.hidden_size * (1 if self.tie_word_embeddings else 2)


@dataclass(frozen=True)
class Need:
    """In gigabytes."""

    weights: float
    activations: float

    @property
    def peak(self) -> float:
        return self.weights + self.activations

    def require(self, free: float) -> None:
        if self.weights + SURE_SHARE * self.activations > free:
            raise SeqreachError(
                f"this job needs about {self.peak:.1f} GB on the GPU, and {free:.1f} GB are free: "
                "use a larger device, shorter sequences, or leave out the stage"
            )


def need(shape: Shape, parameters: float, cost: Cost, tokens: float) -> Need:
    """Training keeps only a few rows of the vocabulary."""
    if cost.trained_copies:
        parameters = cost.trained_copies * max(0, parameters - shape.vocabulary_parameters)
    activations = tokens * shape.floats_a_token(trains=cost.trained_copies > 1)
    return Need(4 * parameters / 1e9, 4 * activations / 1e9)


def shape_of(job: Job, size: Size) -> Shape:
    """From the model's config if that is at hand and usual, or else that of a typical GPT."""
    fetch = job.inputs.get("model", job)
    folder = fetch.read()[1]["files"]["folder"] if fetch.done else job.model.place
    file = Path(folder, "config.json")
    try:
        return Shape(**hub.read_config(file) if file.is_file() else listed()[job.model.path])
    except (KeyError, ValidationError, SeqreachError):
        dim = round(size.dim)
        return Shape(
            model_type="gpt_neox",
            num_hidden_layers=max(1, round(size.body / (12 * dim**2))),
            hidden_size=dim,
            intermediate_size=4 * dim,
            num_attention_heads=1,
            vocab_size=max(1, round(size.head / dim)),
        )


@cache
def listed() -> dict[str, dict[str, object]]:
    return yaml.safe_load((bundle.CONFIG / "shapes.yaml").read_text(encoding="utf-8"))
