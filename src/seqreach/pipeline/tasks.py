"""What the rules ask for, and how it is carried out.

A rule of the analysis gets all its settings from a task file, which is also its input. So nothing
can decide its output without rerunning it, even after `.snakemake/` is lost: a lost task file is
written anew.
"""

import json
import time
from functools import cache
from pathlib import Path

from seqreach import bundle
from seqreach.pipeline.plan import Plan, dump, restore
from seqreach.report import products
from seqreach.settings import Json
from seqreach.stages import STAGES, switched_on
from seqreach.stages.frame import stored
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


def task_file(plan: Plan, do: str, name: str = "", **details: object) -> str:
    """Written only if it changes, so that its time is that of the last change."""
    path = Path(".snakemake/tasks", str(plan.config.run), f"{name or do}.json")
    text = json.dumps({"do": do, "run": str(plan.folder), "code": _analysis_code()} | details)
    if not (path.is_file() and path.read_text(encoding="utf-8") == text):
        formats.write_text(path, text)
    return str(path)


def tidy_task(plan: Plan, stage: str) -> str:
    name, settings = f"tidy_{stage}", stored.for_tables(plan.description, stage)
    if not plan.config.redraw:
        jobs = [dump(job, depth=0) | {"cache": None} for job in plan.gathered(stage)]
        return task_file(plan, "gather", name, stage=stage, settings=settings, jobs=jobs)
    runs = [r for r in plan.config.redraw if stage in switched_on(stored.read(Path(r)).stages)]
    content = _content_of([Path(run, "data", file) for run in runs for file in STAGES[stage].files])
    return task_file(plan, "merge", name, stage=stage, settings=settings, runs=runs, read=content)


def product_task(plan: Plan, product: str, model: str | None = None) -> str:
    name = f"models/{model}" if model else product
    settings = products.PRODUCTS[product].settings(plan.description)
    return task_file(plan, "make", name, product=product, model=model, settings=settings)


def report_task(plan: Plan) -> str:
    layout = _content_of(sorted(bundle.ROOT.glob("paper/*.typ")))
    return task_file(plan, "typeset", settings=plan.description.plain(), layout=layout)


def partial_task(plan: Plan) -> str:
    """It depends on whatever has finished by now, so it is always due."""
    return task_file(plan, "partial", user=plan.user, now=time.time())


def carry_out(file: Path) -> None:
    """Each kind of task imports just what it needs."""
    task: Json = json.loads(file.read_text(encoding="utf-8"))
    run, settings = Path(task["run"]), task.get("settings", {})
    match task["do"]:
        case "describe":
            stored.write(run, stored.Described(**settings))
        case "make":
            products.make(task["product"], run, settings, task["model"])
        case "gather":
            from seqreach.stages.frame import tidying

            tidying.gather(task["stage"], list(map(restore, task["jobs"])), settings, run / "data")
        case "merge":
            from seqreach.stages.frame import tidying

            tidying.merge(task["stage"], list(map(Path, task["runs"])), settings, run / "data")
        case "typeset":
            from seqreach.report import typeset

            typeset.build(run, stored.Described(**settings))
        case "partial":
            from seqreach.pipeline import partial

            partial.build(Plan(task["user"]))
        case "published":
            from seqreach.report import published

            published.make(Path("results/published"))
