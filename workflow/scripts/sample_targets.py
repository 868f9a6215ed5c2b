from seqreach.measuring.jobs import measuring
from seqreach.texts.targets import Targets

with measuring(snakemake) as job:
    rows, origin = job.settings.sample(job.handle)
    drawn = Targets.of(rows)
    job.save({"tokens": drawn.tokens, "lengths": drawn.lengths}, **origin._asdict())
