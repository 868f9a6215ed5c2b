"""How often do intervals cover the truth, and how often is a claim supported? By simulation.

`python tests/simulation.py` prints what docs/method.md sums up. CI runs a small version.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

from seqreach.report.claims import CLAIMS, MOST_CURVATURE, Case
from seqreach.report.verdicts import SUPPORTED, verdict
from seqreach.stats import fits, paired
from seqreach.stats.curves import FixedLengths, Reaches
from seqreach.stats.families import Family
from seqreach.stats.likelihood import Evidence

SHARP, LINEAR, FURTHER, WITHIN, _, ABRUPT = (claim.stricter[0] for claim in CLAIMS)
M = np.arange(1, 6)
LINE = 90.0 * M
BENT = 90 * (3 + (M - 3) + MOST_CURVATURE / 4 * (M - 3) ** 2)  # at the threshold of "linear"
SPREADS = {"7 lengths": np.geomspace(1 / 1.6, 1.6, 7), "3 lengths": np.array([64, 88, 112]) / 90}
DESIGNS = ["reaches", "censored", *SPREADS]
SHAPES = ["logistic", "skewed", "stalled", "books"]
STALLED, TARGETS_A_BOOK, SHARED_BY_A_BOOK = 1 / 8, 4, 0.6


def at_levels(levels, shape, width):
    """Reaches with a median of 1, and the given width between their quartiles."""

    def raw(level):
        if shape == "skewed":
            return np.exp(0.6 * special.ndtri(level))
        if shape == "stalled":
            level = np.clip((level - STALLED) / (1 - STALLED), 1e-9, 1)
        return special.logit(level)

    reaches = 1 + width / 2 * (raw(levels) - raw(0.5)) / (raw(0.75) - raw(0.25))
    return np.maximum(np.where((shape == "stalled") & (levels < STALLED), 0.02, reaches), 0)


def standings(shape, rows, targets, kinship, generator):
    """Normal scores, and each target's document. Each row keeps `kinship` of the one before."""
    normal = generator.normal(size=(rows, 2, targets))
    for row in range(1, rows):
        normal[row] = kinship * normal[row - 1] + np.sqrt(1 - kinship**2) * normal[row]
    if shape != "books":
        return normal[:, 0], np.arange(targets)
    books = np.arange(targets) % max(targets // TARGETS_A_BOOK, 3)
    own, shared = np.sqrt([1 - SHARED_BY_A_BOOK, SHARED_BY_A_BOOK])
    return own * normal[:, 0] + shared * normal[:, 1, books], books


def family(case, n50, width, kinship, generator):
    design, shape, targets = case
    normal, documents = standings(shape, len(M), targets, kinship, generator)
    reaches = n50[:, None] * at_levels(special.ndtr(normal), shape, width)
    curves, rows = {}, pd.DataFrame({"target": range(targets), "document": documents})
    for m, centre, row in zip(M, n50, reaches, strict=True):
        if design in SPREADS:  # a pilot misses the centre by up to a tenth
            lengths = np.round(centre * generator.uniform(0.9, 1.1) * SPREADS[design])
            points = [rows.assign(n=n, success=row >= n) for n in lengths]
            curves[m] = FixedLengths.of(pd.concat(points))
            continue
        ends = centre * generator.uniform(0.8, 1.8, targets) if design == "censored" else np.inf
        seen = rows.assign(reach=np.minimum(row, ends).astype(int), censored=row >= ends)
        curves[m] = Reaches.of(seen)
    return Family(curves, (str(generator.random()),))


def copying(width, strings, generator):
    lengths = np.array([10, 25, 50, 75, 100, 125, 150, 200, 250, 300, 400])
    copied = generator.binomial(
        strings, fits.sigmoid(lengths, 140, fits.NINETY_TO_TEN / width / 140)
    )
    trials = np.full(len(lengths), strings)
    evidence = Evidence.of_fresh_trials(lengths, copied, trials)
    return FixedLengths(lengths, copied / strings, strings, evidence=evidence).width


def first_n50(whole):
    return Family({1: whole.curves[1]}, whole.name).tokens_per_vector


def covers(estimate, truth):
    low, high = estimate.interval
    return low <= truth <= high


def once(case, kinship, generator):
    design, _, targets = case
    usual = family(case, LINE, 0.5, kinship, generator)
    # The mean slope of the bent family is that of the line, and its width is at the threshold.
    edge = family(case, BENT, 1.0, kinship, generator)
    clear = family(case, LINE / 2, 0.2, 0.95, generator)
    edge_slope = float(fits.slopes(M, BENT))
    judged = {
        "false": {
            "sharp": (SHARP, edge.width),
            "linear": (LINEAR, edge.curvature),
            "further": (FURTHER, edge.slope.under(usual.slope).map(lambda r: r * edge_slope / 90)),
            "within": (WITHIN, usual.slope.under(900)),
            "abrupt": (ABRUPT, copying(1.0, targets, generator)),
        },
        "true": {
            "sharp": (SHARP, clear.width),
            "further": (FURTHER, clear.slope.under(usual.slope)),
            "within": (WITHIN, clear.slope.under(225)),
            "abrupt": (ABRUPT, copying(0.4, targets, generator)),
        },
    }
    if design != "3 lengths":  # those leave each n50 open by a quarter of itself
        judged["true"]["linear"] = (LINEAR, clear.curvature)
    yield from (
        ((kind, name), verdict(claim, Case("", "", "", estimate)) == SUPPORTED)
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
        "most a vector": (usual.most_per_vector, 90),
        "copying width": (judged["true"]["abrupt"][1], 0.4),
    }
    yield from ((("covered", name), covers(*pair)) for name, pair in truths.items())


def rates(design, shape, targets, runs):
    """The runs take turns with targets that keep none, some and nearly all of their standing."""
    seed, counts = [DESIGNS.index(design), SHAPES.index(shape), targets], Counter()
    generator = np.random.default_rng(seed)
    for run in range(runs):
        for key, happened in once((design, shape, targets), (0, 0.7, 0.98)[run % 3], generator):
            counts[key] += int(happened)
    found = {"covered": {}, "false": {}, "true": {}}
    for (kind, name), count in counts.items():
        found[kind][name] = count / runs
    return found


def paired_rates(shape, runs, targets=12):
    """Targets differ by 20% among themselves, and by 3% within a pair. Either side may stall."""
    generator, counts = np.random.default_rng(SHAPES.index(shape)), Counter()
    for _ in range(runs):
        normal, documents = standings(shape, 3, targets, 0, generator)
        own = np.exp(0.2 * normal[0]) if shape == "skewed" else 1 + 0.2 * normal[0]
        sides = 100 * own * (1 + 0.03 * normal[1:])
        stalled = shape == "stalled" and generator.random(sides.shape) < STALLED
        a, b = np.where(stalled, 0, sides)
        equal, gain = (paired.compare(a, k * b, pd.Series(documents)) for k in (1, 1.05))
        mean = 100 * (np.exp(0.02) if shape == "skewed" else 1 - STALLED * (shape == "stalled"))
        counts["difference covered"] += (
            gain["difference_low"] <= mean / 20 <= gain["difference_high"]
        )
        counts["ratio covered"] += gain["ratio_low"] <= 1.05 <= gain["ratio_high"]
        counts["equal, called different"] += not equal["ratio_low"] <= 1 <= equal["ratio_high"]
        counts["5% gain found"] += gain["ratio_low"] > 1
    return {name: count / runs for name, count in counts.items()}


def worst(shares, pick):
    name = pick(shares, key=shares.get)
    return f"{100 * shares[name]:.0f} ({name})"


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 300
    print("| seen as | reaches are | targets | least coverage | most false | least true |")
    print("|---|---|---|---|---|---|")
    for design in sys.argv[2:] or DESIGNS:
        sizes = (4, 8, 20) if design == "reaches" else (12,)
        for case in ((design, shape, targets) for shape in SHAPES for targets in sizes):
            found = rates(*case, runs)
            cells = map(worst, found.values(), (min, max, min))
            print(f"| {' | '.join(map(str, [*case, *cells]))} |", flush=True)
    for shape in SHAPES:
        print(shape, {name: f"{v:.1%}" for name, v in paired_rates(shape, 10 * runs).items()})
