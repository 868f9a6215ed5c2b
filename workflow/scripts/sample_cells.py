from seqreach.measuring import cells
from seqreach.measuring.jobs import measuring
from seqreach.runs.measurements import read

with measuring(snakemake) as job:
    settings = job.settings
    decoder = cells.decoder_of(job.model, read(snakemake.input.support)[0], settings.rule)
    tokens = cells.draw_tokens(job.model.head.vocab, settings.sampled_tokens, settings.seed)
    job.save(cells.sample(decoder, tokens, settings.points_per_token, settings.seed, progress=True))
