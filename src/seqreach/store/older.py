"""Turns what earlier releases stored into today's form, as it is read. No file is changed."""

from pathlib import Path

import numpy as np

from seqreach.libraries import DataFrame
from seqreach.settings import Json
from seqreach.store import fingerprints
from seqreach.store.formats import Arrays, whole_numbers
from seqreach.store.spaces import MAX_BITS

# Witness files


def witness_file(arrays: Arrays, details: Json) -> None:
    """Before format 5 a file had no typed question, and kept a whole answer, unchecked."""
    if isinstance(details.get("question"), dict):
        return
    result, count = details.pop("result", None), len(arrays["success"])
    is_one_length = "lengths" not in arrays or ("accuracy" in arrays and "censored" not in arrays)
    details.setdefault("command", "cram" if is_one_length else "limit")
    details["question"] = _question(arrays, details)
    arrays.setdefault("log10_probability", np.full(count, np.nan))
    if is_one_length and "steps" in arrays and "passed" not in arrays:
        lengths = arrays.get("lengths", arrays["tokens"].shape[1])
        width = len(arrays.get("after", ())) + arrays["prompts"].shape[1] + lengths
        arrays["passed"] = (arrays["steps"] + 1) * (width - (details["first_token"] == "given"))
    for stop in details.get("stops", []):
        stop["stopped_by"] = _stop(stop["stopped_by"])
    if result:
        details["command"] = result["command"]
        _take_rows(arrays, details, result["values"])


def _stop(cause: str) -> str:
    """Their `proof` only ruled out the lead that a witness needs."""
    return "lead" if cause == "proof" else cause


def _question(arrays: Arrays, details: Json) -> Json:
    made, space = (details.get("provenance") or {}).get("settings", {}), details.get("space") or {}
    setup = {name: made[name] for name in ("seed", "autocast", "context") if made.get(name)}
    setup |= {name: space.get(name) for name in ("bits", "free")}
    setup |= {"m": arrays["prompts"].shape[1], "first_token": details["first_token"]}
    setup["dtype"] = "auto" if details["dtype"] == "float64" else details["dtype"]
    setup["temperature"] = details.get("temperature")
    if not made and details.get("context"):
        setup["context"] = details["context"]
    settings = {name: v for name, v in details.get("recipe", {}).items() if name != "steps"}
    recipe = made.get("recipe") or {"of": made.get("search"), "settings": whole_numbers(settings)}
    version = details.get("search_version") or made.get("search_version", 1)
    return {
        "model": details.get("weights", details["revision"]),
        "setup": setup,
        "recipe": {"search_version": version, "steps": made.get("steps", 0), "recipe": recipe},
        "end": bool(made.get("end")),
    }


def _take_rows(arrays: Arrays, details: Json, values: Json) -> None:
    """What only the stored answer holds. Its n50 and all other sums are computed anew."""
    rows = values["targets" if details["command"] == "cram" else "reaches"]
    kept = {"texts": "text", "wrong": "wrong", "tried": "tried", "controls": "control"}
    details |= {key: [row[name] for row in rows] for key, name in kept.items() if name in rows[0]}
    details["source"] = values.get("source")
    if details["command"] == "cram":
        arrays["reached"] = np.array([row["reached"] for row in rows], dtype=np.int64)
        arrays["length"] = np.array([row["n"] for row in rows], dtype=np.int64)
    elif "censored" not in arrays:
        _take_sweep(arrays["lengths"], details, values["cells"])
    if "predicted" in rows[0]:
        arrays["predicted"] = np.array([row["predicted"] for row in rows], dtype=float)


def _take_sweep(reaches: np.ndarray, details: Json, points: list[Json]) -> None:
    """Only the share at each length was kept. It is dealt to the targets that reached that far."""
    details["tried"] = [[point["n"] for point in points]] * len(reaches)
    details["solved"] = [[] for _ in reaches]
    for point in points:
        far_enough = [row for row in reaches.argsort(stable=True) if reaches[row] >= point["n"]]
        for row in far_enough[: round(point["accessibility"] * len(reaches))]:
            details["solved"][row].append(point["n"])


# Models and measurements


def folder_fingerprint(folder: Path) -> str:
    """Before format 5 it took in every file of some kinds, and no chat template."""
    kinds = {".json", ".txt", ".model", ".safetensors"}
    files = [file for file in folder.iterdir() if file.suffix in kinds]
    for weights, pickled in [("model", "pytorch_model"), ("adapter", "adapter")]:
        if not any(folder.glob(f"{weights}*.safetensors")):
            files += folder.glob(f"{pickled}*.bin")
    return fingerprints.folder_fingerprint(folder, files)


def search_identity(identity: Json, folder: Path) -> Json:
    """What format 4 hashed into a search's file name, for a model in this folder."""
    template = folder / "chat_template.jinja"
    uses_template = identity["context"]["chat"] is not False and template.is_file()
    return identity | {"template": fingerprints.fingerprint(template) if uses_template else None}


# A run's data/


def cramming(description: Json, stage_settings: Json, data: Path) -> None:
    """Complete a run's description of its searches."""
    description["cramming"].setdefault("decoding", [{"dtype": "float32"}])  # before format 4
    if stage_settings:
        return
    from seqreach.store import tables  # imports pandas, which planning does not need

    # In format 1 a failure could leave a run.json that does not fit its tables.
    sources, searches = description["sources"], description["cramming"].setdefault("searches", [])
    for row in tables.read(data / "cramming.csv").itertuples():
        if row.source not in [source["name"] for source in sources]:
            sources.append({"name": row.source, "kind": "random" if row.choices > 0 else "text"})
        if row.search not in [each if isinstance(each, str) else each["name"] for each in searches]:
            searches.append(row.search)


def may_lack(data: Path, name: str, counted: dict[str, int], has_reaches: bool) -> bool:
    """Format 1 had no reaches and no containment, and format 2 no traces."""
    if name in ("containment.csv", "comparison.json"):
        return not (data / "comparison.json").is_file()
    if name == "traces.parquet":
        return name not in counted
    return name == "reaches.csv" and not has_reaches


def tidy_table(table: DataFrame) -> DataFrame:
    """With the columns that came later, and the only values that they could have had."""
    if "free" in table and "knob" not in table:
        is_confined = [table["bits"] < MAX_BITS, table["free"] < table["m"] * table["dim"]]
        table = table.assign(knob=np.select(is_confined, ["bits", "free"], "none"))
    if "knob" in table and "max_norm" not in table:
        return table.assign(max_norm=np.inf, radius=np.inf)
    if "norm" not in table or "relative_norm" in table:
        return table
    if "tokens_passed" in table:
        return table.assign(relative_norm=np.nan)
    if "dtype" not in table:
        table = table.assign(dtype="float32", temperature=np.nan, log10_probability=np.nan)
    if "stopped_by" in table:
        table = table.assign(stopped_by=table["stopped_by"].map(_stop))
    passed = (table["steps"] + 1) * (table["m"] + table["n"]) if "n" in table else np.nan
    return table.assign(tokens_passed=passed, relative_norm=np.nan)
