"""Fine-tune a model to copy strings, `$x|x.`, and measure how long a string it then copies."""

import math
import string
from collections.abc import Iterator

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from seqreach.errors import SeqreachError
from seqreach.libraries import Network, Tokenizer
from seqreach.lm import attention, devices, seeds
from seqreach.lm.loading import context_window
from seqreach.lm.probes import token_logits
from seqreach.progress import bar
from seqreach.runs.measurements import Finetune
from seqreach.store.checkpoint import Checkpoint, Snapshot

SYMBOLS = string.ascii_lowercase + "$|.*"
LETTERS = 26
START, BAR, STOP, PAD = range(LETTERS, len(SYMBOLS))
UNSCORED = -100
TRAINING_STREAM, CHECK_STREAM, TEST_STREAM = range(3)


class Progress(BaseModel):
    step: int = 0
    checks: list[dict[str, int | float]] = []  # each with its step, loss and accuracy
    rows_at_once: int


def symbol_rows(tokenizer: Tokenizer, vocabulary: str) -> list[int]:
    """The rows of the pretrained embeddings that the 30 symbols start from."""
    if vocabulary == "first_rows":
        return list(range(len(SYMBOLS)))
    return [tokenizer(symbol, add_special_tokens=False)["input_ids"][-1] for symbol in SYMBOLS]


def keep_rows(network: Network, rows: list[int]) -> None:
    """Shrink the vocabulary to `rows`, in place. Tied embeddings stay tied."""
    inputs, outputs = network.get_input_embeddings(), network.get_output_embeddings()
    tied = inputs.weight is outputs.weight
    inputs.weight = nn.Parameter(inputs.weight.detach()[rows])
    outputs.weight = inputs.weight if tied else nn.Parameter(outputs.weight.detach()[rows])
    if outputs.bias is not None:
        outputs.bias = nn.Parameter(outputs.bias.detach()[rows])
    inputs.padding_idx = None
    inputs.num_embeddings = outputs.out_features = len(rows)


def longest_string(window: int) -> int:
    return (window - 3) // 2


def example(letters: np.ndarray) -> np.ndarray:
    """[2, length]: the tokens, and what each position must predict. Only the copy is scored."""
    tokens = [START, *letters, BAR, *letters, STOP]
    return np.array([tokens, [UNSCORED] * (len(letters) + 1) + [*letters, UNSCORED, UNSCORED]])


def batch(recipe: Finetune, step: int, window: int) -> tuple[Tensor, Tensor]:
    """Tokens and labels, each [rows, length]."""
    generator = np.random.default_rng([recipe.seed, TRAINING_STREAM, step])

    def draw() -> np.ndarray:
        length = generator.integers(recipe.min_length, recipe.max_length + 1)
        return example(generator.integers(LETTERS, size=length))

    rows = []
    for _ in range(recipe.rows):
        row, room = draw(), min(recipe.row_tokens or 0, window)
        while room and row.shape[1] + (more := draw()).shape[1] <= room:
            row = np.hstack([row, more])
        rows.append(row)
    width = max(row.shape[1] for row in rows)
    padded = [np.hstack([r, np.tile([[PAD], [UNSCORED]], width - r.shape[1])]) for r in rows]
    tokens, labels = torch.tensor(np.stack(padded, axis=1))
    return tokens, labels


def rate(recipe: Finetune, step: int) -> float:
    if step < recipe.warmup_steps:
        return recipe.learning_rate * (step + 1) / recipe.warmup_steps
    return recipe.learning_rate * (recipe.steps - step) / (recipe.steps - recipe.warmup_steps)


def parts(tokens: Tensor, labels: Tensor, rows_at_once: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Rows of like length together, each part padded only to its own longest row."""
    lengths = (tokens != PAD).sum(1)
    for chosen in lengths.argsort(stable=True).split(rows_at_once):
        rows, width = chosen.sort().values, int(lengths[chosen].max())
        yield tokens[rows, :width], labels[rows, :width]


def accumulate_gradients(
    network: Network, tokens: Tensor, labels: Tensor, rows_at_once: int
) -> float:
    """The mean loss over the scored tokens, with its gradient, however the rows are split."""
    network.zero_grad()
    scored, total = int((labels != UNSCORED).sum()), 0.0
    for some, wanted in parts(tokens, labels, rows_at_once):
        logits = token_logits(network, some.to(network.device)).flatten(0, 1)
        summed = torch.nn.functional.cross_entropy(
            logits, wanted.flatten().to(network.device), ignore_index=UNSCORED, reduction="sum"
        )
        (summed / scored).backward()
        total += summed.item() / scored
    return total


def finetune(
    network: Network, recipe: Finetune, checkpoint: Checkpoint | None = None, progress: bool = False
) -> list[dict[str, float]]:
    """Train in place until a check finds every string copied. Return the checks."""
    checkpoint = checkpoint or Checkpoint()
    window = context_window(network.config)
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    plain = attention.needs_plain(
        lambda inputs: network(inputs_embeds=inputs, use_cache=False).logits,
        network.get_input_embeddings(),
        window,
    )
    # Packed rows are nearly full. Single strings differ in length, so two parts need less padding.
    position = Progress(rows_at_once=math.ceil(recipe.rows / (1 if recipe.row_tokens else 2)))
    if saved := checkpoint.restore():
        position = _restore(saved, network, optimizer)
    else:
        _allocate_moments(optimizer)

    network.train()
    for step in bar("fine-tuning", progress, range(position.step, recipe.steps)):
        with attention.kernel(plain), attention.repeated_keys():
            loss = _gradient_of_step(network, recipe, step, window, position)
        if not np.isfinite(loss):
            raise SeqreachError(f"the copying loss is not finite at step {step}")
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.param_groups[0]["lr"] = rate(recipe, step)
        optimizer.step()
        position.step = step + 1
        if (step + 1) % recipe.check_every == 0 or step + 1 == recipe.steps:
            stream = [recipe.seed, CHECK_STREAM, step]
            copied = exact_match(network, strings(recipe.check_strings, recipe.max_length, stream))
            position.checks.append(
                {"step": step + 1, "loss": loss, "accuracy": float(copied.mean())}
            )
            if copied.all():
                break
            network.train()
        checkpoint.offer(lambda: _snapshot(network, optimizer, position))
    return position.checks


def _allocate_moments(optimizer: torch.optim.Optimizer) -> None:
    """Before the first batch, so that the batch is sized to the memory that they leave."""
    moments = {
        index: {"step": torch.tensor(0.0)}
        | {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
        for index, weight in enumerate(optimizer.param_groups[0]["params"])
    }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})


def _gradient_of_step(
    network: Network, recipe: Finetune, step: int, window: int, position: Progress
) -> float:
    tokens, labels = batch(recipe, step, window)
    while True:
        torch.manual_seed(seeds.derive(recipe.seed, step))  # for dropout
        try:
            return accumulate_gradients(network, tokens, labels, position.rows_at_once)
        except RuntimeError as error:
            position.rows_at_once = devices.halve_after(error, position.rows_at_once, "row")


def strings(count: int, length: int, stream: list[int]) -> np.ndarray:
    return np.random.default_rng(stream).integers(LETTERS, size=(count, length))


@torch.no_grad()
def exact_match(network: Network, letters: np.ndarray, batch_tokens: int = 2048) -> np.ndarray:
    """[strings]: whether greedy decoding copies each. If it does, it sees the forced tokens."""
    network.eval()
    examples = torch.tensor(np.stack([example(row) for row in letters]), device=network.device)
    copied = []
    for some in examples.split(max(1, batch_tokens // examples.shape[2])):
        tokens, labels = some.unbind(1)
        with attention.repeated_keys():
            predicted = token_logits(network, tokens).argmax(2)
        copied.append(((predicted == labels) | (labels == UNSCORED)).all(1))
    return torch.cat(copied).cpu().numpy()


def evaluate(network: Network, lengths: list[int], count: int, seed: int) -> dict[int, int]:
    """How many fresh strings are copied at each length. Longer ones stop at the context window."""
    longest = longest_string(context_window(network.config))
    return {
        length: int(exact_match(network, strings(count, length, [seed, TEST_STREAM, length])).sum())
        for length in sorted({min(length, longest) for length in lengths})
    }


def weights(network: Network) -> dict[str, Tensor]:
    return {name: weight.detach() for name, weight in network.named_parameters()}


def set_weights(network: Network, values: dict[str, Tensor]) -> None:
    for name, weight in weights(network).items():
        weight.copy_(values[name])


def _snapshot(network: Network, optimizer: torch.optim.Optimizer, position: Progress) -> Snapshot:
    moments = {
        f"{index}/{name}": value
        for index, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }
    return weights(network) | moments, position.model_dump()


def _restore(saved: Snapshot, network: Network, optimizer: torch.optim.Optimizer) -> Progress:
    tensors, position = saved
    set_weights(network, tensors)
    moments: dict[int, dict[str, Tensor]] = {}
    for key in tensors.keys() - weights(network).keys():
        index, name = key.split("/")
        moments.setdefault(int(index), {})[name] = tensors[key]
    optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    return Progress(**position)
