"""Lets a run of an earlier release go on, under the names that today's rules look for.

Before format 4 a search's key left out settings that had their usual value, and hashed how many
targets were drawn beside it. `upgrade` gives those files the names of format 4. From there the jobs
take them over by themselves.
"""

import shutil
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

from seqreach.errors import SeqreachError, warn
from seqreach.lm import generation_keys, hub
from seqreach.lm.decoding import Decoding
from seqreach.lm.handle import ModelHandle
from seqreach.runs.description import StageRecord
from seqreach.runs.measurements import Keyed, key
from seqreach.search.base import Setup
from seqreach.search.catalogue import SEARCHES, Recipe
from seqreach.settings import Json
from seqreach.store import formats
from seqreach.texts import targets

KINDS = ("targets", "pilot", "cram", "reach", "predict")  # each may build on those before it
DROPPED_SETTING = {"targets": "first_token", "predict": "source"}


class Older(NamedTuple):
    path: Path
    kind: str
    details: Json

    @property
    def key(self) -> str:
        return self.path.stem[-10:]

    @property
    def identity(self) -> Json:
        return self.details["provenance"]["settings"]


def older_files(run: Path) -> list[Path]:
    found = (sorted(run.glob(f"measurements/{kind}/**/*.safetensors")) for kind in KINDS)
    return [
        file
        for kind, files in zip(KINDS, found, strict=True)
        for file in files
        if _is_older(kind, file)
    ]


def _is_older(kind: str, file: Path) -> bool:
    """A search's name began with its m. The others begin with a source's, which may be any."""
    if kind not in DROPPED_SETTING:
        return file.name.startswith("m")
    with suppress(SeqreachError):  # the job that reads it will name the damage
        return DROPPED_SETTING[kind] in formats.read_arrays(file, True)[1]["provenance"]["settings"]
    return False


def require_upgraded(run: Path) -> None:
    if older_files(run):
        raise SeqreachError(
            f"{run} has measurements of an earlier release. To go on from them, first run: "
            f"seqreach upgrade {run}"
        )


def older_file(settings: Keyed, output: Path) -> Path | None:
    """The same measurement under its name of format 4. Searches look to their siblings."""
    context = getattr(getattr(settings, "setup", settings), "context", None)
    # The reading of chat templates has changed.
    if settings.kind in ("cram", "reach", "confined") or (context and context.chat is not False):
        return None
    path = output.with_name(output.name.replace(settings.key, settings.older_key))
    return path if path != output and path.is_file() else None


def carry_over(settings: Keyed, output: Path, handle: ModelHandle) -> bool:
    def rename_model(details: Json) -> None:
        for made in (details[name] for name in ("provenance", "training") if name in details):
            made |= {"model": handle.name, "revision": handle.revision}

    if path := older_file(settings, output):
        formats.copy_arrays(path, output, rename_model)
    return bool(path)


def keep_older_tables(run: Path, versions: dict[str, int]) -> None:
    """Tables of another version of a search cannot be made again, and this run replaces them."""
    stored = []
    for stage in ("cramming", "law"):
        with suppress(OSError, SeqreachError):  # a damaged record is made again
            stored += [each.settings for each in StageRecord.read(run / "data", stage).measurements]
    older = {
        f"{made['search']}-{made['search_version']}"
        for made in stored
        if made.get("search") in versions and made["search_version"] != versions[made["search"]]
    }
    if older and _copy_tables(run, kept := run / "older" / "_".join(sorted(older))):
        warn(
            f"older versions of this run's searches are measured anew: to draw them, redraw {kept}"
        )


def _copy_tables(run: Path, kept: Path) -> bool:
    """To a folder that `redraw` takes, unless that exists."""
    if kept.exists() or not (run / "data").is_dir():
        return False
    with formats.atomic_folder(kept) as scratch:
        shutil.copytree(run / "data", scratch / "data")
    return True


def upgrade(run: Path) -> Json:
    """Nothing is deleted: the older files move to older/, once those that still hold are copied."""
    if not (run / "measurements").is_dir():
        raise SeqreachError(f"{run} has no measurements/, so it is not a run's folder")
    paths, measurements, kept = older_files(run), run / "measurements", run / "older/before-upgrade"
    if paths:
        _copy_tables(run, kept)
    files = [
        Older(path, path.relative_to(measurements).parts[0], formats.read_arrays(path, True)[1])
        for path in paths
    ]
    searches = [file for file in files if file.kind != "targets"]
    carried = [file for file in searches if _carry(file, files, measurements)]
    for path in reversed(paths):  # inputs go last, so that a second try can still find them
        moved = kept / path.relative_to(run)
        moved.parent.mkdir(parents=True, exist_ok=True)
        path.rename(moved)
    return {"carried": len(carried), "outdated": len(searches) - len(carried), "kept_in": str(kept)}


def _carry(file: Older, files: list[Older], measurements: Path) -> bool:
    """Write it under its present name, if it is what today's method would find."""
    inputs = _inputs(file, files, measurements)
    if not inputs or not _still_holds(file, inputs["model"]):
        return False
    arrays, details = formats.read_arrays(file.path)
    identity, name, new_key = _renamed(file, inputs, files, measurements)
    details["provenance"]["settings"] = identity
    if "documents" in details:
        names = targets.numbered(inputs["targets"].details["documents"])
        details["documents"] = names[identity["first"] : identity["stop"]]
    metadata = {k: details.pop(k) for k in list(details) if isinstance(details[k], str)}
    details |= {k: metadata.pop(k) for k in ("attention", "tokenizer") if k in metadata}
    formats.write_arrays(
        file.path.with_name(f"{name}-{new_key}.safetensors"), arrays, details, **metadata
    )
    return True


def _inputs(file: Older, files: list[Older], measurements: Path) -> dict[str, Older]:
    """The files that give this one's key. Keys were made as today, from other identities."""
    model = file.path.relative_to(measurements).parts[1]
    own = [each for each in files if each.path.relative_to(measurements).parts[1] == model]
    fetched = measurements.glob(f"fetch/{model}-{'?' * 10}.json")
    choices = {
        "model": [Older(path, "fetch", formats.read_json(path)) for path in fetched],
        "targets": [each for each in own if each.kind == "targets"],
    }
    if "index" in file.identity:
        choices["pilot"] = [each for each in own if each.kind == "pilot"]
    for chosen in product(*choices.values()):
        inputs = dict(zip(choices, chosen, strict=True))
        decisive = [file.kind, 1, file.identity, {role: each.key for role, each in inputs.items()}]
        if file.key in (formats.short_hash(decisive), formats.short_hash([*decisive, "again"])):
            return inputs
    return {}


def _still_holds(file: Older, model: Older) -> bool:
    """Earlier searches ignored a repetition penalty, and before format 3 named no kernel."""
    if file.kind in ("predict", "reach"):  # every search that finds reaches has changed since
        return file.kind == "predict"
    is_sound = bool(file.details["provenance"].get("attention"))
    return is_sound and ("rules" in file.details or not _has_rules(model.details["files"]))


def _has_rules(fetched: Json) -> bool:
    """A local model may have moved with its project, and a Hub model to another cache."""
    folders = (Path(fetched[name]).expanduser() for name in ("folder", "path"))
    if not (folder := next(filter(Path.is_dir, folders), None)):
        asked = (fetched["path"], fetched["revision"])
        folder = Path(hub.fetch(*asked, weights=False, allow_pickle=fetched["allow_pickle"]).folder)
    config = folder / "generation_config.json"
    return config.is_file() and bool(generation_keys.in_force(hub.read_config(config)))


def _renamed(
    file: Older, inputs: dict[str, Older], files: list[Older], measurements: Path
) -> tuple[Json, str, str]:
    """Its present identity, its name up to the key, and that key."""
    made, drawn = file.identity, inputs["targets"].identity
    stop = made.get("pilot_targets") or drawn["count"]
    keys = {"model": inputs["model"].key}
    draw = {"source": drawn["source"], "count": stop, "seed": drawn["seed"]}
    keys["targets"] = key("targets", 1, draw, {"model": keys["model"]})
    if file.kind == "predict":
        identity = {"decoding": Decoding(dtype="float32").plain()} | made
        return identity, f"{identity.pop('source')}-first{stop}", key("predict", 1, identity, keys)

    setup = Setup(**{"dtype": "float32"} | {k: made[k] for k in Setup.model_fields if k in made})
    identity = {"first": 0, "template": None} | made | setup.plain() | {"stop": stop}
    identity.pop("pilot_targets", None)
    if "recipe" not in made:
        identity["recipe"] = Recipe.of(SEARCHES[made["search"]]()).recipe
    part = f"first{stop}" if file.kind == "pilot" else f"{identity['first']}to{stop}"
    if file.kind == "cram":
        identity = dict.fromkeys(["n", "index", "cells", "spread"]) | identity
        part = f"n{identity['n'] or 'auto' + str(identity['index'])}-{part}"
    if pilot := inputs.get("pilot"):
        keys["pilot"] = _renamed(pilot, _inputs(pilot, files, measurements), files, measurements)[2]
    return identity, f"{setup.suffix}-m{setup.m}-{part}", key(file.kind, 1, identity, keys)
