import numpy as np
import torch

from seqreach.errors import SeqreachError
from seqreach.libraries import Network
from seqreach.stages.copying import TRAINING_COPIES, Copy, Finetune, training
from seqreach.stages.frame.bench import Bench


def finetune(settings: Finetune, bench: Bench) -> None:
    rows = training.symbol_rows(bench.subject.tokenizer, settings.vocabulary)
    network = _small_vocabulary_network(bench, rows, TRAINING_COPIES)
    checks = training.finetune(network, settings, bench.checkpoint, progress=True)
    weights = {name: values.cpu().numpy() for name, values in training.weights(network).items()}
    bench.save(weights, checks=checks)


def copy(settings: Copy, bench: Bench) -> None:
    weights, trained = bench.read("weights")
    network = _small_vocabulary_network(bench, list(range(len(training.SYMBOLS))), 1)
    training.set_weights(network, {name: torch.tensor(array) for name, array in weights.items()})
    copied = training.evaluate(network, settings.lengths, settings.strings, settings.seed)
    bench.save(
        {"length": np.array([*copied]), "copied": np.array([*copied.values()])},
        checks=trained["checks"],
        training=trained["provenance"],
        longest=training.longest_string(bench.subject.window),
    )


def _small_vocabulary_network(bench: Bench, rows: list[int], copies: int) -> Network:
    network = bench.subject.network().requires_grad_()
    training.keep_rows(network, rows)
    if bench.device.type == "cuda":
        check_memory(network, copies, torch.cuda.mem_get_info(bench.device)[0])
    return network.to(bench.device)


def check_memory(network: Network, copies: int, free: int) -> None:
    """Smaller batches cannot shrink the weights, their gradients or Adam's moments."""
    needed = 4 * copies * sum(weight.numel() for weight in network.parameters())
    if needed > free:
        raise SeqreachError(
            f"copying needs {needed / 1e9:.1f} GB on the GPU before any batch, and "
            f"{free / 1e9:.1f} GB are free: use a larger device, or leave out the stage"
        )
