"""Copying accuracy against length."""

import numpy as np
from matplotlib.figure import Figure

from seqreach.analysis import volumes
from seqreach.analysis.results import Results
from seqreach.figures import style
from seqreach.figures.cramming import draw_sigmoid


def figure4(results: Results) -> Figure:
    figure, axes = style.panels(results.models)
    trained_to = results.settings["copying"]["max_length"]
    for model, ax in axes.items():
        outcome, tested = results.copying(model), results.table("copying.csv", model)
        intervals = map(volumes.binomial_interval, tested["copied"], tested["strings"])
        ax.vlines(
            tested["length"], *np.transpose([*intervals]), color=style.colour(0), linewidth=0.8
        )
        ax.plot(outcome.curve.lengths, outcome.curve.rates, "o", color=style.colour(0))
        draw_sigmoid(ax, outcome.curve, style.colour(0))
        ax.axvline(trained_to, color=style.GREY, linestyle="--", label="longest in training")
        ax.set(xlabel="string length (letters)", ylabel="share copied exactly", ylim=(-0.04, 1.04))
        ax.set_xlim(left=0)
        if outcome.status != "fails":
            ax.set_title(f"{model}\n{outcome.status}")
    axes[results.models[0]].legend()
    return figure
