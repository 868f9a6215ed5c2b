import numpy as np

from seqreach.render.markup import Cell, Table
from seqreach.stages.frame.results import Results


def census(results: Results) -> Table:
    rows = results.table("census.csv")
    share = np.log10(rows["outputs"]) - rows["length"] * np.log10(rows["vocab"])
    columns: dict[str, Cell] = {
        "model": "model",
        "length": "length",
        "prompts": lambda row: f"{row['prompts']:,}",
        "different outputs": lambda row: f"{row['outputs']:,}",
        "near-ties": lambda row: f"{row['near_ties']:,}",
        "log10 of their share of all sequences": lambda row: f"{row['log10_share']:.1f}",
    }
    caption = (
        "Greedy decoding from every ordinary token. Near-ties are the prompts whose output so far "
        "hangs on rounding: on another machine the count may move by that much."
    )
    return Table(caption, rows.assign(log10_share=share), columns)
