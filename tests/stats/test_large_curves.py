"""One curve of many rows must not take memory for every pair of rows, or every row and draw."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from seqreach.stats import families, quantiles

ROWS = np.arange(1, 20_001)
REACHES = np.random.default_rng(0).logistic(10_000, 500, len(ROWS)).astype(int)


@pytest.mark.parametrize(
    "columns",
    [
        {"n": ROWS, "accessibility": 1 / (1 + np.exp((ROWS - 10_000) / 500))},
        {"n": ROWS, "target": ROWS, "success": REACHES >= ROWS},
        {"n": ROWS, "target": ROWS // 2, "success": REACHES >= ROWS},
        {"target": ROWS, "reach": REACHES.clip(max=10_500), "censored": REACHES > 10_500},
    ],
    ids=["accessibility", "fresh targets", "sparse targets", "reach"],
)
def test_a_long_curve_is_fitted_in_modest_memory(columns):
    table = pd.DataFrame({"model": "a", "source": "b", "search": "c", "m": 1} | columns)
    tracemalloc.start()
    try:
        curves = families.curve_rows(families.of_table(table))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert curves["n50"].item() == pytest.approx(10_000, rel=0.01)
    assert peak < 150 * 2**20


def test_the_size_of_a_batch_changes_no_draw(monkeypatch):
    reaches, censored = REACHES[:30], ROWS[:30] % 4 == 0
    at_once = quantiles.quartile_draws(reaches, censored, 0.7)
    monkeypatch.setattr(quantiles, "NUMBERS_AT_ONCE", 1000)
    assert np.array_equal(quantiles.quartile_draws(reaches, censored, 0.7), at_once)
