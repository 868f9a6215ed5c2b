import math

import numpy as np
import pandas as pd

from seqreach.render.markup import Cell, Table
from seqreach.search import leads
from seqreach.stages.frame.results import Results
from seqreach.stages.support import analysis as support
from seqreach.stats import bounds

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


def blocked_share(results: Results, model: str, lead: float = leads.LEAST_LEAD) -> float:
    """Of the ordinary tokens. A repetition penalty or the like voids the proofs."""
    whole, tokens = results.table("exact.csv", model).iloc[0], _tokens(results, model)
    count = ((tokens["most_lead"] < lead) & tokens["ordinary"]).sum()
    return 0.0 if whole["has_rules"] else float(count / whole["choices"])


def blocked(results: Results) -> Table:
    rows = []
    for model in results.models("proofs"):
        tokens = _tokens(results, model)
        row = {"model": model, "never_wins": int(tokens["never_wins"].sum())}
        for name, lead in [("fp32", leads.LEAST_LEAD), ("half", leads.LEAD_IN_HALF_PRECISION)]:
            row[f"blocked_{name}"] = int((tokens["most_lead"] < lead).sum())
            row[f"n50_{name}"] = bounds.n50_ceiling(blocked_share(results, model, lead))
        rows.append(row | {"hard": len(tokens)})
    columns: dict[str, Cell] = {"model": "model", "never win": "never_wins"}
    columns |= {"never by 0.001": "blocked_fp32", "by 0.5": "blocked_half", "by 1": "hard"}
    columns |= {"most n50 in fp32": "n50_fp32", "in half precision": "n50_half"}
    caption = (
        "Tokens that are proved never to win, or never to lead by this many logits, for any prompt "
        "of any length. A witness needs a lead of 0.001 in fp32 and of 0.5 in half precision, so "
        "such tokens limit the n50 of uniform targets. A dash means that nothing is proved."
    )
    return Table(caption, rows, columns)


def blocked_tokens(results: Results) -> Table:
    rows = _tokens(results)
    columns: dict[str, Cell] = {"model": "model", "id": "token", "token": "label"}
    columns |= {"heaviest rival": "twin", "most lead": lambda row: f"{row['most_lead']:.2g}"}
    columns |= {"most probability": lambda row: f"{row['most_probability']:.2g}"}
    caption = (
        "Upper limits on a token's lead, in logits, and on its probability at a temperature of 1. "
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
    columns: dict[str, Cell] = {"model": "model"}
    for name, title in titles.items():
        columns |= {f"{kind} {title}": f"{kind}_{name}" for kind in ("sampled", "exact")}
    caption = (
        "The paper's bounds in tokens a vector, on the sampled support and on the exact one. The "
        "final norm keeps every last state inside the exact one."
    )
    return Table(caption, rows, columns)


def _tokens(results: Results, model: str | None = None) -> pd.DataFrame:
    return results.table("blocked.csv", model).reindex(columns=COLUMNS)
