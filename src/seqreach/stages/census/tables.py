import math

from seqreach.render.markup import Table
from seqreach.stages.results import Results


def census(results: Results) -> Table:
    data = results.table("census.csv").to_dict("records")
    for row in data:
        row["log10_share"] = math.log10(row["outputs"]) - row["length"] * math.log10(row["vocab"])
    shown = [
        {"model": row["model"], "length": str(row["length"]), "prompts": f"{row['prompts']:,}"}
        | {"different outputs": f"{row['outputs']:,}", "near-ties": f"{row['near_ties']:,}"}
        | {"log10 of their share of all sequences": f"{row['log10_share']:.1f}"}
        for row in data
    ]
    caption = (
        "Greedy decoding from every ordinary token. Near-ties are the prompts whose output so far "
        "hangs on rounding: on another machine the count may move by that much."
    )
    return Table(caption, data, shown)
