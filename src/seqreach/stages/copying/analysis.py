"""How far a fine-tuned model copies."""

import math
from dataclasses import dataclass

import numpy as np

from seqreach.stages.frame.results import Results, remembered
from seqreach.stats.curves import FixedLengths
from seqreach.stats.estimates import binomial_interval
from seqreach.stats.likelihood import Evidence


@dataclass(frozen=True)
class Outcome:
    curve: FixedLengths
    learned: bool  # whether a check during training found every string copied
    steps: int
    reached_window: bool
    recovers: bool  # whether some length is copied more often than a shorter one, beyond chance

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
def outcome(results: Results, model: str) -> Outcome:
    tested, checks = results.table("copying.csv", model), results.table("training.csv", model)
    lengths, copied, strings = tested[["length", "copied", "strings"]].to_numpy().T
    evidence = Evidence.of_fresh_trials(lengths, copied, strings)
    return Outcome(
        FixedLengths(lengths, copied / strings, int(strings.min()), evidence=evidence),
        learned=math.isclose(checks["accuracy"].iloc[-1], 1),
        steps=int(checks["step"].iloc[-1]),
        reached_window=lengths[-1] == tested["longest"].iloc[0],
        recovers=recovers(copied, strings),
    )


def recovers(copied: np.ndarray, strings: np.ndarray) -> bool:
    """The counts are in order of length."""
    counts = zip(copied, strings, strict=True)
    lows, highs = np.transpose([binomial_interval(*count, len(copied)) for count in counts])
    return bool((lows > np.minimum.accumulate(highs)).any())
