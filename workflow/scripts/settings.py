from pathlib import Path

from seqreach.analysis import audits
from seqreach.report import products
from seqreach.runs import upgrading
from seqreach.runs.logs import logged
from seqreach.store import formats

with logged(snakemake):
    stored, description = Path(snakemake.output[0]), snakemake.params.description
    upgrading.keep_older_tables(stored.parents[1], snakemake.params.versions)
    products.remove_unwanted(stored.parents[1], description)
    formats.write_json(stored, description.stored() | {"key": snakemake.params.key})
    audits.take_over(snakemake.params.included, stored.parent)
