"""Write a stage's tidy tables: from its measurements, or from the tables of finished runs."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.stages import STAGES
from seqreach.stages.jobs import Job
from seqreach.stages.results import read_table, stack
from seqreach.store import formats


def gather(stage: str, jobs: list[Job], settings: Json, folder: Path) -> None:
    records = []
    for job in (job for job in jobs if type(job.settings) in STAGES[stage].kinds):
        details, names = job.read(only_details=True)[1], {"name": job.model.name, "key": job.key}
        records += [names | details[key] for key in ("training", "provenance") if key in details]
    revisions: dict[str, str] = {}
    for record in records:
        if revisions.setdefault(record["name"], record["revision"]) != record["revision"]:
            raise SeqreachError(
                f"{record['name']} was measured at two revisions: pin one in config"
            )
    tables = import_module(f"seqreach.stages.{stage}.tidy").tables(jobs)
    _write(stage, tables, records, settings, folder)


def merge(stage: str, runs: list[Path], settings: Json, folder: Path) -> None:
    """What several runs measured alike is taken from the first of them."""
    declared = STAGES[stage]
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in declared.data}
    records: list[Json] = []
    seen: set[str] = set()  # models whose whole stage came from an earlier run
    for data in (run / "data" for run in runs):
        tables = {name: read_table(data / name) for name in declared.data}
        for name, table in tables.items():
            parts[name] += [rows] if len(rows := table[~table["model"].isin(seen)]) else []
        stored = formats.read_json(data / f"{stage}.json")["measurements"] if declared.kinds else []
        keys = {record.get("key") for record in records} - {None}
        records += [
            record
            for record in stored
            if record["name"] not in seen
            and record not in records
            and record.get("key") not in keys
        ]
        if not declared.row_keys:
            seen |= {model for table in tables.values() for model in table["model"]}
    joined = {}
    for name, frames in parts.items():
        table = pd.concat(frames, ignore_index=True) if frames else stack([])
        columns = ["model", *(key for key in declared.row_keys if key in table)]
        joined[name] = table.drop_duplicates(columns) if declared.row_keys else table
    _write(stage, joined, records, settings, folder)


def _write(
    stage: str, tables: dict[str, pd.DataFrame], records: list[Json], settings: Json, folder: Path
) -> None:
    for name in STAGES[stage].data:
        formats.write_table(folder / name, tables[name])
    formats.write_json(folder / f"{stage}.json", {"settings": settings, "measurements": records})
