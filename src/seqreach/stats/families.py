"""The curves of one model, source and search, and what follows from them across m."""

import math
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from seqreach.stats import dependence, fits
from seqreach.stats.curves import Curve, FixedLengths, Reaches
from seqreach.stats.estimates import DRAWS, LEVELS, Estimate
from seqreach.stats.fits import Line

FAMILY = ["model", "source", "search"]


@dataclass(frozen=True)
class Family:
    curves: dict[int, Curve]  # by m
    name: tuple[str, ...] = ()  # seeds the draws, so that families are independent
    given: int = 0  # first tokens that count in n50, but were not reached

    @property
    def m(self) -> np.ndarray:
        return np.array(list(self.curves))

    def at(self, some_m: list[int]) -> "Family":
        return Family({m: self.curves[m] for m in some_m}, self.name, self.given)

    @property
    def targets(self) -> int:
        return min(curve.targets for curve in self.curves.values())

    @property
    def crossing(self) -> dict[int, Curve]:
        return {m: curve for m, curve in self.curves.items() if curve.status == "crossed"}

    @cached_property
    def line(self) -> Line:
        n50, limits = np.transpose([(c.n50.value, c.limit) for c in self.curves.values()])
        return fits.fit_line(self.m, n50, limits)

    @cached_property
    def slope(self) -> Estimate:
        if len(self.curves) < 2 or self.targets < 2:
            return Estimate(self.line.slope)
        return Estimate(self.line.slope, fits.slopes(self.m, self._n50_draws))

    @cached_property
    def curvature(self) -> Estimate:
        """From each target's own reaches where there are such, and otherwise from the n50."""
        if len(self.curves) < 3:
            return Estimate(math.nan)
        if (own := self._own_reaches) is not None:
            rises, slopes = fits.bends(self.m, own)
            if slopes.mean() > 0:
                ratio = rises.mean() / slopes.mean()
                return self._mean(ratio + (rises - ratio * slopes) / slopes.mean())
        value, limits = math.nan, np.array([curve.limit for curve in self.curves.values()])
        if len(self.crossing) == len(self.curves):
            value = float(fits.curvatures(self.m, limits))
        if self.targets < 2:
            return Estimate(value)
        return Estimate(value, fits.curvatures(self.m, self._n50_draws))

    @cached_property
    def exponent(self) -> Estimate:
        """The α of n50 ∝ m^α. A reach of r fails between r and r + 1, so none is 0 here."""
        if len(self.crossing) < max(len(self.curves), 2):
            return Estimate(math.nan)
        if (own := self._own_reaches) is not None:
            return self._mean(fits.slopes(np.log(self.m), np.log(own + 0.5)))
        n50 = np.array([curve.n50.value for curve in self.curves.values()])
        draws = self._n50_draws if self.targets > 1 else np.empty((0, 0, len(n50)))
        exponents = (fits.slopes(np.log(self.m), np.log(v.clip(min=0.5))) for v in (n50, draws))
        return Estimate(float(next(exponents)), next(exponents))

    @cached_property
    def _own_reaches(self) -> np.ndarray | None:
        """[targets, m], if the curves share several targets and every reach ended."""
        if not all(isinstance(c, Reaches) and not c.censored for c in self.curves.values()):
            return None
        shared = pd.concat([curve.by_target for curve in self.curves.values()], axis=1).dropna()
        return shared.to_numpy(float) if len(shared) > 1 else None

    def _mean(self, values: np.ndarray) -> Estimate:
        """Of one value a target, with Student's interval."""
        weight = min(getattr(curve, "weight", 1) for curve in self.curves.values())
        count = max(len(values) * weight, 2)
        spread = values.std(ddof=1) / math.sqrt(count) * special.stdtrit(count - 1, LEVELS)
        return Estimate(float(values.mean()), (values.mean() + spread)[None])

    @cached_property
    def width(self) -> Estimate:
        """The median over m. A curve beyond its range may have any width."""
        widths = [curve.width.value for curve in self.crossing.values()]
        value = float(np.median(widths)) if widths else math.nan
        if self.targets < 2:
            return Estimate(value)
        draws = self._joint([curve.width for curve in self.curves.values()])
        return Estimate(value, np.median(draws, axis=-1))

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
            return Estimate(curve.n50.value / m)
        # A curve's own draws are sorted, and in a ratio would move in step with another family's.
        return Estimate(curve.n50.value / m, self._n50_draws[..., 0] / m)

    @property
    def seen_per_vector(self) -> dict[int, float]:
        """By m, the tokens that a vector carried, as far as the lengths were measured."""
        return {
            m: 0 if curve.status == "below" else (curve.limit - self.given) / m
            for m, curve in self.curves.items()
        }

    @property
    def fullest_m(self) -> int:
        return max(self.curves, key=self.seen_per_vector.__getitem__)

    @property
    def most_per_vector(self) -> Estimate:
        """The largest n50 / m, without any given token. A bound must hold at every m."""
        m = self.fullest_m
        value = (self.curves[m].n50.value - self.given) / m
        if self.targets < 2:
            return Estimate(value)
        draws = np.stack([curve.n50.draws[0] for curve in self.curves.values()], axis=1)
        # The largest of k lower limits is too high k times as often as one. Upper limits are safe.
        levels = np.where(LEVELS < 0.5, LEVELS / len(self.curves), LEVELS)
        limits = np.maximum(draws[(levels * DRAWS).astype(int)] - self.given, 0) / self.m
        return Estimate(value, limits.max(1)[None])

    @cached_property
    def _n50_draws(self) -> np.ndarray:
        return self._joint([curve.n50 for curve in self.curves.values()])

    def _joint(self, estimates: list[Estimate]) -> np.ndarray:
        """[2, draws, m]: as loosely and as tightly coupled as the shared targets allow."""
        sorted_draws = np.stack([estimate.draws[0] for estimate in estimates], axis=1)
        return np.take_along_axis(sorted_draws[None], self._ranks, axis=1)

    @cached_property
    def _ranks(self) -> np.ndarray:
        generator = np.random.default_rng(zlib.crc32(" ".join(self.name).encode()))
        by_target = pd.concat([curve.by_target for curve in self.curves.values()], axis=1).dropna()
        least = dependence.least_correlation(by_target, generator)
        shared, own = generator.normal(size=(DRAWS, 1)), generator.normal(size=(DRAWS, len(self.m)))
        mixes = [math.sqrt(rho) * shared + math.sqrt(1 - rho) * own for rho in (least, 1)]
        return np.argsort(np.argsort(mixes, axis=1), axis=1)


Families = dict[tuple[str, ...], Family]


def of_table(table: pd.DataFrame, cued: Collection[str] = ()) -> Families:
    """From one row a reach, one a target and point, or one a point with its accessibility.

    The `cued` searches were given each target's first token.
    """

    def curve(rows: pd.DataFrame, given: int) -> Curve:
        if "reach" in rows:
            return Reaches.of(rows, given)
        if "success" in rows:
            return FixedLengths.of(rows)
        rows = rows.sort_values("n")
        return Curve(rows["n"].to_numpy(), rows["accessibility"].to_numpy())

    found = {}
    for key, rows in [] if table.empty else table.groupby(FAMILY, sort=False):
        given = int(key[2] in cued)
        curves = {int(m): curve(some, given) for m, some in rows.groupby("m")}
        found[key] = Family(curves, key, given)
    return found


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
            **family.exponent.columns("exponent"),
        }
        for key, family in found.items()
    )
