import shutil
from pathlib import Path
from typing import Any

from seqreach.analysis import tidy
from seqreach.errors import exit_on_error

snakemake: Any = globals()["snakemake"]

folder = Path(snakemake.output[0]).parent
if snakemake.input.stored:  # a redraw
    for file in map(Path, snakemake.input.stored):
        shutil.copyfile(file, folder / file.name)
else:
    with exit_on_error():
        tidy.gather(snakemake.params.stage, snakemake.params.jobs, folder)
