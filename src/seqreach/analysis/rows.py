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
from seqreach.runs.measurements import Wanted
from seqreach.runs.searches import Confined, Point, Predict, Searching
from seqreach.store.formats import Arrays
from seqreach.store.spaces import MAX_BITS
from seqreach.store.tables import Columns, stack
from seqreach.store.witnesses import Witnesses

Tables = dict[str, pd.DataFrame]
Parts = list[tuple[str, Columns]]


def cramming(files: list[Wanted]) -> Tables:
    points, reaches = (
        stack((file.model, _outcomes(file)) for file in _of_kind(files, kind))
        for kind in ("cram", "reach")
    )
    if len(points):
        curve = points.groupby(["model", "source", "search"], sort=False).ngroup()
        points = points.iloc[np.lexsort([points["target"], points["n"], points["m"], curve])]
    traces = stack((f.model, part) for f in _of_kind(files, "reach") for part in _traces(f))
    return {"cramming.csv": points, "reaches.csv": reaches, "traces.parquet": traces}


def comparison(files: list[Wanted]) -> Tables:
    boxes = {file.model: file.read()[0] for file in _of_kind(files, "support")}
    searches = (file for file in _of_kind(files, "cram", "reach") if file.model in boxes)
    return {"containment.csv": stack((f.model, _places(f, boxes[f.model])) for f in searches)}


def support(files: list[Wanted]) -> Tables:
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


def cells(files: list[Wanted]) -> Tables:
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


def copying(files: list[Wanted]) -> Tables:
    tested, checks = Parts(), Parts()
    for file in files:
        arrays, details = file.read()
        counts = {name: arrays[name] for name in ("length", "copied")}
        sizes = {"strings": file.settings.identity()["strings"], "longest": details["longest"]}
        tested.append((file.model, counts | sizes))
        checks.append((file.model, pd.DataFrame(details["checks"]).to_dict("list")))
    return _stacked({"copying.csv": tested, "training.csv": checks})


def census(files: list[Wanted]) -> Tables:
    parts = Parts()
    for file in files:
        arrays, details = file.read()
        counts = {name: arrays[name] for name in ("length", "outputs", "near_ties")}
        parts.append((file.model, counts | {name: details[name] for name in ("prompts", "vocab")}))
    return _stacked({"census.csv": parts})


def law(files: list[Wanted]) -> Tables:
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
            knob = {"knob": "bits" if bits else "free" if free else "none"}
            shape = {"m": m, "dim": dim, "choices": details["choices"]}
            shape |= {"bits": bits or MAX_BITS, "free": free or m * dim}
            found = {"target": asked.numbers, "reach": arrays["lengths"]}
            knobs.append((file.model, shape | found | knob))
    return _stacked({"predictions.csv": predictions, "knobs.csv": knobs})


def proofs(files: list[Wanted]) -> Tables:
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


def _of_kind(files: list[Wanted], *kinds: str) -> list[Wanted]:
    return [file for file in files if file.settings.kind in kinds]


def _labels(tokens: np.ndarray, known: dict[str, str]) -> list[str]:
    return [known.get(str(token), "") for token in tokens]


def _used(file: Wanted) -> tuple[Witnesses, dict[str, object]]:
    """The witnesses of the targets that the run takes from this file, and which they are."""
    asked, numbers = file.settings, np.array(file.used)
    assert isinstance(asked, Searching)
    file.read(only_details=True)  # names the repair of a damaged file
    witnesses = Witnesses.load(Path(file.path)).select(numbers - asked.first)
    curve = {"source": asked.targets.source.name, "search": file.search, "m": asked.setup.m}
    length = {"n": witnesses.tokens.shape[1]} if isinstance(asked, Point) else {}
    return witnesses, curve | length | {"target": numbers}


def _outcomes(file: Wanted) -> Columns:
    found, columns = _used(file)
    statistics, is_reach = found.statistics, file.settings.kind == "reach"
    if is_reach:
        names = ["censored", "surprisal_bits", "gain_bits", "steps"]
        columns |= {"reach": found.lengths} | {name: statistics[name] for name in names}
    else:
        columns |= {"success": found.success} | {k: statistics[k] for k in ("steps", "accuracy")}

    def of_witnesses(name: str) -> np.ndarray:
        return np.where(found.success, statistics.get(name, np.nan), np.nan)

    columns |= {"norm": np.abs(found.prompts).max((1, 2)), "bits": of_witnesses("bits")}
    columns |= {"choices": found.details["choices"], "dtype": found.dtype}
    columns["temperature"] = found.temperature
    columns["log10_probability"] = of_witnesses("log10_probability")
    if is_reach:
        # As a JSON string, a prompt keeps its spaces and is never a formula to a spreadsheet.
        columns["prompt"] = found.typed and list(map(json.dumps, found.typed))
        columns["prompt_choices"] = found.details.get("prompt_choices")
        columns |= {name: statistics[name] for name in ("characters", "content")}
        columns["tokenizer"], stops = found.details["tokenizer"], found.details["stops"]
        columns["stopped_by"] = [stop["stopped_by"] for stop in stops]
        for name in ("token", "twin"):
            columns[name] = [stop.get(name) and labels.token_label(stop[name]) for stop in stops]
    return columns | {name: found.details.get(f"{name}s") for name in ("document", "offset")}


def _traces(file: Wanted) -> Iterator[Columns]:
    found, columns = _used(file)
    for target, trace in zip(file.used, found.traces(), strict=True):
        work = dict(zip(("steps", "tokens_passed", "reach"), trace.T, strict=True))
        yield columns | {"target": target, "point": range(len(trace))} | work


def _places(file: Wanted, box: Arrays) -> Columns:
    """Where each witness lies in its model's support."""
    witnesses, which = _used(file)
    found, prompts = witnesses.success, witnesses.prompts[witnesses.success]  # [witnesses, m, d]
    outside = (prompts < box["low"][-1]) | (prompts > box["high"][-1])
    angles = np.full(len(prompts), math.nan)
    if "axis" in box:  # format 1 did not keep it
        cosines = prompts @ box["axis"][-1] / np.linalg.norm(prompts, axis=2)
        angles = np.arccos(cosines.min(1).clip(-1, 1))
    return {name: which[name] for name in ("source", "search", "m")} | {
        "n": witnesses.claimed_lengths[found],
        "target": np.array(file.used)[found],
        "outside_box": outside.mean((1, 2)),
        "angle_to_axis": angles,
    }
