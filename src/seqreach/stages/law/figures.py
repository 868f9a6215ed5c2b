from itertools import product

from matplotlib.figure import Figure

from seqreach.render import style
from seqreach.stages.cramming.figures import source_look
from seqreach.stages.frame.results import Results
from seqreach.stages.law import analysis

KNOBS = {"bits": "bits a coordinate", "free": "free coordinates"}


def predicted(results: Results) -> Figure:
    rows = analysis.predictions(results)
    if rows.empty:
        return style.panels(["No growing search of vectors to compare with."])[0]
    figure, axes = style.panels(list(rows["model"].unique()), height=2.4)
    looks = {results.sources[s].title: source_look(results, s) for s in rows["source"].unique()}
    for (model, source), some in rows.groupby(["model", "source"], sort=False):
        title = results.sources[source].title
        points = some["predicted"], some["reach"]
        axes[model].plot(*points, linestyle="none", alpha=0.7, label=title, **looks[title])
    for ax in axes.values():
        top = 1.08 * max(ax.dataLim.xmax, ax.dataLim.ymax, 1)
        ax.axline((0, 0), slope=1, color="0.7", linewidth=0.8, zorder=0, label="equal")
        ax.set(
            xlim=(0, top), ylim=(0, top), xlabel="predicted (tokens)", ylabel="measured (tokens)"
        )
    style.legend(figure, [(title, look | {"linestyle": "none"}) for title, look in looks.items()])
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
