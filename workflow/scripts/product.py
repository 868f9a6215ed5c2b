from pathlib import Path

from seqreach.analysis.results import Results
from seqreach.report.products import PRODUCTS
from seqreach.runs.logs import logged

with logged(snakemake):
    data, product = Path(snakemake.input.settings).parent, PRODUCTS[snakemake.params.name]
    product.save(Results(data, snakemake.params.description), data.parent)
