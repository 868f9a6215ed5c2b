"""How often do intervals cover the truth, and how often is a claim supported? By simulation.

`python tests/simulation.py` prints the table of docs/method.md. CI runs a small version.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

from seqreach.report.claims import CLAIMS, MOST_CURVATURE
from seqreach.report.verdicts import SUPPORTED
from seqreach.stats import fits
from seqreach.stats.curves import Curve, Family
from seqreach.stats.likelihood import Evidence

SHARP, LINEAR, FURTHER, ABOVE, WITHIN, ABRUPT = CLAIMS
M = np.arange(1, 6)
LINE = 90.0 * M
BENT = 90 * (3 + (M - 3) + MOST_CURVATURE / 4 * (M - 3) ** 2)  # at the threshold of "linear"
DESIGNS = ["reaches", "censored", "7 lengths", "3 lengths"]
SPREADS = {"7 lengths": np.geomspace(1 / 1.6, 1.6, 7), "3 lengths": np.array([64, 88, 112]) / 90}


def family(design, n50, width, targets, kinship, generator):
    """Logistic reaches. `kinship` is how far a target keeps its standing from m to m + 1."""
    normal = generator.normal(size=(len(M), targets))
    for row in range(1, len(M)):
        normal[row] = kinship * normal[row - 1] + np.sqrt(1 - kinship**2) * normal[row]
    reaches = n50[:, None] * (1 + width / fits.NINETY_TO_TEN * special.logit(special.ndtr(normal)))
    curves = {}
    for m, centre, row in zip(M, n50, np.maximum(reaches, 0), strict=True):
        if design in SPREADS:  # a pilot misses the centre by up to a tenth
            lengths = np.round(centre * generator.uniform(0.9, 1.1) * SPREADS[design])
            solved = row[:, None] >= lengths
            evidence = Evidence.of_shared_targets(lengths, solved.mean(0), targets)
            curves[m] = Curve(lengths, solved.mean(0), evidence, pd.Series(solved.sum(1)))
            continue
        ends = centre * generator.uniform(0.8, 1.8, targets) if design == "censored" else np.inf
        columns = {"reach": np.minimum(row, ends).astype(int), "censored": row >= ends}
        curves[m] = Curve.of_reaches(pd.DataFrame(columns | {"target": range(targets)}))
    return Family(curves, (str(generator.random()),))


def copying(width, strings, generator):
    lengths = np.array([10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400])
    copied = generator.binomial(
        strings, fits.sigmoid(lengths, 140, fits.NINETY_TO_TEN / width / 140)
    )
    trials = np.full(len(lengths), strings)
    return Curve(lengths, copied / strings, Evidence.of_fresh_trials(lengths, copied, trials)).width


def first_n50(whole):
    return Family({1: whole.curves[1]}, whole.name).tokens_per_vector


def covers(estimate, truth):
    low, high = estimate.interval
    return low <= truth <= high


def once(design, targets, kinship, generator):
    usual = family(design, LINE, 0.5, targets, kinship, generator)
    # The mean slope of the bent family is that of the line, and its width is at the threshold.
    edge = family(design, BENT, 1.0, targets, kinship, generator)
    clear = family(design, LINE / 2, 0.2, targets, 0.95, generator)
    edge_slope = float(fits.slopes(M, BENT))
    judged = {
        "false": {
            "sharp": (SHARP, edge.width),
            "linear": (LINEAR, edge.curvature),
            "further": (FURTHER, edge.slope.under(usual.slope).map(lambda r: r * edge_slope / 90)),
            "above": (ABOVE, usual.most_per_vector.under(90)),
            "within": (WITHIN, usual.slope.under(900)),
            "abrupt": (ABRUPT, copying(1.0, targets, generator)),
        },
        "true": {
            "sharp": (SHARP, clear.width),
            "further": (FURTHER, clear.slope.under(usual.slope)),
            "above": (ABOVE, clear.most_per_vector.under(450)),
            "within": (WITHIN, clear.slope.under(225)),
            "abrupt": (ABRUPT, copying(0.4, targets, generator)),
        },
    }
    if design != "3 lengths":  # those leave each n50 open by a quarter of itself
        judged["true"]["linear"] = (LINEAR, clear.curvature)
    yield from (
        ((kind, name), claim.verdict(estimate) == SUPPORTED)
        for kind, claims in judged.items()
        for name, (claim, estimate) in claims.items()
    )
    truths = {
        "n50": (usual.curves[1].n50, 90),
        "width": (usual.curves[1].width, 0.5),
        "median width": (usual.width, 0.5),
        "slope": (usual.slope, 90),
        "curvature": (usual.curvature, 0),
        "ratio": (clear.slope.under(usual.slope), 2),
        "ratio, one m": (first_n50(clear).under(first_n50(usual)), 2),
        "copying width": (judged["true"]["abrupt"][1], 0.4),
    }
    yield from ((("covered", name), covers(*pair)) for name, pair in truths.items())


def rates(design, targets, runs):
    """The runs take turns with targets that keep none, some and nearly all of their standing."""
    generator, counts = np.random.default_rng([DESIGNS.index(design), targets]), Counter()
    for run in range(runs):
        for key, happened in once(design, targets, (0, 0.7, 0.98)[run % 3], generator):
            counts[key] += int(happened)
    found = {"covered": {}, "false": {}, "true": {}}
    for (kind, name), count in counts.items():
        found[kind][name] = count / runs
    return found


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    found = {(design, n): rates(design, n, runs) for design in DESIGNS for n in (5, 8, 20)}
    for kind in ("covered", "false", "true"):
        names = list(found["reaches", 5][kind])
        print(f"\n| {kind} | targets | {' | '.join(names)} |\n|{'---|' * (len(names) + 2)}")
        for (design, n), row in found.items():
            shares = (f"{100 * row[kind][name]:.0f}" if name in row[kind] else "" for name in names)
            print(f"| {design} | {n} | {' | '.join(shares)} |")
