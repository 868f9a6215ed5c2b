"""One description for several runs, which must agree on all that their results share."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.runs import description
from seqreach.runs.config import Config
from seqreach.runs.cramming import Cramming
from seqreach.runs.description import Description, Provenance, StageRecord
from seqreach.settings import Json

# The keys of a section that say what a run covers, and so may differ. Their rows state them.
COVERAGE = {
    "cramming": ("m", "lengths", "auto", "targets_per_job", "parts"),
    "copying": ("lengths", "strings"),
    "law": ("bits", "free", "max_norm", "m", "targets"),
}


class Conflict(Exception):
    """It holds the key in which two runs differ."""


def describe(config: Config) -> Description:
    """Of all that a run shows: what it measures itself, and what it includes or redraws."""
    if not config.redraw:
        if any(Path("results", str(config.run)).resolve() == r.resolve() for r in config.included):
            raise SeqreachError(
                "config include: a run cannot include itself, so give another `run`"
            )
        own = Description.of(config)
        return _merged(config.included, config.epsilon, own)
    try:
        epsilon = config.epsilon if "epsilon" in config.model_fields_set else None
        merged = _merged(config.included, epsilon)
    except SeqreachError as error:
        raise SeqreachError(f"config redraw: {error}") from error
    name = config.run or (f"{merged.run[:56]}-redrawn" if len(config.redraw) == 1 else "merged")
    if any(Path("results", name).resolve() == run.resolve() for run in config.included):
        raise SeqreachError("config run: redraw needs another name than the run that it reads")
    if _holds_own_results(Path("results", name)):
        raise SeqreachError(f"config run: results/{name} holds a run's data, so give another name")
    look = merged.figures.changed(**config.figures.model_dump(exclude_unset=True))
    return merged.changed(run=name, figures=look)


def require_agreement(records: Iterable[Provenance]) -> None:
    """A name stands for one revision, and the results of a search's versions are never mixed."""
    facts: Json = {}
    for record in records:
        own: Json = {f"the revision of {record.name}": record.revision}
        if search := record.settings.get("search"):
            # A knob is compared only with the same model's reach under no knob.
            use = f" for the knobs of {record.name}" if record.kind == "confined" else ""
            own[f"the version of the {search} search{use}"] = record.settings["search_version"]
            if not use:
                own[f"the steps of {search} at m = {record.settings['m']}"] = record.settings[
                    "steps"
                ]
        if record.kind == "copy":
            keys = COVERAGE["copying"]
            own |= {f"copying.{key} of {record.name}": record.settings.get(key) for key in keys}
        _require_equal("", facts, own)
        facts |= own


def _holds_own_results(folder: Path) -> bool:
    """A redraw's folder has logs, but no trace of a model. A copied data/ has no logs."""
    traces = (folder / "measurements", folder / "logs/fetch")
    is_redrawn = (folder / "logs").is_dir() and not any(map(Path.is_dir, traces))
    return any(folder.glob("data/*.json")) and not is_redrawn


def _merged(runs: list[Path], epsilon: float | None, own: Description | None = None) -> Description:
    sides: list[tuple[object, Description, list[Provenance]]] = (
        [("this run", own, [])] if own else []
    )
    for run in runs:
        found = description.read(run)
        records = (StageRecord.read(run / "data", stage).measurements for stage in found.stages)
        made = [record for some in records for record in some]
        sides.append((run, found.changed(epsilon=epsilon or found.epsilon), made))
    for (one, first, ours), (other, second, theirs) in combinations(sides, 2):
        try:
            _joined(first, second)
            require_agreement(ours + theirs)
        except Conflict as key:
            hint = ": set one for the redraw" if str(key) == "epsilon" else ""
            message = f"cannot merge {one} and {other}, which differ in {key}{hint}"
            raise SeqreachError(message) from None
    return reduce(_joined, (side[1] for side in sides))


def _joined(first: Description, second: Description) -> Description:
    _require_equal("", _shared_facts(first), _shared_facts(second))
    changes: Json = {}
    for name in (name for name in second.stages if name in Description.model_fields):
        changes[name] = section = getattr(second, name)
        if name in first.stages:
            ours = getattr(first, name)
            settled = {key: getattr(ours, key) for key in COVERAGE.get(name, ())}
            settled |= _joined_searches(ours, section) if name == "cramming" else {}
            changes[name] = section.changed(**settled)
            _require_equal(f"{name}.", dict(ours) | settled, dict(changes[name]))
    for key in ("stages", "growing", "typed"):
        changes[key] = list(dict.fromkeys(getattr(first, key) + getattr(second, key)))
    for key in ("models", "sources"):
        known = {entry.name for entry in getattr(first, key)}
        changes[key] = getattr(first, key) + [
            e for e in getattr(second, key) if e.name not in known
        ]
    return first.changed(**changes)


def _shared_facts(run: Description) -> Json:
    facts: Json = {"seed": run.seed, "epsilon": run.epsilon}
    for source in run.sources:
        known = source.model_dump(include={"kind", "subset", "content"}, exclude_unset=True)
        facts |= {f"sources.{source.name}.{key}": value for key, value in known.items()}
    return facts | {
        f"the x of {model.name}": model.x for model in run.models if model.x is not None
    }


def _joined_searches(first: Cramming, second: Cramming) -> Json:
    """Runs may differ in what they cover, but a search that both ran must have run alike."""
    if first.decoding[0] != second.decoding[0]:  # it gives a search's plain name its meaning
        raise Conflict("the first entry of cramming.decoding")
    facts = [
        {f"searches.{v.name}": v for v in each.searches}
        | {f"steps.{v.name}": each.steps.get(v.name) for v in each.searches}
        | {f"first_token.{v.name}": each.first_token_of(v) for v in each.searches}
        for each in (first, second)
    ]
    _require_equal("cramming.", *facts)
    searches = {v.name: (v, each) for each in (first, second) for v in each.searches}
    start = min(first.first_target, second.first_target)
    return {
        "first_target": start,
        "targets": max(each.first_target + each.targets for each in (first, second)) - start,
        "searches": [variant for variant, _ in searches.values()],
        "decoding": first.decoding + [d for d in second.decodings if d not in first.decodings],
        "steps": first.steps | second.steps,
        "first_token": {name: each.first_token_of(v) for name, (v, each) in searches.items()},
    }


def _require_equal(prefix: str, first: Json, second: Json) -> None:
    for key, value in first.items():
        if second.get(key, value) != value:
            raise Conflict(prefix + key)
