from pathlib import Path
from typing import Any

from seqreach.analysis.results import Results
from seqreach.figures import cramming, style
from seqreach.pipeline import products

snakemake: Any = globals()["snakemake"]

results = Results(Path(snakemake.params.run), snakemake.params.stages)
with style.applied():
    if model := snakemake.wildcards.get("model"):
        figure = cramming.of_model(results, model)
    else:
        figure = products.maker(snakemake.wildcards.figure)(results)
    style.save(figure, Path(snakemake.output.pdf))
