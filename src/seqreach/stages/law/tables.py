from seqreach.render.markup import Cell, Table, percent
from seqreach.stages.cramming.tables import heading
from seqreach.stages.frame.results import Results
from seqreach.stages.law import analysis
from seqreach.stats.families import FAMILY
from seqreach.stats.prediction import Error


def prediction_errors(results: Results) -> Table:
    rows = []
    for key, some in analysis.predictions(results).groupby(FAMILY, sort=False):
        error = Error.of(some["predicted"].to_numpy(), some["reach"].to_numpy())
        ratio = (some["predicted"] / some["reach"].clip(lower=1)).median()
        row = dict(zip(FAMILY, key, strict=True)) | {"reaches": len(some), "ratio": ratio}
        rows.append(row | {"median_error": error.median, "worst_error": error.worst})
    columns: dict[str, Cell] = {"reaches": "reaches", "predicted / measured": "ratio"}
    columns |= {"median error": percent("median_error"), "worst": percent("worst_error")}
    caption = "Predicted against measured reaches, over all m. The ratio is a median."
    return Table(caption, rows, heading(results) | columns)


def limits(results: Results) -> Table:
    columns = {"model": "model", "m": "m", "bits": "bits", "free": "free", "mean reach": "reach"}
    columns |= {"over no knob": "ratio", "law": "law", "count": "count", "count / reach": "gap"}
    caption = (
        "Uniform targets under each knob. The ratio pairs the targets, and has a 95% interval. "
        "The count is the longest length at which that many prompts can reach half the targets."
    )
    return Table(caption, analysis.limits(results), columns)
