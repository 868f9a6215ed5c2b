"""One description for several runs, which must agree on all that their results share."""

from functools import reduce
from itertools import combinations
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.stages import STAGES
from seqreach.stages.frame import stored
from seqreach.stages.frame.description import Description


def merged(runs: list[Path], epsilon: float | None = None) -> Description:
    described = [stored.read(run) for run in runs]
    if epsilon is not None:
        described = [each.changed(epsilon=epsilon) for each in described]
    for (one, first), (other, second) in combinations(zip(runs, described, strict=True), 2):
        ours, theirs = _facts(one, first), _facts(other, second)
        try:
            _require_equal("", ours, theirs)
            _joined(first, second)
        except SeqreachError as key:
            hint = ": set one for the redraw" if str(key) == "epsilon" else ""
            message = f"cannot merge {one} and {other}, which differ in {key}{hint}"
            raise SeqreachError(message) from None
    return reduce(_joined, described)


def _facts(run: Path, description: Description) -> dict[str, object]:
    facts: dict[str, object] = {"seed": description.seed, "epsilon": description.epsilon}
    for source in description.sources:
        known = source.model_dump(include={"kind", "subset", "content"}, exclude_unset=True)
        facts |= {f"sources.{source.name}.{key}": value for key, value in known.items()}
    for stage in description.stages:
        records = stored.StageRecord.read(run / "data", stage).measurements
        for key in STAGES[stage].model_keys:
            # A run that is itself a merge describes only its first model's value.
            values = {record.name: getattr(getattr(description, stage), key) for record in records}
            values |= {each.name: each.settings[key] for each in records if key in each.settings}
            facts |= {f"{stage}.{key} of {name}": value for name, value in values.items()}
        for record in records:
            facts[f"the revision of {record.name}"] = record.revision
            if search := record.settings.get("search"):
                facts[f"the version of the {search} search"] = record.settings["search_version"]
    return facts


def _joined(first: Description, second: Description) -> Description:
    """Raises a SeqreachError that holds just the key in conflict."""
    changes: dict[str, object] = {}
    for name in second.stages:
        section = getattr(second, name)
        if name in first.stages:
            ours = getattr(first, name)
            settled = STAGES[name].merge(ours, section)
            section = section.changed(**settled)
            _require_equal(f"{name}.", dict(ours) | settled, dict(section))
        changes[name] = section
    for key in ("stages", "models", "growing", "typed"):
        ours = getattr(first, key)
        changes[key] = ours + [item for item in getattr(second, key) if item not in ours]
    known = {source.name for source in first.sources}
    sources = first.sources + [source for source in second.sources if source.name not in known]
    return first.changed(**changes, sources=sources)


def _require_equal(prefix: str, first: dict[str, object], second: dict[str, object]) -> None:
    for key, value in first.items():
        if second.get(key, value) != value:
            raise SeqreachError(prefix + key)
