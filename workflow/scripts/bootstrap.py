from pathlib import Path
from typing import Any

from seqreach import formats
from seqreach.analysis import curves

snakemake: Any = globals()["snakemake"]

outcomes = formats.read_table(Path(snakemake.input.outcomes))
formats.write_table(Path(snakemake.output[0]), curves.bootstrap(outcomes))
