from seqreach.render.markup import Cell, Table, n50_text
from seqreach.stages import published
from seqreach.stages.copying import analysis
from seqreach.stages.frame.results import Results


def copying(results: Results) -> Table:
    rows = []
    for model in results.models("copying"):
        outcome = analysis.outcome(results, model)
        rows.append(
            {"model": model, **outcome.curve.columns()}
            | {"outcome": outcome.status, "steps": outcome.steps}
            | {"published_r2": published.value(results, model, "copy_r2")}
        )
    columns = {"model": "model", "training steps": "steps", "outcome": "outcome"}
    fit: dict[str, Cell] = {"length at 50%": n50_text, "R²": "r2", "published R²": "published_r2"}
    return Table("Copying after fine-tuning, with 95% intervals.", rows, columns | fit)
