"""Read what finished runs say about themselves, and join several into one."""

import csv
from functools import reduce
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.render.settings import Figures
from seqreach.settings import Json
from seqreach.stages import STAGES
from seqreach.stages.settings import DEFAULT_EPSILON
from seqreach.store import formats

SECTIONS = {name: stage.settings for name, stage in STAGES.items() if stage.settings}


def read(run: Path) -> Json:
    """The run's description. Where run.json is older than a stage's tables, their word holds."""
    data = run / "data"
    stages = [name for name in SECTIONS if (data / f"{name}.json").is_file()]
    found: Json = {"preset": "quick", "run": run.resolve().name, "seed": 0, "stages": stages}
    found |= {"epsilon": DEFAULT_EPSILON, "figures": Figures().plain()}
    found |= {"models": [], "sources": [], "growing": [], "typed": []}
    if (data / "run.json").is_file():
        found |= formats.read_json(data / "run.json")
    found["stages"] = [name for name in found["stages"] if name in stages]
    if not found["stages"]:
        raise SeqreachError(f"{run} has no data/run.json with finished tables beside it")

    labels = {source["name"]: source.get("label") for source in found["sources"]}
    revisions: dict[str, str] = {}
    for name in found["stages"]:
        stored = formats.read_json(data / f"{name}.json")
        settings = stored.get("settings", {})
        names = [m["name"] for m in [*found["models"], *settings.get("models", [])]]
        found |= settings | {name: found.get(name, {}) | settings.get(name, {})}
        revisions |= {record["name"]: record["revision"] for record in stored["measurements"]}
        found["models"] = [{"name": each} for each in dict.fromkeys([*names, *revisions])]
    found |= {name: kind(**found.get(name, {})).plain() for name, kind in SECTIONS.items()}
    found["sources"] = [{"label": labels.get(s["name"]) or s["name"]} | s for s in found["sources"]]
    if "cramming" in found["stages"]:
        _add_unlisted(found, data / "cramming.csv")
    return found | {"revisions": revisions}


def _add_unlisted(found: Json, table: Path) -> None:
    """After a failure, the first release could leave a run.json that does not fit its tables."""
    with table.open(encoding="utf-8", newline="") as file:
        curves = {(r["source"], r["search"], bool(r["choices"])) for r in csv.DictReader(file)}
    searches = found["cramming"]["searches"]
    for source, search, uniform in sorted(curves):
        if all(known["name"] != source for known in found["sources"]):
            kind = "random" if uniform else "text"
            found["sources"].append({"name": source, "label": source, "kind": kind})
        if all(
            search != (known if isinstance(known, str) else known["name"]) for known in searches
        ):
            searches.append(search)


def merged(runs: list[Path], overrides: Json) -> Json:
    """One description of all the runs. A key that they disagree on must be among `overrides`."""
    descriptions = [read(run) | overrides for run in runs]
    for later, second in enumerate(descriptions):
        for earlier, first in enumerate(descriptions[:later]):
            try:
                _join(first, second)
            except SeqreachError as key:
                hint = ": set one for the redraw" * (str(key) == "epsilon")
                raise SeqreachError(
                    f"cannot merge {runs[earlier]} and {runs[later]}, which differ in {key}{hint}"
                ) from None
    whole = reduce(_join, descriptions)
    return {key: value for key, value in whole.items() if key != "revisions"}


def _join(first: Json, second: Json) -> Json:
    """Raises a SeqreachError that holds just the key in conflict."""
    joined = dict(first)
    _require_equal("", first, second, ["seed", "epsilon"])
    shared = first["revisions"].keys() & second["revisions"].keys()
    _require_equal("the revision of ", first["revisions"], second["revisions"], sorted(shared))
    for name in second["stages"]:
        if name not in first["stages"]:
            joined[name] = second[name]
            continue
        settled = STAGES[name].merge(first[name], second[name])
        _require_equal(
            f"{name}.", first[name], second[name], [k for k in first[name] if k not in settled]
        )
        joined[name] = first[name] | settled
    sources = {source["name"]: source for source in first["sources"]}
    for source in second["sources"]:
        known = sources.setdefault(source["name"], source)
        keys = [key for key in ("kind", "subset", "content") if key in known and key in source]
        _require_equal(f"sources.{source['name']}.", known, source, keys)
    for key in ("stages", "models", "growing", "typed"):
        joined[key] = first[key] + [item for item in second[key] if item not in first[key]]
    revisions = first["revisions"] | second["revisions"]
    return joined | {"sources": list(sources.values()), "revisions": revisions}


def _require_equal(prefix: str, first: Json, second: Json, keys: list[str]) -> None:
    if differing := [key for key in keys if first[key] != second[key]]:
        raise SeqreachError(prefix + differing[0])
