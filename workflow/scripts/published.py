from pathlib import Path

from seqreach.report import published
from seqreach.runs.logs import logged

with logged(snakemake):
    published.make(Path(snakemake.output[0]).parent)
