import numpy as np
import torch

from seqreach.lm.head import Head
from seqreach.lm.model import LanguageModel
from seqreach.render import labels
from seqreach.stages.cells import CountCells, CutPlane, SampleCells, sampling
from seqreach.stages.cells import plane as planes
from seqreach.stages.frame.bench import Bench
from seqreach.store.formats import Arrays
from seqreach.texts import targets

LABELLED_TOKENS = 200


def volumes(model: LanguageModel, support: Arrays, settings: SampleCells, progress: bool) -> Arrays:
    tokens = sampling.draw_tokens(model.head.vocab, settings.sampled_tokens, settings.seed)
    decoder = _decoder(model, support, settings.rule)
    return sampling.sample(decoder, tokens, settings.points_per_token, settings.seed, progress)


def sample(settings: SampleCells, bench: Bench) -> None:
    bench.save(volumes(bench.model, bench.read("support")[0], settings, progress=True))


def count(settings: CountCells, bench: Bench) -> None:
    decoder = _decoder(bench.model, bench.read("support")[0], settings.rule)
    counts = sampling.count(
        decoder, settings.points, settings.seed, settings.shard, bench.checkpoint, progress=True
    )
    bench.save({"counts": counts}, labels=_label_largest(bench, counts))


def plane(settings: CutPlane, bench: Bench) -> None:
    prompts = [targets.encode(bench.subject.tokenizer, text) for text in settings.prompts]
    for prompt in prompts:
        targets.check_known(bench.subject.tokenizer, prompt, bench.model.vocab, "cells.plane")
    arrays = planes.measure(bench.model, prompts)
    bench.save(arrays, labels=_label_largest(bench, np.bincount(arrays["winners"].ravel())))


def _decoder(model: LanguageModel, support: Arrays, rule: str) -> Head:
    low, high = torch.tensor(support["low"][-1]), torch.tensor(support["high"][-1])
    return sampling.cube_decoder(model.head, low, high, rule)


def _label_largest(bench: Bench, counts: np.ndarray) -> dict[int, str]:
    largest = np.argsort(-counts, kind="stable")[:LABELLED_TOKENS].tolist()
    return {token: labels.label_of(bench.subject.tokenizer, token) for token in largest}
