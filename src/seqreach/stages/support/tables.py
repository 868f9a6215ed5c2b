from seqreach.render.markup import Table, number
from seqreach.stages import published
from seqreach.stages.results import Results
from seqreach.stages.support import analysis


def table2(results: Results) -> Table:
    data = [
        dict(analysis.summary(results, model))
        | {
            f"published_{name}": published.value(results, model, name)
            for name in ("radius", "angle")
        }
        for model in results.models("support")
    ]
    counts = {"model": "model", "dim": "d", "vocab": "V", "states": "states"}
    measures = {"radius": "r", "published_radius": "published r", "angle": "θ"}
    measures |= {"published_angle": "published θ", "enclosing_angle": "enclosing θ"}
    shown = [
        {title: str(row[name]) for name, title in counts.items()}
        | {title: number(row[name]) for name, title in measures.items()}
        for row in data
    ]
    caption = (
        "The sampled support: its radius r, the largest angle θ between two states, and the "
        "opening of a cone that holds them all. Angles are in radians."
    )
    return Table(caption, data, shown)
