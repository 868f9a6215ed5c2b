import numpy as np
import torch

from seqreach.libraries import Network
from seqreach.stages.copying import Copy, Finetune, training
from seqreach.stages.frame.bench import Bench


def finetune(settings: Finetune, bench: Bench) -> None:
    rows = training.symbol_rows(bench.subject.tokenizer, settings.vocabulary)
    network = _small_vocabulary_network(bench, rows)
    checks = training.finetune(network, settings, bench.checkpoint, progress=True)
    weights = {name: values.cpu().numpy() for name, values in training.weights(network).items()}
    bench.save(weights, checks=checks)


def copy(settings: Copy, bench: Bench) -> None:
    weights, trained = bench.read("weights")
    network = _small_vocabulary_network(bench, list(range(len(training.SYMBOLS))))
    training.set_weights(network, {name: torch.tensor(array) for name, array in weights.items()})
    copied = training.evaluate(network, settings.lengths, settings.strings, settings.seed)
    bench.save(
        {"length": np.array([*copied]), "copied": np.array([*copied.values()])},
        checks=trained["checks"],
        training=trained["provenance"],
        longest=training.longest_string(bench.subject.window),
    )


def _small_vocabulary_network(bench: Bench, rows: list[int]) -> Network:
    network = bench.subject.network().requires_grad_()
    training.keep_rows(network, rows)
    return network.to(bench.device)
