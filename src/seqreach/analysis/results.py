"""One run's tidy tables, and the fits and bounds that follow from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach import formats
from seqreach.analysis import bounds, curves, fits, layout, volumes
from seqreach.formats import Json

WHOLE_VOCABULARY = 0.95  # the ordinary tokens fall a little short of the output matrix's rows


@dataclass(frozen=True)
class Copying:
    curve: curves.Curve
    learned: bool  # whether a check during training found every string copied
    steps: int
    reached_window: bool

    @property
    def status(self) -> str:
        if not self.learned:
            return "never learned to copy"
        if self.curve.fit.status == "above":
            where = "within its context window" if self.reached_window else "at the lengths tested"
            extent = "never fails" if (self.curve.rates == 1).all() else "stays above one half"
            return f"{extent} {where}"
        return "fails" if self.curve.fit.status == "crossed" else "below one half at every length"


class Results:
    def __init__(self, run: Path, stages: list[str] | None = None) -> None:
        """With `stages`, read only those: the others' tables may not be made yet."""
        self.run, self.folder = run, run / "data"
        self.settings = formats.read_json(self.folder / "run.json")
        self.stages: list[str] = self.settings["stages"] if stages is None else stages
        self.epsilon: float = self.settings["epsilon"]
        self.models = [model["name"] for model in self.settings["models"]]
        self.sources = {source["name"]: source for source in self.settings["sources"]}
        self.searches: list[str] = self.settings["cramming"]["searches"]
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str, model: str | None = None) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = formats.read_table(self.folder / name)
        table = self._tables[name]
        return table if model is None else table[table["model"] == model]

    def measurements(self) -> list[Json]:
        files = (formats.read_json(self.folder / f"{stage}.json") for stage in self.stages)
        return [record for file in files for record in file["measurements"]]

    def first_source(self, *kinds: str) -> str | None:
        """The first source of the first of `kinds` that the run has."""
        matches = (name for k in kinds for name, s in self.sources.items() if s["kind"] == k)
        return next(matches, None)

    @cached_property
    def families(self) -> curves.Families:
        resamples = formats.read_table(self.run / layout.RESAMPLES)
        return curves.from_outcomes(self.table("cramming.csv"), resamples)

    def support(self, model: str, length: int | None = None) -> pd.Series:
        """Over prompts up to `length`; by default over all."""
        rows = self.table("support.csv", model).set_index("length", drop=False)
        return rows.loc[length or rows.index.max()]

    def packings(self, model: str, length: int | None = None) -> dict[str, float]:
        row, ranges = self.support(model, length), self.table("ranges.parquet", model)
        ranges = ranges[ranges["length"] == row["length"]]
        box = ranges["low"].to_numpy(), ranges["high"].to_numpy()
        angles = row["angle"], row["enclosing_angle"]
        return bounds.packings(row["dim"], row["radius"], self.epsilon, *angles, box)

    def log_shares(self, model: str) -> np.ndarray:
        sampled = self.table("volumes.csv", model)["log_share"].to_numpy()
        return np.maximum(sampled, self.settings["cells"]["floor"])

    def mean_log_share(self, model: str) -> volumes.MeanLogShare:
        sampled = self.table("volumes.csv", model)["log_share"].to_numpy()
        return volumes.MeanLogShare.of(sampled, self.settings["cells"]["floor"])

    def slope_bounds(self, model: str, source: str | None = None) -> dict[str, float]:
        """For a source of uniform tokens, the bounds count only the tokens that it draws from."""
        packings, choices = self.packings(model), self.support(model)["vocab"]
        if source and self.sources[source]["kind"] == "random":
            cells = self.table("cramming.csv", model)
            choices = cells.loc[cells["source"] == source, "choices"].iloc[0]
        slopes = {name: bounds.slope(value, choices) for name, value in packings.items()}
        # The cell volumes are those of the whole vocabulary, which says nothing of a subset.
        if "cells" in self.stages and choices > WHOLE_VOCABULARY * self.support(model)["vocab"]:
            slopes["ellipsoid_cells"] = self.mean_log_share(model).slopes(packings["ellipsoid"])[0]
        return {name: slopes[name] for name in bounds.NAMES if name in slopes}

    def ratio(self, bound: float, model: str, source: str, search: str) -> fits.Estimate:
        """A bound over the measured slope. The interval is the measured slope's alone."""
        measured = self.families[model, source, search].tokens_per_vector
        with np.errstate(divide="ignore"):  # a slope of zero or less gives an infinite ratio
            value = float(bound / np.maximum(measured.value, 0.0))
            return fits.Estimate(value, bound / np.maximum(measured.resampled, 0.0))

    def copying(self, model: str) -> Copying:
        """Strings are fresh at each length, so each length is resampled on its own."""
        tested, checks = self.table("copying.csv", model), self.table("training.csv", model)
        strings, lengths = tested["strings"].to_numpy(), tested["length"].to_numpy()
        rates = tested["copied"].to_numpy() / strings
        resampled = np.random.default_rng(0).binomial(strings, rates, (fits.RESAMPLES, len(rates)))
        return Copying(
            curves.Curve.of(lengths, rates, curves.refit(lengths, resampled / strings)),
            learned=math.isclose(checks["accuracy"].iloc[-1], 1),
            steps=int(checks["step"].iloc[-1]),
            reached_window=lengths[-1] == tested["longest"].iloc[0],
        )
