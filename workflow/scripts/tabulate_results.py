from pathlib import Path
from typing import Any

from seqreach.analysis.results import Results
from seqreach.pipeline import products

snakemake: Any = globals()["snakemake"]

results = Results(Path(snakemake.params.run), snakemake.params.stages)
products.maker(snakemake.wildcards.table)(results).save(Path(snakemake.output.csv))
