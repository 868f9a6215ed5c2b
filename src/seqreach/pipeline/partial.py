"""The report from whatever has finished. It measures nothing, and writes only its own folder."""

import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import pandas as pd

from seqreach.analysis import rows, tidying
from seqreach.analysis.results import Results
from seqreach.errors import ERROR_PREFIX, SeqreachError
from seqreach.report import products, typeset
from seqreach.runs import logs
from seqreach.runs.description import Description
from seqreach.runs.plan import MeasurementFile
from seqreach.runs.searches import Searching
from seqreach.runs.stages import BUILDS_ON
from seqreach.stats.families import curve_rows, of_table
from seqreach.store import formats

ByStage = dict[str, list[MeasurementFile]]


def build(described: Description, wanted: ByStage) -> None:
    folder, usable = Path("results", described.run), _usable(wanted)
    if not usable:
        raise SeqreachError(f"nothing has finished in {folder} yet: see `seqreach status`")
    missing = _missing(folder, wanted, usable)
    measured = {file.model for files in usable.values() for file in files}
    described = described.changed(
        stages=list(usable), models=[m for m in described.models if m.name in measured]
    )
    usable["comparison"] = usable.get("cramming", []) + usable.get("support", [])
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial") as scratch:
        run = Path(scratch)
        formats.write_json(run / "data/run.json", described.stored())
        for stage in described.on:
            tidying.write(stage, usable[stage], [], described, run / "data")
        for product in products.available(described):
            product.save(Results(run / "data", product.shown(described)), run)
        typeset.build(run, described, missing)
        shutil.rmtree(folder / "partial", ignore_errors=True)
        shutil.copytree(run, folder / "partial", copy_function=shutil.copyfile)
        shutil.copymode(folder, folder / "partial")


def n50_so_far(described: Description, wanted: list[MeasurementFile]) -> pd.DataFrame:
    points, reaches, _ = rows.cramming(_whole(wanted)).values()
    cued = described.cramming.cued
    return curve_rows(of_table(points, cued) | of_table(reaches, cued))


def _usable(wanted: ByStage) -> ByStage:
    """Of the models that also have the stage which each builds on."""
    usable: ByStage = {}
    for stage, files in wanted.items():
        whole = _whole(files)
        if stage in BUILDS_ON:
            have = {file.model for file in usable.get(BUILDS_ON[stage], [])}
            whole = [file for file in whole if file.model in have]
        if any(file.settings.kind != "pilot" for file in whole):
            usable[stage] = whole
    return usable


def _whole(files: list[MeasurementFile]) -> list[MeasurementFile]:
    """A point needs all its targets, and so does a curve of reaches, whose short ones end first."""
    units = defaultdict(list)
    for file in files:
        asked, unit = file.settings, [file.model]
        if isinstance(asked, Searching) and asked.curve:
            length = (str(getattr(asked, name, "")) for name in ("kind", "n", "index"))
            unit += [asked.targets.source.name, asked.curve, str(asked.setup.m), *length]
        units[tuple(unit)].append(file)
    return [file for unit in units.values() if all(map(_is_sound, unit)) for file in unit]


def _is_sound(file: MeasurementFile) -> bool:
    try:
        return bool(file.read(only_details=True))
    except (SeqreachError, OSError):
        return False


def _missing(folder: Path, wanted: ByStage, usable: ByStage) -> list[str]:
    """One line for each model with something missing."""
    parts = defaultdict(list)
    for stage, files in wanted.items():
        used = {file.path for file in usable.get(stage, [])}
        for model in dict.fromkeys(file.model for file in files):
            own = {file.path for file in files if file.model == model}
            if own - used:
                parts[model].append(f"{stage} ({len(own - used)} of {len(own)} jobs)")
    lines = []
    for model, stages in parts.items():
        own_logs = [
            *folder.glob(f"logs/*/{model}/**/*.log"),
            *folder.glob(f"logs/*/{model}-{'?' * 10}.log"),
        ]
        errors = [line for log in sorted(own_logs) for line in logs.lines(log, ERROR_PREFIX)]
        failure = f" A job failed: {errors[0].removeprefix(ERROR_PREFIX)}" if errors else ""
        lines.append(f"{model}: {', '.join(stages)}.{failure}")
    return lines
