"""Every token of a model, and what its blocked ones imply for prompts of any length."""

import numpy as np

from seqreach.lm.model import LanguageModel
from seqreach.progress import bar
from seqreach.proofs.certificates import Certificate
from seqreach.proofs.ending import Ending
from seqreach.proofs.prover import CLEAR_LEAD, Prover
from seqreach.settings import Json

CHUNK = 1024


def certificates(
    model: LanguageModel, prover: Prover, temperature: float, progress: bool
) -> list[Certificate]:
    """One for each token that cannot lead clearly, the most hopeless first."""
    if model.generation.settings:  # a penalty or the like changes the logits that they speak of
        return []
    found, vocab = [], prover.ending.head.vocab
    with bar("proving", progress, total=vocab, unit="token") as shown:
        for tokens in np.split(np.arange(vocab), range(CHUNK, vocab, CHUNK)):
            hard = (t for t in prover.doubtful(tokens) if prover.for_lead(t)[1] < CLEAR_LEAD)
            found += [prover.certificate(token, temperature) for token in hard]
            shown.update(len(tokens))
    return sorted(found, key=lambda each: (not each.never_wins, each.most_lead))


def about(model: LanguageModel, ending: Ending) -> Json:
    """What a checker needs to know of the model."""
    known = {name: getattr(ending, name) for name in ("norm", "is_centred", "state_scale")}
    return known | {"scale": ending.head.stored[2], "architecture": type(model.plain).__name__}
