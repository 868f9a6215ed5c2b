from seqreach.measuring import predicting
from seqreach.measuring.jobs import measuring

with measuring(snakemake, snakemake.params.settings.decoding.dtype) as job:
    job.save({"reaches": predicting.reaches(job, snakemake.input.targets)})
