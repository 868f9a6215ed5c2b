"""The tokens that never lead by much, and the ceiling that they put on every witness."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from seqreach.analysis import curves, support
from seqreach.analysis.results import Results
from seqreach.render import style
from seqreach.render.markup import ColumnSpec, Table
from seqreach.search import leads
from seqreach.stats import bounds
from seqreach.stats.families import Family

COLUMNS = [
    "model",
    "token",
    "label",
    "twin",
    "most_lead",
    "most_probability",
    "never_wins",
    "ordinary",
]
SHOWN_TOKENS = 8  # of each model


def blocked_ordinary(results: Results, model: str, lead: float = leads.LEAST_LEAD) -> int:
    """How many of the tokens that uniform targets draw on never get the lead."""
    tokens = _tokens(results, model)
    return int(((tokens["most_lead"] < lead) & tokens["ordinary"]).sum())


def blocked_share(results: Results, model: str, lead: float = leads.LEAST_LEAD) -> float:
    choices = results.table("exact.csv", model)["choices"].iloc[0]
    return float(blocked_ordinary(results, model, lead) / choices)


def blocked(results: Results) -> Table:
    rows = []
    for model in results.models("proofs"):
        tokens = _tokens(results, model)
        row = {"model": model, "never_wins": int(tokens["never_wins"].sum())}
        for name, lead in [("fp32", leads.LEAST_LEAD), ("half", leads.LEAD_IN_HALF_PRECISION)]:
            row[f"blocked_{name}"] = int((tokens["most_lead"] < lead).sum())
            row[f"n50_{name}"] = bounds.n50_ceiling(blocked_share(results, model, lead))
        rows.append(row | {"hard": len(tokens)})
    columns: dict[str, ColumnSpec] = {"model": "model", "never win": "never_wins"}
    columns |= {"lead below 0.001": "blocked_fp32", "below 0.5": "blocked_half"}
    columns |= {"below 1": "hard", "ceiling on n50, for a lead of 0.001": "n50_fp32"}
    columns |= {"for 0.5": "n50_half"}
    caption = (
        "How many token ids never win greedy decoding in exact arithmetic, and how many always "
        "lead by less than these logits, for any prompt of any length. "
        "Rounding can still let such a token win. "
        "A witness needs a lead of 0.001 in fp32 and of 0.5 in half precision, so "
        "the ordinary tokens among them limit the n50 of uniform targets. A dash means that no "
        "limit is proved. None holds for a model with a repetition penalty or the like."
    )
    return Table(caption, rows, columns)


def blocked_tokens(results: Results) -> Table:
    rows = _tokens(results)
    columns: dict[str, ColumnSpec] = {"model": "model", "id": "token", "token": "label"}
    columns |= {"heaviest rival": "twin", "most lead": lambda row: f"{row['most_lead']:.2g}"}
    columns |= {"most probability": lambda row: f"{row['most_probability']:.2g}"}
    caption = (
        "Upper limits in exact arithmetic: on a token's lead, in logits, and on its probability at "
        "a temperature of 1, when sampling from all tokens. A cut such as top-k can raise that. "
        "The file blocked_tokens.csv has every token that cannot lead by 1."
    )
    return Table(caption, rows, columns, rows.groupby("model").head(SHOWN_TOKENS))


def exact_bounds(results: Results) -> Table:
    rows, epsilon = [], results.description.epsilon
    for model in results.models("proofs", "support"):
        box = results.table("exact.csv", model)[["low", "high"]].to_numpy().T
        sampled, radius = support.summary(results, model), float(np.abs(box).max())
        exact = bounds.packings(box.shape[1], radius, epsilon, box=(box[0], box[1]))
        row = {"model": model, "sampled_radius": sampled["radius"], "exact_radius": radius}
        for name in ("ball", "ellipsoid"):
            row[f"sampled_{name}"] = support.packings(results, model)[name] / math.log(
                sampled["vocab"]
            )
            row[f"exact_{name}"] = exact[name] / math.log(sampled["vocab"])
        rows.append(row)
    titles = {"radius": "r", "ball": "ball", "ellipsoid": "ellipsoid"}
    columns: dict[str, ColumnSpec] = {"model": "model"}
    for name, title in titles.items():
        columns |= {f"{kind} {title}": f"{kind}_{name}" for kind in ("sampled", "exact")}
    caption = (
        "The paper's bounds in tokens per vector, on the sampled support and on the exact one. The "
        "final norm keeps every last state inside the exact one."
    )
    return Table(caption, rows, columns)


def _tokens(results: Results, model: str | None = None) -> pd.DataFrame:
    """A repetition penalty or the like voids a model's proofs."""
    tokens = results.table("blocked.csv", model).reindex(columns=COLUMNS)
    return tokens[~tokens["model"].isin(results.table("exact.csv").query("has_rules")["model"])]


def under_a_ceiling(results: Results) -> list[curves.Key]:
    """For each model, the uniform targets with the largest m, if its proofs block any token."""
    uniform = [n for n, s in results.sources.items() if s.kind == "random" and not s.subset]
    keys = [key for key in curves.families(results) if key[1] in uniform]
    keys.sort(key=lambda key: -curves.families(results)[key].m.max())
    firsts = [next((k for k in keys if k[0] == model), None) for model in results.models("proofs")]
    return [key for key in firsts if key and blocked_share(results, key[0], _lead(results, key))]


def ceiling(results: Results) -> Figure:
    """Where some searches met a blocked token, the models that stayed far below are left out."""
    drawn = under_a_ceiling(results)
    if not drawn:
        return style.panels(["No model has both a blocked token and uniform targets."])[0]
    drawn = [key for key in drawn if len(ended_by_proof(results, key))] or drawn
    every_m = sorted({m for key in drawn for m in curves.families(results)[key].curves})
    figure, axes = style.grid(2 * len(drawn), columns=2, height=2.8)
    for key, left, right in zip(drawn, axes[::2], axes[1::2], strict=True):
        family = curves.families(results)[key]
        share = blocked_share(results, key[0], _lead(results, key))
        _draw_shares(left, family, share, every_m)
        _draw_n50(right, family, share)
        style.title(left, key[0], f"{key[2]} search")
        style.title(right, key[0], f"{share:.2%} of the tokens are blocked")
    legend = [
        (f"m = {m}", style.shade(at, len(every_m)) | {"marker": ""}) for at, m in enumerate(every_m)
    ]
    style.legend(figure, [*legend, ("ceiling for any witness", style.BOUND)])
    return figure


def ended_by_proof(results: Results, key: curves.Key) -> pd.DataFrame:
    """The reaches that end just before a blocked token."""
    rows = curves.rows(results, key)
    stops = rows.reindex(columns=["stopped_by", "token"])
    is_blocked = stops["stopped_by"].isin(["proof", "lead"]) & stops["token"].notna()
    return rows[is_blocked]


def _lead(results: Results, key: curves.Key) -> float:
    is_half = curves.rows(results, key)["dtype"].iloc[0] in ("float16", "bfloat16")
    return leads.LEAD_IN_HALF_PRECISION if is_half else leads.LEAST_LEAD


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
    ax.axhline(bounds.n50_ceiling(blocked), label="ceiling", **style.BOUND)
    ax.set(xlabel="prompt vectors m", ylabel="n50 (tokens)", xlim=(0, None), ylim=(0, None))
