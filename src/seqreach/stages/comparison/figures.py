from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from seqreach.render import style
from seqreach.render.style import Look
from seqreach.stages.comparison import analysis
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.figures import source_look
from seqreach.stages.frame.results import Results
from seqreach.stages.support import analysis as support
from seqreach.stats import cones

LAW: Look = {"color": style.LAW["color"], "marker": "|", "markersize": 13, "markeredgewidth": 2}
BOUNDS: dict[str, tuple[str, Look]] = {
    "ball": ("the paper's ball bound", {"color": style.GREY, "marker": "<", "markersize": 5}),
    "bit_count": ("bound from the bit count", {"color": "black", "marker": "<", "markersize": 5}),
}


def overview(results: Results) -> Figure:
    """A row a model, in tokens for each vector."""
    models = results.models("cramming", "support")
    figure, (ax,) = style.grid(1, height=0.75 + 0.3 * len(models))
    keys: dict[str, Look] = {}

    def mark(row: int, value: float, name: str, look: Look) -> None:
        keys[name] = look | {"linestyle": "none"}
        ax.plot(value, row, label=f"{models[row]}, {name}", **keys[name])

    for row, model in enumerate(models):
        families = {
            key: family
            for key, family in cramming.families(results).items()
            if key[0] == model and not cramming.is_typed(results, key[2])
        }
        for source in dict.fromkeys(key[1] for key in families):
            own = (family for key, family in families.items() if key[1] == source)
            if (reached := max(max(family.seen_per_vector.values()) for family in own)) > 0:
                name = f"reached: {results.sources[source].title}"
                mark(row, reached, name, source_look(results, source) | {"markersize": 6})
        states, slopes = support.summary(results, model), analysis.slope_bounds(results, model)
        law = states["dim"] / cones.uniform_cost(int(states["vocab"]))
        mark(row, law, "dimension law, uniform tokens", LAW)
        for bound, (name, look) in BOUNDS.items():
            mark(row, slopes[bound], name, look)
    if models:
        style.log_axis(ax, "x")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.set_yticks(range(len(models)), [style.wrapped(model, 1.6) for model in models])
    ax.set(xlabel="tokens for each prompt vector", ylim=(len(models) - 0.4, -0.6))
    ax.grid(axis="y", color="0.9")
    style.legend(figure, list(keys.items()))
    return figure
