from seqreach.measuring import proving
from seqreach.measuring.jobs import measuring

with measuring(snakemake) as job:
    proving.proofs(job).save(job.output)
