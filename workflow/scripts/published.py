from pathlib import Path
from typing import Any

from seqreach.analysis import published
from seqreach.figures import cramming, style

snakemake: Any = globals()["snakemake"]

published.slopes_table().save(Path(snakemake.output.slopes[0]))
published.ratios_table().save(Path(snakemake.output.table1[0]))
with style.applied():
    style.save(cramming.published_lines(), Path(snakemake.output.pdf))
