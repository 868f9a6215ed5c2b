from itertools import product

from matplotlib.figure import Figure

from seqreach.render import style
from seqreach.render.style import Look
from seqreach.stages.frame.results import Results
from seqreach.stages.law import analysis

KNOBS = {"bits": "bits a coordinate", "free": "free coordinates"}


def predicted(results: Results) -> Figure:
    rows = analysis.predictions(results)
    if rows.empty:
        return style.panels(["No growing search of vectors to compare with."])[0]
    sources, models = list(rows["source"].unique()), results.models("cramming")
    figure, axes = style.grid(len(sources), height=2.6)
    dot: Look = {"linestyle": "none", "markersize": 2.5, "alpha": 0.7}
    looks = {model: style.look(models.index(model)) | dot for model in rows["model"].unique()}
    # The axes are logarithmic, so that a small model's errors show beside a large one's.
    tokens = rows[["predicted", "reach"]].clip(lower=1)
    ends = tokens.min(axis=None) / 1.2, tokens.max(axis=None) * 1.2
    for source, ax in zip(sources, axes, strict=True):
        for model, some in tokens[rows["source"] == source].groupby(rows["model"], sort=False):
            ax.plot(some["predicted"], some["reach"], label=model, **looks[model])
        ax.plot(ends, ends, color="0.7", linewidth=0.8, zorder=0, label="equal")
        style.log_axis(ax, "x")
        style.log_axis(ax, "y")
        style.title(ax, results.sources[source].title)
        ax.set(xlabel="predicted (tokens)", ylabel="measured (tokens)")
    style.legend(figure, list(looks.items()))
    return figure


def knobs(results: Results) -> Figure:
    rows = analysis.limits(results)
    if rows.empty:
        return style.panels(["No knob was measured."])[0]
    curves = list(rows.groupby(["model", "m"], sort=False))
    figure, axes = style.grid(2 * len(curves), columns=2 if len(curves) == 1 else 4)
    for (((model, m), own), knob), ax in zip(product(curves, KNOBS), axes, strict=True):
        some = own[own["knob"].isin([knob, "none"])].sort_values(knob)
        ax.plot(some[knob], some["count"], label="the count, an exact bound", **style.BOUND)
        ax.plot(some[knob], some["law"], label="the dimension law", **style.LAW)
        ax.plot(
            some[knob], some["reach"].where(some["reach"] > 0), label="measured", **style.look(1)
        )
        style.log_axis(ax, "x", base=2)
        style.log_axis(ax, "y")
        style.title(ax, model, f"m = {m}")
        ax.set(xlabel=KNOBS[knob], ylabel="reach (tokens)")
    style.legend_of(axes[0])
    return figure
