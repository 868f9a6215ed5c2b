from pathlib import Path
from typing import Any

from seqreach import report

snakemake: Any = globals()["snakemake"]

report.build(Path(snakemake.output.pdf), Path(snakemake.output.provenance))
