"""How far a fine-tuned model copies."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from seqreach.analysis import published
from seqreach.analysis.curve_figures import draw_sigmoid
from seqreach.analysis.results import Results, remembered
from seqreach.render import style
from seqreach.render.markup import ColumnSpec, Table, n50_text
from seqreach.stats.curves import FixedLengths
from seqreach.stats.estimates import binomial_interval
from seqreach.stats.likelihood import Evidence


@dataclass(frozen=True)
class Outcome:
    curve: FixedLengths
    learned: bool  # whether a check during training found every string copied
    steps: int
    reached_window: bool

    @property
    def status(self) -> str:
        if not self.learned:
            return "never learned to copy"
        if self.curve.status == "above":
            where = "within its context window" if self.reached_window else "at the lengths tested"
            extent = "never fails" if (self.curve.rates == 1).all() else "stays above one half"
            return f"{extent} {where}"
        return "fails" if self.curve.status == "crossed" else "below one half at every length"


@remembered
def outcome_of(results: Results, model: str) -> Outcome:
    tested, checks = results.table("copying.csv", model), results.table("training.csv", model)
    lengths, copied, strings = tested[["length", "copied", "strings"]].to_numpy().T
    evidence = Evidence.of_fresh_trials(lengths, copied, strings)
    return Outcome(
        FixedLengths(lengths, copied / strings, int(strings.min()), evidence=evidence),
        learned=math.isclose(checks["accuracy"].iloc[-1], 1),
        steps=int(checks["step"].iloc[-1]),
        reached_window=lengths[-1] == tested["longest"].iloc[0],
    )


def copying(results: Results) -> Table:
    rows = []
    for model in results.models("copying"):
        outcome = outcome_of(results, model)
        rows.append(
            {"model": model, **outcome.curve.columns()}
            | {"outcome": outcome.status, "steps": outcome.steps}
            | {"published_r2": published.value(results, model, "copy_r2")}
        )
    columns = {"model": "model", "training steps": "steps", "outcome": "outcome"}
    fit: dict[str, ColumnSpec] = {
        "length at 50%": n50_text,
        "R²": "r2",
        "published R²": "published_r2",
    }
    return Table("Copying after fine-tuning, with 95% intervals.", rows, columns | fit)


def figure4(results: Results) -> Figure:
    figure, axes = style.panels(results.models("copying"))
    colour, trained_to = style.colour(0), results.description.copying.max_length
    for model, ax in axes.items():
        outcome, tested = outcome_of(results, model), results.table("copying.csv", model)
        intervals = map(binomial_interval, tested["copied"], tested["strings"])
        ax.vlines(tested["length"], *np.transpose([*intervals]), color=colour, linewidth=0.8)
        ax.plot(outcome.curve.lengths, outcome.curve.rates, "o", color=colour)
        draw_sigmoid(ax, outcome.curve, colour)
        ax.axvline(trained_to, color=style.GREY, linestyle="--", label="longest in training")
        ax.set(xlabel="string length (letters)", ylabel="share copied exactly", ylim=(-0.04, 1.04))
        ax.set_xlim(0, _axis_end(tested, trained_to))
        if outcome.status != "fails":
            style.title(ax, model, outcome.status)
    style.legend_of(ax)
    return figure


def _axis_end(tested: pd.DataFrame, trained_to: int) -> float:
    """A long tail of failures would squeeze the fall against the left edge."""
    last_copied = max([trained_to, *tested["length"][tested["copied"] > 0]])
    failures = tested["length"][tested["length"] > last_copied]
    return 1.05 * max([last_copied, *failures[:1], *failures[failures <= 1.5 * last_copied]])
