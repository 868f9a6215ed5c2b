from seqreach.render.markup import Table
from seqreach.stages import published
from seqreach.stages.frame.results import Results
from seqreach.stages.support import analysis


def table2(results: Results) -> Table:
    rows = [
        dict(analysis.summary(results, model))
        | {f"published_{key}": published.value(results, model, key) for key in ("radius", "angle")}
        for model in results.models("support")
    ]
    columns = {"model": "model", "d": "dim", "V": "vocab", "states": "states", "r": "radius"}
    columns |= {"published r": "published_radius", "θ": "angle", "published θ": "published_angle"}
    caption = (
        "The sampled support: its radius r, the largest angle θ between two states, and the "
        "opening of a cone that holds them all. Angles are in radians."
    )
    return Table(caption, rows, columns | {"enclosing θ": "enclosing_angle"})
