"""Copying accuracy against length."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from seqreach.render import style
from seqreach.stages.copying import Copying, analysis
from seqreach.stages.cramming.figures import draw_sigmoid
from seqreach.stages.frame.results import Results
from seqreach.stats.estimates import binomial_interval


def figure4(results: Results) -> Figure:
    figure, axes = style.panels(results.models("copying"))
    colour, trained_to = style.colour(0), results.section(Copying).max_length
    for model, ax in axes.items():
        outcome, tested = analysis.outcome(results, model), results.table("copying.csv", model)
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
