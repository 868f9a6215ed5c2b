"""What the rules ask for, and how it is carried out.

A rule of the analysis gets all its settings from a task file, which is also its input. So nothing
can decide its output without rerunning it, even after `.snakemake/` is lost: a lost task file is
written anew.
"""

import json
import time
from functools import cache
from pathlib import Path
from typing import Any

from seqreach import bundle
from seqreach.pipeline.plan import Plan, dump, restore
from seqreach.report import products
from seqreach.settings import Json
from seqreach.stages import STAGES, description, stored, switched_on
from seqreach.store import formats

ANALYSIS_FOLDERS = ("stats", "render", "stages", "report")


@cache
def _analysis_code() -> str:
    """Analysis is cheap, so it reruns when its code, or a file that it reads, changes."""
    files = [file for name in ANALYSIS_FOLDERS for file in (bundle.PACKAGE / name).rglob("*.py")]
    files += [*bundle.CONFIG.glob("published/*.csv"), bundle.CONFIG / "models.yaml"]
    return _content_of(sorted(files))


def _content_of(files: list[Path]) -> str:
    return formats.short_hash([formats.file_hash(file) for file in files if file.is_file()])


def task_file(plan: Plan, name: str, task: Json) -> str:
    """Written only if it changes, so that its time is that of the last change."""
    path = Path(".snakemake/tasks", str(plan.config.run), f"{name}.json")
    text = json.dumps(task | {"run": str(plan.folder)})
    if not (path.is_file() and path.read_text(encoding="utf-8") == text):
        formats.write_text(path, text)
    return str(path)


def tidy_task(plan: Plan, stage: str) -> Json:
    task = {"stage": stage, "settings": description.for_tables(plan.description, stage)}
    if not plan.config.redraw:
        jobs = [dump(job, depth=0) | {"cache": None} for job in plan.gathered(stage)]
        code = _content_of([bundle.PACKAGE / f"stages/{stage}/tidy.py"])
        return task | {"do": "gather", "jobs": jobs, "code": code}
    runs = [r for r in plan.config.redraw if stage in switched_on(stored.read(Path(r))["stages"])]
    content = _content_of([Path(run, "data", name) for run in runs for name in STAGES[stage].files])
    return task | {"do": "merge", "runs": runs, "content": content, "code": _analysis_code()}


def product_task(plan: Plan, name: str, model: str | None = None) -> Json:
    settings = products.PRODUCTS[name].settings(plan.description)
    return {
        "do": "make",
        "name": name,
        "model": model,
        "settings": settings,
        "code": _analysis_code(),
    }


def report_task(plan: Plan) -> Json:
    layout = _content_of(sorted(bundle.ROOT.glob("paper/*.typ")))
    return {"do": "typeset", "settings": plan.description, "code": [_analysis_code(), layout]}


def partial_task(plan: Plan) -> Json:
    """It depends on whatever has finished by now, so it is always due."""
    return {"do": "partial", "user": plan.user, "now": time.time()}


def published_task() -> Json:
    return {"do": "published", "code": _analysis_code()}


def carry_out(do: str, run: str, settings: Any = None, **task: Any) -> None:
    """Each kind of task imports just what it needs."""
    folder = Path(run)
    if do == "describe":
        formats.write_json(folder / "data/run.json", settings)
    elif do == "make":
        products.make(task["name"], folder, settings, task["model"])
    elif do in ("gather", "merge"):
        from seqreach.stages import tidying

        if do == "gather":
            tidying.gather(
                task["stage"], list(map(restore, task["jobs"])), settings, folder / "data"
            )
        else:
            tidying.merge(task["stage"], list(map(Path, task["runs"])), settings, folder / "data")
    elif do == "typeset":
        from seqreach.report import typeset

        typeset.build(folder, settings)
    elif do == "partial":
        from seqreach.pipeline import partial

        partial.build(Plan(task["user"]))
    else:
        from seqreach.report import published

        published.make(Path("results/published"))
