"""Write a stage's tidy tables: from its measurements, or from the tables of finished runs."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.stages import STAGES
from seqreach.stages.frame import migrations, stored
from seqreach.stages.frame.jobs import Job, Provenance
from seqreach.stages.frame.results import Results, stack
from seqreach.stages.frame.stored import StageRecord
from seqreach.store import tables


def gather(stage: str, jobs: list[Job], settings: Json, folder: Path) -> None:
    records = []
    for job in (job for job in jobs if type(job.settings) in STAGES[stage].kinds):
        details = job.read(only_details=True)[1]
        made = [details[key] for key in ("training", "provenance") if key in details]
        records += [Provenance(name=job.model.name, key=job.key, **each) for each in made]
    revisions: dict[str, str] = {}
    for record in records:
        if revisions.setdefault(record.name, record.revision) != record.revision:
            raise SeqreachError(f"{record.name} was measured at two revisions: pin one in config")
    found = import_module(f"seqreach.stages.{stage}.tidy").tables(jobs)
    _write(stage, found, records, settings, folder)


def merge(stage: str, runs: list[Path], settings: Json, folder: Path) -> None:
    """What several runs measured alike is taken from the first of them."""
    declared = STAGES[stage]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in declared.data}
    records: list[Provenance] = []
    seen: set[str] = set()  # models whose whole stage came from an earlier run
    for run in runs:
        results = Results(run / "data", stored.read(run))
        for name, frames in parts.items():
            table = results.table(name)
            if len(rows := table[~table["model"].isin(seen)]):
                frames.append(rows)
        keys = {record.key for record in records if record.key}
        for record in results.record_of(stage).measurements:
            if record.name not in seen and record not in records and record.key not in keys:
                records.append(record)
        if not declared.row_keys:
            seen |= {model for name in parts for model in results.table(name)["model"]}
    joined = {}
    for name, frames in parts.items():
        table = pd.concat(frames, ignore_index=True) if frames else stack([])
        columns = ["model", *(key for key in declared.row_keys if key in table)]
        joined[name] = table.drop_duplicates(columns) if declared.row_keys else table
    _write(stage, joined, records, settings, folder)


def _write(
    stage: str, found: dict[str, pd.DataFrame], made: list[Provenance], settings: Json, folder: Path
) -> None:
    migrations.warn_of_unnamed_kernels(made)
    for name, table in found.items():
        tables.write(folder / name, table)
    rows = {name: len(table) for name, table in found.items()}
    StageRecord(settings=settings, measurements=made, rows=rows).write(folder, stage)
