from pathlib import Path

from seqreach.measuring import fetching
from seqreach.runs.logs import logged

with logged(snakemake):
    fetching.record(snakemake.params.settings, Path(snakemake.output[0]))
