from pathlib import Path
from typing import Any

from seqreach import formats

snakemake: Any = globals()["snakemake"]

formats.write_json(Path(snakemake.output[0]), snakemake.params.settings)
