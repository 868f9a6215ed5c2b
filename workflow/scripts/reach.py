from seqreach.measuring import searching
from seqreach.measuring.jobs import measuring

setup, files = snakemake.params.settings.setup, snakemake.input

with measuring(snakemake, setup.dtype) as job:
    engine = searching.engine_of(job)
    start = searching.going_on(engine, files.start) if files.get("start") else None
    drawn = searching.drawn(job, files.targets, setup.first_token)
    searching.search_and_save(job, engine, drawn, files.targets, start)
