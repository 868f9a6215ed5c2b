from pathlib import Path

from seqreach.analysis import tidying
from seqreach.runs.logs import logged

with logged(snakemake):
    given, data = snakemake.params, Path(snakemake.output[0]).parent
    tidying.write(given.stage, given.wanted, given.included, given.description, data)
