from seqreach.measuring import searching
from seqreach.measuring.jobs import measuring

setup, files = snakemake.params.settings.setup, snakemake.input
with measuring(snakemake, setup.dtype) as job:
    drawn = searching.drawn(job, files.targets, setup.first_token)
    searching.search_and_save(job, searching.searcher_of(job), drawn, files.targets)
