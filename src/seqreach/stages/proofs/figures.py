import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqreach.render import style
from seqreach.search import leads
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.frame.results import Results
from seqreach.stages.proofs.tables import blocked_share
from seqreach.stats import bounds
from seqreach.stats.families import Family


def ceiling(results: Results) -> Figure:
    """For each model, its first search on targets that draw from every ordinary token."""
    uniform = [n for n, s in results.sources.items() if s.kind == "random" and not s.subset]
    keys = [key for key in cramming.families(results) if key[1] in uniform]
    firsts = [next((k for k in keys if k[0] == model), None) for model in results.models("proofs")]
    drawn = [key for key in firsts if key]
    if not drawn:
        return style.panels(["No model has both proofs and uniform targets."])[0]
    every_m = sorted({m for key in drawn for m in cramming.families(results)[key].curves})
    figure, axes = style.grid(2 * len(drawn), columns=2, height=2.8)
    for key, left, right in zip(drawn, axes[::2], axes[1::2], strict=True):
        is_half = cramming.rows(results, key)["dtype"].iloc[0] in ("float16", "bfloat16")
        lead = leads.LEAD_IN_HALF_PRECISION if is_half else leads.LEAST_LEAD
        family, share = cramming.families(results)[key], blocked_share(results, key[0], lead)
        _draw_shares(left, family, share, every_m)
        _draw_n50(right, family, share)
        style.title(left, key[0], f"{key[2]} search")
        style.title(right, key[0], f"{share:.2%} of the tokens are blocked")
    legend = [
        (f"m = {m}", style.shade(at, len(every_m)) | {"marker": ""}) for at, m in enumerate(every_m)
    ]
    style.legend(figure, [*legend, ("ceiling for any prompt", style.BOUND)])
    return figure


def _draw_shares(ax: Axes, family: Family, blocked: float, every_m: list[int]) -> None:
    least = 1 / (2 * max(curve.targets for curve in family.curves.values()))
    for m, curve in family.curves.items():
        colour = style.shade(every_m.index(m), len(every_m))["color"]
        # A share of 0 leaves the axis through its floor.
        ax.step(
            curve.lengths,
            curve.rates.clip(min=least / 2),
            where="mid",
            color=colour,
            label=f"m = {m}",
        )
    n = np.array([0, 1.05 * ax.dataLim.xmax])
    ax.plot(n, (1 - blocked) ** n, label="ceiling", **style.BOUND)
    ax.set(xlabel="target length n (tokens)", ylabel="share reached", xlim=n, ylim=(least, 1.1))
    style.log_axis(ax, "y", base=2)


def _draw_n50(ax: Axes, family: Family, blocked: float) -> None:
    n50, look = [curve.limit for curve in family.curves.values()], style.look(0)
    ax.plot(list(family.curves), n50, label="n50", **look)
    for m, curve in family.curves.items():
        ax.vlines(
            m,
            *np.clip(curve.n50.interval, 0, curve.lengths[-1]),
            color=look["color"],
            linewidth=0.9,
        )
    if blocked:
        ax.axhline(bounds.n50_ceiling(blocked), label="ceiling", **style.BOUND)
    ax.set(xlabel="prompt vectors m", ylabel="n50 (tokens)", xlim=(0, None), ylim=(0, None))
