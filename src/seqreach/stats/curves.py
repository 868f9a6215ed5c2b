"""Accessibility curves: n50 for each m, and the slope and curvature across m, with intervals."""

import math
import zlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from seqreach.stats import fits
from seqreach.stats.estimates import FAR, Estimate
from seqreach.stats.fits import Line, Sigmoid
from seqreach.stats.likelihood import Evidence

FAMILY = ["model", "source", "search"]
DRAWS = 2000
LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS
MOST_LENGTHS = 300  # at which a curve of reaches is fitted


@dataclass(frozen=True)
class Curve:
    """The share of targets reached against their length."""

    lengths: np.ndarray
    rates: np.ndarray
    evidence: Evidence | None = None  # without it there are no intervals
    standing: pd.Series = field(default_factory=pd.Series)  # by target: larger is further
    censored: int | None = None  # for a curve of reaches, how many are only lower limits

    @classmethod
    def of_outcomes(cls, rows: pd.DataFrame) -> "Curve":
        """From the columns n, target and success."""
        solved = rows.pivot(index="target", columns="n", values="success").astype(float)
        lengths, rates = solved.columns.to_numpy(), solved.mean().to_numpy()
        evidence = Evidence.of_shared_targets(lengths, rates, int(solved.count().min()))
        return cls(lengths, rates, evidence, solved.dropna().sum(axis=1))

    @classmethod
    def of_reaches(cls, rows: pd.DataFrame) -> "Curve":
        """From the columns target, reach and censored."""
        reaches, censored = rows["reach"].to_numpy(), rows["censored"].to_numpy(bool)
        longest = int((reaches + ~censored).max())
        lengths = np.unique(np.linspace(0, longest, MOST_LENGTHS).round().astype(int))
        rates, standing = (
            share_reached(reaches, censored, lengths),
            rows.set_index("target")["reach"],
        )
        evidence = Evidence.of_reaches(reaches, censored)
        return cls(lengths, rates, evidence, standing[~censored], int(censored.sum()))

    @cached_property
    def fit(self) -> Sigmoid:
        return fits.fit_sigmoid(self.lengths, self.rates)

    @property
    def targets(self) -> int:
        return int(self.evidence.count) if self.evidence else 0

    @property
    def limit(self) -> float:
        """n50, or the end of the measured lengths that it lies beyond."""
        return float(np.clip(self.fit.n50, self.lengths[0], self.lengths[-1]))

    @cached_property
    def n50(self) -> Estimate:
        if self.evidence is None or self.targets < 2:
            return Estimate(self.fit.n50)
        draws = self.evidence.n50_at(LEVELS).round(5)
        # Beyond the measured lengths only the sigmoid's shape would speak.
        draws[draws < self.lengths[0]] = 0
        if self.censored is None or self.rates[-1] > 0:
            draws[draws > self.lengths[-1]] = FAR
        return Estimate(self.fit.n50, draws[None])

    @cached_property
    def width(self) -> Estimate:
        if self.evidence is None or self.targets < 2:
            return Estimate(self.fit.width)
        return Estimate(self.fit.width, self.evidence.width_at(LEVELS)[None])

    def columns(self) -> dict[str, object]:
        n50 = self.n50.columns("n50")
        if n50["n50_low"] < self.lengths[0]:
            n50["n50_low"] = -math.inf
        return {
            "status": self.fit.status,
            **n50,
            "r2": self.fit.r2,
            **self.width.columns("width"),
            "shortest": int(self.lengths[0]),
            "longest": int(self.lengths[-1]),
            "censored": self.censored or 0,
        }


def share_reached(reaches: np.ndarray, censored: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Kaplan and Meier's estimate: a censored target counts for as long as it was followed."""
    if not censored.any():
        return (reaches >= lengths[:, None]).mean(1)
    from scipy import stats  # slow to import

    first_failures = stats.CensoredData.right_censored(reaches + ~censored, censored)
    return stats.ecdf(first_failures).sf.evaluate(lengths)


@dataclass(frozen=True)
class Family:
    """The curves of one model, source and search, by m."""

    curves: dict[int, Curve]
    name: tuple[str, ...] = ()  # seeds the draws, so that families are independent

    @property
    def m(self) -> np.ndarray:
        return np.array(list(self.curves))

    @property
    def targets(self) -> int:
        return min(curve.targets for curve in self.curves.values())

    @property
    def crossing(self) -> dict[int, Curve]:
        return {m: curve for m, curve in self.curves.items() if curve.fit.status == "crossed"}

    @cached_property
    def line(self) -> Line:
        n50, limits = np.transpose([(c.fit.n50, c.limit) for c in self.curves.values()])
        return fits.fit_line(self.m, n50, limits)

    @cached_property
    def slope(self) -> Estimate:
        if len(self.curves) < 2 or self.targets < 2:
            return Estimate(self.line.slope)
        return Estimate(self.line.slope, fits.slopes(self.m, self._joint("n50")))

    @cached_property
    def curvature(self) -> Estimate:
        if len(self.curves) < 3:
            return Estimate(math.nan)
        value = math.nan
        if len(self.crossing) == len(self.curves):
            value = float(
                fits.curvatures(self.m, np.array([c.limit for c in self.curves.values()]))
            )
        if self.targets < 2:
            return Estimate(value)
        return Estimate(value, fits.curvatures(self.m, self._joint("n50")))

    @cached_property
    def width(self) -> Estimate:
        """The median over m. A curve beyond its range may have any width."""
        widths = [curve.fit.width for curve in self.crossing.values()]
        value = float(np.median(widths)) if widths else math.nan
        if self.targets < 2:
            return Estimate(value)
        return Estimate(value, np.median(self._joint("width"), axis=-1))

    @property
    def basis(self) -> str:
        return "slope" if len(self.curves) > 1 and self.crossing else "n50 / m"

    @property
    def tokens_per_vector(self) -> Estimate:
        """The slope, or the first n50 / m where there is one m or no curve crosses."""
        if self.basis == "slope":
            return self.slope
        m, curve = next(iter(self.curves.items()))
        if self.targets < 2:
            return Estimate(curve.fit.n50 / m)
        # A curve's own draws are sorted, and in a ratio would move in step with another family's.
        return Estimate(curve.fit.n50 / m, self._joint("n50")[..., 0] / m)

    @property
    def most_per_vector(self) -> Estimate:
        """The same, raised to the n50 / m of any curve above its range: a bound limits that too."""
        most = self.tokens_per_vector
        if self.targets < 2 or all(c.fit.status != "above" for c in self.curves.values()):
            return most
        above = np.array([curve.fit.status == "above" for curve in self.curves.values()])
        shown = (self._joint("n50") / self.m)[..., above].max(-1)
        return Estimate(most.value, np.maximum(most.draws, shown))

    def _joint(self, quantity: str) -> np.ndarray:
        """[2, draws, m]: as loosely and as tightly coupled as the shared targets allow."""
        sorted_draws = np.stack([getattr(c, quantity).draws[0] for c in self.curves.values()], 1)
        return np.take_along_axis(sorted_draws[None], self._ranks, axis=1)

    @cached_property
    def _ranks(self) -> np.ndarray:
        generator = np.random.default_rng(zlib.crc32(" ".join(self.name).encode()))
        least = self._least_correlation(generator)
        shared, own = generator.normal(size=(DRAWS, 1)), generator.normal(size=(DRAWS, len(self.m)))
        mixes = [math.sqrt(rho) * shared + math.sqrt(1 - rho) * own for rho in (least, 1)]
        return np.argsort(np.argsort(mixes, axis=1), axis=1)

    def _least_correlation(self, generator: np.random.Generator) -> float:
        """A 95% lower limit on the intraclass correlation of the targets' standings across m."""
        table = pd.concat([curve.standing for curve in self.curves.values()], axis=1).dropna()
        count, k = table.shape
        if count < 4 or k < 2:
            return 0.0
        # A standing is known only to its step, and that error is not shared.
        scores = table.to_numpy(float) + generator.random(table.shape)
        scores = (scores - scores.mean(0)) / scores.std(0)
        between = k * scores.mean(1).var(ddof=1)
        within = scores.var(1, ddof=1).sum() / (count - 1)
        ratio = between / within / special.fdtri(count - 1, (count - 1) * (k - 1), 0.95)
        return max(0.0, (ratio - 1) / (ratio + k - 1))


Families = dict[tuple[str, ...], Family]


def families(table: pd.DataFrame) -> Families:
    """From one row a reach, one a target and point, or one a point with its accessibility."""

    def curve(rows: pd.DataFrame) -> Curve:
        if "reach" in rows:
            return Curve.of_reaches(rows)
        if "success" in rows:
            return Curve.of_outcomes(rows)
        rows = rows.sort_values("n")
        return Curve(rows["n"].to_numpy(), rows["accessibility"].to_numpy())

    groups = [] if table.empty else table.groupby(FAMILY, sort=False)
    return {
        key: Family({int(m): curve(some) for m, some in rows.groupby("m")}, key)
        for key, rows in groups
    }


def curve_rows(found: Families) -> pd.DataFrame:
    return pd.DataFrame(
        {**dict(zip(FAMILY, key, strict=True)), "m": m, **curve.columns()}
        for key, family in found.items()
        for m, curve in family.curves.items()
    )


def slope_rows(found: Families) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **dict(zip(FAMILY, key, strict=True)),
            **family.slope.columns("slope"),
            "intercept": family.line.intercept,
            "r2": family.line.r2,
            "curves": len(family.crossing),
            **family.curvature.columns("curvature"),
        }
        for key, family in found.items()
    )
