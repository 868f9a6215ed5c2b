"""Write a stage's tidy tables: from a run's measurements, and from the runs that it includes."""

from pathlib import Path

import pandas as pd

from seqreach.analysis import rows
from seqreach.analysis.results import Results
from seqreach.errors import SeqreachError, warn
from seqreach.runs import description, merging
from seqreach.runs.description import Description, Provenance, StageRecord
from seqreach.runs.plan import TABLES, MeasurementFile
from seqreach.store import tables

# With the model, these tell a stage's rows apart. In other stages a model's rows belong together.
ROW_KEYS = {
    "cramming": ("source", "search", "m", "n", "target", "point"),
    "comparison": ("source", "search", "m", "n", "target"),
    "law": ("source", "m", "knob", "bits", "free", "max_norm", "target"),
}
Side = tuple[dict[str, pd.DataFrame], list[Provenance]]  # one run's tables, and their records


def write(
    stage: str,
    wanted: list[MeasurementFile],
    included: list[Path],
    described: Description,
    data: Path,
) -> None:
    """What several runs measured alike is taken from the first of them."""
    sides = [_measured(stage, wanted)] if wanted else []
    for run in (Results(run / "data", description.read(run)) for run in included):
        if stage in run.stages:
            stored = {name: run.table(name) for name in TABLES[stage]}
            sides.append((stored, run.record_of(stage).measurements))
    found, records = _joined(stage, sides)
    try:
        merging.require_agreement(records)
    except merging.Conflict as key:
        raise SeqreachError(f"the results of {stage} differ in {key}") from None
    _warn_of_unnamed_kernels(records)
    for name, table in found.items():
        tables.write(data / name, table)
    counts = {name: len(table) for name, table in found.items()}
    record = StageRecord(settings=described.of_stage(stage), measurements=records, rows=counts)
    record.write(data, stage)


def _measured(stage: str, wanted: list[MeasurementFile]) -> Side:
    records = []
    for file in {file.path: file for file in wanted if file.settings.stage == stage}.values():
        details = file.read(only_details=True)[1]
        for made in (details[key] for key in ("training", "provenance") if key in details):
            # People share data/, and a folder's path would tell of their machine.
            named = {"model": file.model} if made["revision"].startswith("local-") else {}
            records.append(Provenance(name=file.model, key=file.settings.key, **made | named))
    return getattr(rows, stage)(wanted), records


def _joined(stage: str, sides: list[Side]) -> Side:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES[stage]}
    records: list[Provenance] = []
    whole: set[str] = set()  # models whose stage came from an earlier run
    for found, made in sides:
        for name, table in found.items():
            if len(new := table[~table["model"].isin(whole)]):
                parts[name].append(new)
        known = [(record.name, record.key or record) for record in records]
        records += [r for r in made if r.name not in whole and (r.name, r.key or r) not in known]
        if stage not in ROW_KEYS:
            whole |= {model for table in found.values() for model in table["model"]}
    joined = {}
    for name, frames in parts.items():
        table = pd.concat(frames, ignore_index=True) if frames else tables.stack([])
        if stage in ROW_KEYS:
            table = table.drop_duplicates(["model", *(k for k in ROW_KEYS[stage] if k in table)])
        joined[name] = table
    return joined, records


def _warn_of_unnamed_kernels(records: list[Provenance]) -> None:
    """Before format 3 no record named its attention kernel, and format 1 had only the fused one."""
    plain = {record.name for record in records if record.attention == "plain"}
    unnamed = {r.name for r in records if "search" in r.settings and not r.attention}
    for name in sorted(plain & unnamed):
        warn(
            f"{name} needs plain attention for a right gradient, and its older searches do not "
            "say which kernel they used"
        )
