"""Every measurement that a configuration asks for, each at a path that hashes what decides it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from seqreach import sources
from seqreach.fingerprints import folder_fingerprint
from seqreach.formats import Json, short_hash

# Raise a version when a change to the code changes what that kind of job measures.
METHOD_VERSIONS = {
    "fetch": 1,
    "targets": 1,
    "pilot": 1,
    "cram": 1,
    "support": 1,
    "count": 1,
    "sample": 1,
    "plane": 1,
    "finetune": 1,
    "copy": 1,
}
SEARCH_VERSIONS = {"paper": 1, "tuned": 1}
COPY_EVALUATION_KEYS = ("lengths", "strings")


@dataclass(frozen=True)
class Job:
    kind: str
    path: str
    key: str  # hashes the kind, its version, the settings and the inputs' keys
    settings: Json  # all that decides the result
    inputs: dict[str, str]
    context: Json  # names and places, which decide nothing

    def to_json(self) -> str:
        return json.dumps(asdict(self))


class Plan:
    def __init__(self, config: Json) -> None:
        self.config = config
        self.folder = Path("results", config["run"])
        self.jobs: dict[str, Job] = {}
        if config["redraw"]:
            return
        stages = config["stages"]
        self._texts = [(s, sources.identity(s)) for s in config["sources"] if "cramming" in stages]
        for entry in config["models"]:
            model = self._plan_fetch(entry)
            if "cramming" in stages:
                self._plan_cramming(model)
            if "support" in stages:
                self._plan_geometry(model)
            if "copying" in stages:
                self._plan_copying(model)

    def of_kind(self, *kinds: str) -> list[Job]:
        return [job for job in self.jobs.values() if job.kind in kinds]

    def paths(self, *kinds: str) -> list[str]:
        return [job.path for job in self.of_kind(*kinds)]

    def pattern(self, kind: str) -> str:
        """The output of a kind's rule, with the wildcard `job`."""
        suffix = "json" if kind == "fetch" else "safetensors"
        return f"{self.folder}/measurements/{kind}/{{job}}.{suffix}"

    def _add(self, kind: str, name: str, settings: Json, context: Json, **inputs: Job) -> Job:
        upstream = {role: job.key for role, job in inputs.items()}
        key = short_hash([kind, METHOD_VERSIONS[kind], settings, upstream])
        path = self.pattern(kind).format(job=f"{name}-{key}")
        paths = {role: job.path for role, job in inputs.items()}
        return self.jobs.setdefault(path, Job(kind, path, key, settings, paths, context))

    def _plan_fetch(self, entry: Json) -> Job:
        folder = Path(entry["path"]).expanduser()
        if folder.is_dir():
            entry = entry | {"path": str(folder)}
            settings = {"revision": folder_fingerprint(folder)}
        else:
            settings = {"path": entry["path"], "revision": entry.get("revision") or "main"}
        context = {"model": entry["name"], "entry": entry, "cache": self._cache}
        return self._add("fetch", entry["name"], settings, context)

    @property
    def _cache(self) -> str | None:
        return self.config["cache_dir"] and str(Path(self.config["cache_dir"]).expanduser())

    def _plan_cramming(self, model: Job) -> None:
        cramming, name = self.config["cramming"], model.context["model"]
        shared = {"seed": self.config["seed"], "first_token": cramming["first_token"]}
        for source, identity in self._texts:
            context = {"model": name, "source": source["name"]}
            targets = self._add(
                "targets",
                f"{name}/{source['name']}",
                {"source": identity, "count": cramming["targets"], **shared},
                context | {"entry": source, "cache": self._cache},
                model=model,
            )
            for search, m in product(cramming["searches"], cramming["m"]):
                settings = shared | {
                    "search": search,
                    "search_version": SEARCH_VERSIONS[search],
                    "steps": cramming["steps"][search],
                    "autocast": cramming["autocast"],
                    "m": m,
                }
                curve = f"{name}/{source['name']}/{search}/m{m}"
                self._plan_curve(curve, settings, context, model=model, targets=targets)

    def _plan_curve(self, curve: str, settings: Json, context: Json, **inputs: Job) -> None:
        auto = self.config["cramming"]["auto"]
        for n in self._lengths(settings["search"]):
            if n != "auto":
                self._add("cram", f"{curve}-n{n}", settings | {"n": n}, context, **inputs)
                continue
            # A fixed number of cells read their n from the pilot, so the DAG stays static.
            scouts = {"pilot_targets": auto["pilot_targets"]}
            pilot = self._add("pilot", curve, settings | scouts, context, **inputs)
            for index in range(auto["cells"]):
                place = {"index": index, "cells": auto["cells"], "spread": auto["spread"]}
                name = f"{curve}-auto{index}"
                self._add("cram", name, settings | place, context, pilot=pilot, **inputs)

    def _lengths(self, search: str) -> Iterator[int | str]:
        lengths = self.config["cramming"]["lengths"]
        if isinstance(lengths, dict):
            lengths = lengths.get(search, "auto")
        return iter(lengths if isinstance(lengths, list) else [lengths])

    def _plan_geometry(self, model: Job) -> None:
        name, cells = model.context["model"], self.config["cells"]
        context, seed = {"model": name}, {"seed": self.config["seed"]}
        support = self._add("support", name, self.config["support"] | seed, context, model=model)
        if "cells" not in self.config["stages"]:
            return
        rule, inputs = {"rule": cells["rule"]}, {"model": model, "support": support}
        for shard in range(cells["shards"]):
            points = len(range(shard, cells["points"], cells["shards"]))
            settings = rule | seed | {"shard": shard, "points": points}
            self._add("count", f"{name}/shard{shard}", settings, context, **inputs)
        sampling = {key: cells[key] for key in ("sampled_tokens", "points_per_token")}
        self._add("sample", name, rule | seed | sampling, context, **inputs)
        self._add("plane", name, {"prompts": cells["plane"]}, context, model=model)

    def _plan_copying(self, model: Job) -> None:
        name, training = model.context["model"], dict(self.config["copying"])
        context, seed = {"model": name}, {"seed": self.config["seed"]}
        evaluation = {key: training.pop(key) for key in COPY_EVALUATION_KEYS}
        weights = self._add("finetune", name, training | seed, context, model=model)
        self._add("copy", name, evaluation | seed, context, model=model, weights=weights)
