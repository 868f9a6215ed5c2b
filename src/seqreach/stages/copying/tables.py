from seqreach.render.markup import Table, n50_text, number
from seqreach.settings import Json
from seqreach.stages import published
from seqreach.stages.copying import analysis
from seqreach.stages.results import Results


def copying(results: Results) -> Table:
    data: list[Json] = []
    for model in results.models("copying"):
        outcome = analysis.outcome(results, model)
        data.append(
            {"model": model, **outcome.curve.columns()}
            | {"outcome": outcome.status, "steps": outcome.steps}
            | {"published_r2": published.value(results, model, "copy_r2")}
        )
    shown = [
        {"model": row["model"], "training steps": str(row["steps"]), "outcome": row["outcome"]}
        | {"length at 50%": n50_text(row), "R²": number(row["r2"])}
        | {"published R²": number(row["published_r2"])}
        for row in data
    ]
    return Table("Copying after fine-tuning, with 95% intervals.", data, shown)
