import numpy as np

from seqreach.measuring import searching
from seqreach.measuring.jobs import measuring
from seqreach.search import lengths

setup = snakemake.params.settings.setup

with measuring(snakemake, setup.dtype) as job:
    drawn = searching.drawn(job, snakemake.input.targets, setup.first_token)
    engine = searching.searcher_of(job).engine(setup)
    centre, rates = lengths.pilot(engine, drawn, job.checkpoint)
    tried = {"n": np.array([*rates]), "rate": np.array([*rates.values()])}
    job.save(
        tried, centre=centre, attention=job.model.attention, rules=job.model.generation.settings
    )
