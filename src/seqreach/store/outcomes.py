"""The rows of a witness file. Results, comparisons and a run's tidy tables all start from these."""

import numpy as np
import pandas as pd

from seqreach.store.witnesses import Witnesses

# From a column to the array, or to the list in `details`, that it shows if the file has it.
ARRAYS = {"tokens_passed": "passed"} | {
    name: name
    for name in (
        *("censored", "surprisal_bits", "gain_bits", "target_bits", "length", "predicted"),
        *("steps", "accuracy", "characters", "content", "relative_norm"),
    )
}
LISTS = {"text": "texts", "control": "controls", "document": "documents", "offset": "offsets"}
LISTS |= {name: name for name in ("wrong", "tried", "solved")}


def table(witnesses: Witnesses) -> pd.DataFrame:
    """One row a target. `n` is the length that is claimed, and `reach` what the prompt emits."""
    known, details, count = witnesses.statistics, witnesses.details, len(witnesses.success)
    rows = pd.DataFrame(
        {
            "name": details.get("names") or [f"target {row}" for row in range(count)],
            "target": witnesses.identities(),
            "m": witnesses.prompts.shape[1] if witnesses.vectors is None else witnesses.vectors,
            "success": witnesses.success,
            "n": witnesses.claimed_lengths,
            "reach": witnesses.reaches,
            "norm": np.abs(witnesses.prompts).max((1, 2)),
        }
        | {column: known[name] for column, name in ARRAYS.items() if name in known}
        | {column: details[name] for column, name in LISTS.items() if name in details}
        | ({"prompt": witnesses.typed} if witnesses.typed else {})
    )
    for name in ("log10_probability", "bits"):  # only a witness has them
        rows[name] = np.where(witnesses.success, known.get(name, np.nan), np.nan)
    if "stops" in details:
        rows = rows.join(pd.DataFrame(details["stops"], columns=["stopped_by", "token", "twin"]))
    if "solved" in rows:  # a witness is one for each of its prefixes, and for nothing longer
        rows["solved"] = [[n for n in row.solved if n <= row.reach] for row in rows.itertuples()]
        rows["censored"] = rows["reach"] >= rows["tried"].map(max)
    return rows


def by_length(sweep: pd.DataFrame) -> pd.DataFrame:
    """One row a target and length, from the lengths where each was `tried` and `solved`."""
    rows = sweep.assign(n=sweep["tried"]).explode("n")
    solved = [n in lengths for n, lengths in zip(rows["n"], rows["solved"], strict=True)]
    return rows.assign(success=solved).infer_objects()
