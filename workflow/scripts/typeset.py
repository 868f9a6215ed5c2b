from pathlib import Path

from seqreach.report import typeset
from seqreach.runs.logs import logged

with logged(snakemake):
    typeset.build(Path(snakemake.output.pdf).parent, snakemake.params.description)
