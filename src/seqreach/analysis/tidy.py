"""Gather each stage's measurements into tidy tables. No text or token of a target gets in."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach import formats
from seqreach.analysis.layout import TABLES
from seqreach.errors import SeqreachError
from seqreach.formats import Arrays, Json
from seqreach.pipeline.plan import Job

Parts = Iterator[tuple[str, Json]]  # a table's name, and columns to add to it


def gather(stage: str, jobs: list[Job], folder: Path) -> None:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES[stage]}
    records = []
    for job in jobs:
        arrays, details = formats.read_arrays(Path(job.path))
        name = {"name": job.context["model"]}
        records += [name | details[key] for key in ("training", "provenance") if key in details]
        for table, columns in CONVERTERS[job.kind](job, arrays, details):
            parts[table].append(pd.DataFrame({"model": job.context["model"], **columns}))
    _check_revisions(records)
    for table, frames in parts.items():
        combined = pd.concat(frames, ignore_index=True)
        formats.write_table(folder / table, FINISHERS.get(table, lambda same: same)(combined))
    formats.write_json(folder / f"{stage}.json", {"measurements": records})


def _check_revisions(records: list[Json]) -> None:
    revisions: dict[str, str] = {}
    for record in records:
        if revisions.setdefault(record["name"], record["revision"]) != record["revision"]:
            raise SeqreachError(
                f"{record['name']} was measured at two revisions: pin one in config"
            )


def _cram(job: Job, arrays: Arrays, details: Json) -> Parts:
    yield (
        "cramming.csv",
        {
            "source": job.context["source"],
            "search": job.settings["search"],
            "m": arrays["prompts"].shape[1],
            "n": arrays["tokens"].shape[1],
            "target": np.arange(len(arrays["success"])),
            **{name: arrays[name] for name in ("success", "steps", "accuracy")},
            "norm": np.abs(arrays["prompts"]).max((1, 2)),
            "bits": pd.Series(arrays["bits"], dtype="Int64").where(arrays["success"]),
            "choices": details["choices"],
        },
    )


def _support(job: Job, arrays: Arrays, details: Json) -> Parts:
    dim = arrays["low"].shape[1]
    scalars = ("length", "states", "radius", "angle", "angle_states", "enclosing_angle")
    yield "support.csv", {"dim": dim, "vocab": details["vocab"]} | {k: arrays[k] for k in scalars}
    for row, length in enumerate(arrays["length"]):
        radii = arrays["layer_radius"][row]
        yield "layers.csv", {"length": length, "layer": np.arange(len(radii)), "radius": radii}
        ends = {end: arrays[end][row] for end in ("low", "high")}
        yield "ranges.parquet", {"length": length, "coordinate": np.arange(dim), **ends}


def _labels(tokens: np.ndarray, details: Json) -> list[str]:
    return [details["labels"].get(str(token), "") for token in tokens]


def _count(job: Job, arrays: Arrays, details: Json) -> Parts:
    seen = arrays["counts"].nonzero()[0]
    columns = {"token": seen, "count": arrays["counts"][seen], "label": _labels(seen, details)}
    yield "counts.parquet", columns


def _sample(job: Job, arrays: Arrays, details: Json) -> Parts:
    yield "volumes.csv", {name: arrays[name] for name in ("token", "log_share", "error", "hits")}


def _plane(job: Job, arrays: Arrays, details: Json) -> Parts:
    x, y = np.meshgrid(arrays["x"], arrays["y"])
    tokens = arrays["winners"].ravel()
    labels = _labels(tokens, details)
    yield "plane.parquet", {"x": x.ravel(), "y": y.ravel(), "token": tokens, "label": labels}
    anchors = arrays["anchors"]
    yield "anchors.csv", {"prompt": [1, 2, 3], "x": anchors[:, 0], "y": anchors[:, 1]}


def _copy(job: Job, arrays: Arrays, details: Json) -> Parts:
    yield (
        "copying.csv",
        {
            "length": arrays["length"],
            "copied": arrays["copied"],
            "strings": job.settings["strings"],
            "longest": details["longest"],
        },
    )
    yield "training.csv", pd.DataFrame(details["checks"]).to_dict("list")


def _one_row_a_cell(table: pd.DataFrame) -> pd.DataFrame:
    """An automatic length can coincide with a fixed one."""
    table = table.drop_duplicates(["model", "source", "search", "m", "n", "target"])
    curve = table.groupby(["model", "source", "search"], sort=False).ngroup()
    return table.iloc[np.lexsort([table["target"], table["n"], table["m"], curve])]


def _add_shards(table: pd.DataFrame) -> pd.DataFrame:
    tokens = table.groupby(["model", "token"], as_index=False, sort=False)
    total = tokens.agg({"count": "sum", "label": "max"})
    return total.sort_values(["model", "count", "token"], ascending=[True, False, True])


CONVERTERS: dict[str, Callable[[Job, Arrays, Json], Parts]] = {
    "pilot": lambda *_: iter(()),  # only its provenance is kept
    "cram": _cram,
    "support": _support,
    "count": _count,
    "sample": _sample,
    "plane": _plane,
    "copy": _copy,
}
FINISHERS = {"cramming.csv": _one_row_a_cell, "counts.parquet": _add_shards}
