"""Accessibility curves: n50 for each m, and the slope across m, with intervals."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach import readers
from seqreach.analysis import fits
from seqreach.analysis.fits import Estimate, Line, Sigmoid
from seqreach.errors import SeqreachError
from seqreach.formats import Json

FAMILY = ["model", "source", "search"]
NUMBER_COLUMNS = ["m", "n", "accessibility"]
MAX_CURVES = 2000


@dataclass(frozen=True)
class Curve:
    lengths: np.ndarray
    rates: np.ndarray
    fit: Sigmoid
    n50: Estimate
    width: Estimate

    @classmethod
    def of(cls, lengths: np.ndarray, rates: np.ndarray, refits: pd.DataFrame) -> "Curve":
        fit = fits.fit_sigmoid(lengths, rates)
        n50, width = (refits[name].to_numpy(float) for name in ("n50", "width"))
        return cls(lengths, rates, fit, Estimate(fit.n50, n50), Estimate(fit.width, width))

    def columns(self) -> Json:
        return {
            "status": self.fit.status,
            **self.n50.columns("n50"),
            "r2": self.fit.r2,
            "width": self.fit.width,
            "shortest": int(self.lengths[0]),
            "longest": int(self.lengths[-1]),
        }


@dataclass(frozen=True)
class Family:
    """The curves of one model, source and search, by m."""

    curves: dict[int, Curve]
    line: Line
    slope: Estimate
    r2: Estimate

    @classmethod
    def of(cls, curves: dict[int, Curve]) -> "Family":
        m = np.array(list(curves))
        n50 = np.array([curve.fit.n50 for curve in curves.values()])
        line, used = fits.fit_line(m, n50), np.isfinite(n50)
        resampled = np.stack([curve.n50.resampled for curve in curves.values()], axis=1)
        slope = Estimate(line.slope, fits.resampled_slope(m[used], resampled[:, used]))
        r2 = Estimate(line.r2, np.array([fits.fit_line(m, row).r2 for row in resampled]))
        return cls(curves, line, slope, r2)

    @property
    def crossing(self) -> dict[int, Curve]:
        return {m: curve for m, curve in self.curves.items() if curve.fit.status == "crossed"}

    @property
    def tokens_per_vector(self) -> Estimate:
        """The slope, or n50 / m if only one curve crosses one half."""
        if len(self.crossing) != 1:
            return self.slope
        ((m, curve),) = self.crossing.items()
        return Estimate(curve.n50.value / m, curve.n50.resampled / m)

    @property
    def basis(self) -> str:
        return {0: "no n50", 1: "n50 / m"}.get(len(self.crossing), "slope")


Families = dict[tuple[str, ...], Family]


def refit(lengths: np.ndarray, resampled_rates: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """n50 and width for each row of rates."""
    refits = [fits.fit_sigmoid(lengths, rates) for rates in resampled_rates]
    # Each curve has its own draws for n50, or they would cancel in a slope. All share those for
    # the width, or they would average out in a median.
    n50 = fits.resampled_n50(refits, np.random.default_rng(seed))
    width = fits.resampled_width(refits, np.random.default_rng(1))
    return pd.DataFrame({"n50": n50, "width": width})


def bootstrap(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Refit each curve to resampled targets, each of which keeps all its cells."""
    parts = []
    for key, rows in outcomes.groupby([*FAMILY, "m"], sort=False):
        solved = rows.pivot(index="target", columns="n", values="success").astype(float)
        count = len(solved)
        resamples = fits.RESAMPLES if count > 1 else 0  # one target shows no variation
        picks = np.random.default_rng(0).integers(count, size=(resamples, count))  # same for each m
        seed = zlib.crc32(" ".join(map(str, key)).encode())
        refits = refit(solved.columns.to_numpy(), solved.to_numpy()[picks].mean(1), seed)
        parts.append(refits.assign(**dict(zip([*FAMILY, "m"], key, strict=True))))
    return pd.concat(parts, ignore_index=True)


def from_outcomes(outcomes: pd.DataFrame, resamples: pd.DataFrame) -> Families:
    """From one row a target and cell, and the result of `bootstrap`."""
    cells = outcomes.groupby([*FAMILY, "m", "n"], as_index=False, sort=False)
    return from_rates(cells.agg(accessibility=("success", "mean")), resamples)


def from_rates(table: pd.DataFrame, resamples: pd.DataFrame | None = None) -> Families:
    """From one row a cell. Without resamples there are no intervals."""
    refits = {} if resamples is None else dict(iter(resamples.groupby([*FAMILY, "m"])))
    none = pd.DataFrame(columns=["n50", "width"])
    families: Families = {}
    for key, rows in table.groupby(FAMILY, sort=False):
        curves = {}
        for m, cells in rows.sort_values("n").groupby("m"):
            lengths, rates = cells["n"].to_numpy(), cells["accessibility"].to_numpy()
            curves[int(m)] = Curve.of(lengths, rates, refits.get((*key, m), none))
        families[key] = Family.of(curves)
    return families


def curve_rows(families: Families) -> list[Json]:
    return [
        {**dict(zip(FAMILY, key, strict=True)), "m": m, **curve.columns()}
        for key, family in families.items()
        for m, curve in family.curves.items()
    ]


def slope_rows(families: Families) -> list[Json]:
    return [
        {
            **dict(zip(FAMILY, key, strict=True)),
            **family.slope.columns("slope"),
            "intercept": family.line.intercept,
            "r2": family.line.r2,
            "curves": len(family.crossing),
        }
        for key, family in families.items()
    ]


def read_rates(source: Path | pd.DataFrame) -> pd.DataFrame:
    """A user's table of cells, checked."""
    if isinstance(source, pd.DataFrame):
        where = "the table, row"
        text = source.rename(columns=lambda name: str(name).strip().lower())
        text = text.astype(object).where(text.notna(), "").map(str)
        if missing := [name for name in NUMBER_COLUMNS if list(text).count(name) != 1]:
            raise SeqreachError(f"the table has no single column named {', '.join(missing)}")
    else:
        where, text = f"{source}, line", readers.read_table(source, NUMBER_COLUMNS, (*FAMILY,))
    named = [name for name in FAMILY if name in text and text[name].any()]
    cells: dict[tuple, float] = {}
    for line, row in zip(text.index, text.to_dict("records"), strict=True):
        if blank := [name for name in named if not row[name]]:
            raise SeqreachError(f"{where} {line}: {blank[0]} is empty here, but not in other rows")
        m, n, rate = _numbers(row, f"{where} {line}")
        if cells.setdefault((*(row.get(name, "") for name in FAMILY), m, n), rate) != rate:
            raise SeqreachError(
                f"{where} {line}: a second accessibility for m = {m}, n = {n}; "
                "tell the curves apart with model, source or search columns"
            )
    if not 0 < len({cell[:-1] for cell in cells}) <= MAX_CURVES:
        raise SeqreachError(f"a table must hold from 1 to {MAX_CURVES} curves")
    rows = [(*cell, rate) for cell, rate in cells.items()]
    return pd.DataFrame(rows, columns=[*FAMILY, *NUMBER_COLUMNS])


def _numbers(row: dict, where: str) -> tuple[int, int, float]:
    m, n, rate = (
        readers.parse_number(row[name], f"{where}, {name}", whole=name != "accessibility")
        for name in NUMBER_COLUMNS
    )
    if not all(1 <= value <= 1e9 and math.floor(value) == value for value in (m, n)):
        raise SeqreachError(f"{where}: m and n must be whole numbers from 1 to 10^9")
    if not 0 <= rate <= 1:
        raise SeqreachError(f"{where}: accessibility {rate:g} is not a share from 0 to 1")
    return int(m), int(n), rate
