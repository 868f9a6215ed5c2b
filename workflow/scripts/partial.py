from seqreach.pipeline import partial
from seqreach.runs.logs import logged

with logged(snakemake):
    partial.build(snakemake.params.description, snakemake.params.wanted)
