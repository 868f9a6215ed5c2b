"""A job's proofs: the certificates of a model, with all that its tables need of the model."""

from seqreach.measuring.jobs import Job
from seqreach.proofs import ending, survey
from seqreach.proofs.files import Proofs
from seqreach.proofs.prover import Prover
from seqreach.render import labels
from seqreach.texts import targets

TEMPERATURE = 1


def proofs(job: Job) -> Proofs:
    model, tokenizer = job.model, job.tokenizer
    prover = Prover(ending.of(model))
    found = survey.certificates(model, prover, TEMPERATURE, progress=True)
    ordinary = targets.ordinary_tokens(tokenizer, model.vocab)
    low, high = prover.ending.box()
    details = job.details(
        **survey.about(model, prover.ending),
        labels=[labels.label_of(tokenizer, each.token) for each in found],
        twins=[labels.label_of(tokenizer, each.for_lead.heaviest) for each in found],
        is_ordinary=[each.token in ordinary for each in found],
        choices=len(ordinary),
        has_rules=bool(model.generation.settings),
        low=low.tolist(),
        high=high.tolist(),
    )
    return Proofs(found, model.name, model.revision, TEMPERATURE, details)
