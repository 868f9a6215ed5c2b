"""Each stage's tidy tables, from its measurements. docs/outputs.md lists their columns.

No text of a target gets in, but for a typed prompt and a token that stopped a reach.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach.render import labels
from seqreach.runs.plan import MeasurementFile
from seqreach.runs.searches import Confined, Predict, Searching
from seqreach.store import outcomes
from seqreach.store.formats import Arrays
from seqreach.store.spaces import MAX_BITS
from seqreach.store.tables import Columns, stack
from seqreach.store.witnesses import Witnesses

Tables = dict[str, pd.DataFrame]
Parts = list[tuple[str, Columns]]

WHICH = ["source", "search", "m", "target"]
OF_BOTH = ["norm", "bits", "choices", "dtype", "temperature", "log10_probability"]
LAST = ["document", "offset", "tokens_passed", "relative_norm"]
OF_A_POINT = [
    "source",
    "search",
    "m",
    "n",
    "target",
    "success",
    "steps",
    "accuracy",
    *OF_BOTH,
    *LAST,
]
OF_A_REACH = [*WHICH, "reach", "censored", "surprisal_bits", "gain_bits", "steps", *OF_BOTH]
OF_A_REACH += ["prompt", "prompt_choices", "characters", "content", "tokenizer"]
OF_A_REACH += ["stopped_by", "token", "twin", *LAST]


def cramming(files: list[MeasurementFile]) -> Tables:
    points, reaches = (
        stack((file.model, _outcomes(file)) for file in _of_kind(files, kind))
        for kind in ("cram", "reach")
    )
    if len(points):
        curve = points.groupby(["model", "source", "search"], sort=False).ngroup()
        points = points.iloc[np.lexsort([points["target"], points["n"], points["m"], curve])]
    traces = stack((f.model, part) for f in _of_kind(files, "reach") for part in _traces(f))
    return {"cramming.csv": points, "reaches.csv": reaches, "traces.parquet": traces}


def comparison(files: list[MeasurementFile]) -> Tables:
    boxes = {file.model: file.read()[0] for file in _of_kind(files, "support")}
    searches = (file for file in _of_kind(files, "cram", "reach") if file.model in boxes)
    return {"containment.csv": stack((f.model, _places(f, boxes[f.model])) for f in searches)}


def support(files: list[MeasurementFile]) -> Tables:
    summaries, layers, ranges = Parts(), Parts(), Parts()
    scalars = ("length", "states", "radius", "angle", "angle_states", "enclosing_angle")
    for file in files:
        arrays, details = file.read()
        dim = arrays["low"].shape[1]
        size = {"dim": dim, "vocab": details["vocab"]}
        summaries.append((file.model, size | {name: arrays[name] for name in scalars}))
        for row, length in enumerate(arrays["length"]):
            radii, ends = arrays["layer_radius"][row], {e: arrays[e][row] for e in ("low", "high")}
            layer = {"length": length, "layer": range(len(radii)), "radius": radii}
            layers.append((file.model, layer))
            ranges.append((file.model, {"length": length, "coordinate": range(dim), **ends}))
    return _stacked({"support.csv": summaries, "layers.csv": layers, "ranges.parquet": ranges})


def cells(files: list[MeasurementFile]) -> Tables:
    counts, volumes, planes, anchors = Parts(), Parts(), Parts(), Parts()
    for file in files:
        arrays, details = file.read()
        if file.settings.kind == "count":
            seen = arrays["counts"].nonzero()[0]
            hits = {"token": seen, "count": arrays["counts"][seen]}
            counts.append((file.model, hits | {"label": _labels(seen, details["labels"])}))
        elif file.settings.kind == "sample":
            columns = ("token", "log_share", "error", "hits")
            volumes.append((file.model, {name: arrays[name] for name in columns}))
        else:
            x, y = np.meshgrid(arrays["x"], arrays["y"])
            tokens, (across, up) = arrays["winners"].ravel(), arrays["anchors"].T
            grid = {"x": x.ravel(), "y": y.ravel(), "token": tokens}
            planes.append((file.model, grid | {"label": _labels(tokens, details["labels"])}))
            anchors.append((file.model, {"prompt": [1, 2, 3], "x": across, "y": up}))
    shards = stack(counts).groupby(["model", "token"], as_index=False, sort=False)
    total = shards.agg({"count": "sum", "label": "max"})
    total = total.sort_values(["model", "count", "token"], ascending=[True, False, True])
    others = {"volumes.csv": volumes, "plane.parquet": planes, "anchors.csv": anchors}
    return {"counts.parquet": total} | _stacked(others)


def copying(files: list[MeasurementFile]) -> Tables:
    tested, checks = Parts(), Parts()
    for file in files:
        arrays, details = file.read()
        counts = {name: arrays[name] for name in ("length", "copied")}
        sizes = {"strings": file.settings.identity()["strings"], "longest": details["longest"]}
        tested.append((file.model, counts | sizes))
        checks.append((file.model, pd.DataFrame(details["checks"]).to_dict("list")))
    return _stacked({"copying.csv": tested, "training.csv": checks})


def census(files: list[MeasurementFile]) -> Tables:
    parts = Parts()
    for file in files:
        arrays, details = file.read()
        counts = {name: arrays[name] for name in ("length", "outputs", "near_ties")}
        parts.append((file.model, counts | {name: details[name] for name in ("prompts", "vocab")}))
    return _stacked({"census.csv": parts})


def law(files: list[MeasurementFile]) -> Tables:
    predictions, knobs = Parts(), Parts()
    for file in files:
        asked, (arrays, details) = file.settings, file.read()
        if isinstance(asked, Predict):
            numbers = range(asked.first, asked.targets.count)
            for m, reaches in zip(asked.m, arrays["reaches"].T, strict=True):
                which = {"source": asked.targets.source.name, "m": m, "target": numbers}
                predictions.append((file.model, which | {"predicted": reaches}))
        elif isinstance(asked, Confined):
            (_, m, dim), bits, free = arrays["prompts"].shape, asked.setup.bits, asked.setup.free
            # A prompt under no knob has the bits of fp16, and all its coordinates.
            knob: dict[str, object] = {"knob": next(iter(asked.setup.space_options), "none")}
            knob |= {"max_norm": asked.setup.max_norm or np.inf}
            knob |= {"radius": details.get("radius", np.inf)}
            shape = {"m": m, "dim": dim, "choices": details["choices"]}
            shape |= {"bits": bits or MAX_BITS, "free": free or m * dim}
            found = {"target": asked.numbers, "reach": arrays["lengths"]}
            knobs.append((file.model, shape | found | knob))
    return _stacked({"predictions.csv": predictions, "knobs.csv": knobs})


def proofs(files: list[MeasurementFile]) -> Tables:
    tokens, coordinates = Parts(), Parts()
    for file in files:
        arrays, details = file.read()
        columns = {"token": arrays["tokens"], "label": details["labels"], "twin": details["twins"]}
        columns |= {name: arrays[name] for name in ("most_lead", "most_probability", "never_wins")}
        if len(arrays["tokens"]):
            tokens.append((file.model, columns | {"ordinary": details["is_ordinary"]}))
        whole = {name: details[name] for name in ("low", "high", "choices", "has_rules")}
        coordinates.append((file.model, {"coordinate": range(len(details["low"])), **whole}))
    return _stacked({"blocked.csv": tokens, "exact.csv": coordinates})


def _stacked(tables: dict[str, Parts]) -> Tables:
    return {name: stack(parts) for name, parts in tables.items()}


def _of_kind(files: list[MeasurementFile], *kinds: str) -> list[MeasurementFile]:
    return [file for file in files if file.settings.kind in kinds]


def _labels(tokens: np.ndarray, known: dict[str, str]) -> list[str]:
    return [known.get(str(token), "") for token in tokens]


def _witnesses(file: MeasurementFile) -> tuple[Witnesses, pd.DataFrame]:
    """With their rows, which start with the names of their curve and targets."""
    asked = file.settings
    assert isinstance(asked, Searching)
    file.read(only_details=True)  # names the repair of a damaged file
    witnesses = Witnesses.load(Path(file.path))
    curve = {"source": asked.targets.source.name, "search": asked.curve, "target": asked.numbers}
    return witnesses, outcomes.table(witnesses).assign(**curve)


def _outcomes(file: MeasurementFile) -> Columns:
    found, rows = _witnesses(file)
    rows = rows.assign(choices=found.details["choices"], dtype=found.dtype)
    rows = rows.assign(temperature=found.temperature)
    if file.settings.kind == "cram":
        return dict(rows.reindex(columns=OF_A_POINT))
    # As a JSON string, a prompt keeps its spaces and is never a formula to a spreadsheet.
    rows["prompt"] = found.typed and list(map(json.dumps, found.typed))
    rows = rows.assign(
        **{name: found.details.get(name) for name in ("prompt_choices", "tokenizer")}
    )
    for name in ("token", "twin"):
        rows[name] = rows[name].map(labels.token_label, na_action="ignore")
    return dict(rows.reindex(columns=OF_A_REACH))


def _traces(file: MeasurementFile) -> Iterator[Columns]:
    found, rows = _witnesses(file)
    for which, trace in zip(rows[WHICH].to_dict("records"), found.traces(), strict=True):
        work = dict(zip(("steps", "tokens_passed", "reach"), trace.T, strict=True))
        yield which | {"point": range(len(trace))} | work


def _places(file: MeasurementFile, box: Arrays) -> Columns:
    """Where each witness lies in its model's support."""
    witnesses, rows = _witnesses(file)
    prompts = witnesses.prompts[witnesses.success]  # [witnesses, m, d]
    outside = (prompts < box["low"][-1]) | (prompts > box["high"][-1])
    angles = np.full(len(prompts), math.nan)
    if "axis" in box:  # format 1 did not keep it
        cosines = prompts @ box["axis"][-1] / np.linalg.norm(prompts, axis=2)
        angles = np.arccos(cosines.min(1).clip(-1, 1))
    which = rows.loc[witnesses.success, ["source", "search", "m", "n", "target"]]
    return dict(which) | {"outside_box": outside.mean((1, 2)), "angle_to_axis": angles}
