from seqreach.measuring.jobs import measuring
from seqreach.proofs import ending, survey
from seqreach.proofs.files import Proofs
from seqreach.proofs.prover import Prover
from seqreach.render import labels
from seqreach.texts import targets

with measuring(snakemake) as job:
    model, tokenizer = job.model, job.tokenizer
    prover = Prover(ending.of(model))
    found = survey.certificates(prover, temperature=1, progress=True)
    ordinary, (low, high) = targets.ordinary_tokens(tokenizer, model.vocab), prover.ending.box()
    details = job.details(
        **survey.about(prover.ending),
        labels=[labels.label_of(tokenizer, each.token) for each in found],
        twins=[labels.label_of(tokenizer, each.for_lead.heaviest) for each in found],
        is_ordinary=[each.token in ordinary for each in found],
        choices=len(ordinary),
        has_rules=bool(model.rules.settings),
        low=low.tolist(),
        high=high.tolist(),
    )
    Proofs(found, model.name, model.revision, 1, details).save(job.output)
