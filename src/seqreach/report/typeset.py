"""Build the PDF. Typst gets every number and name as JSON, so none can become markup."""

import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import typst

from seqreach.analysis import audits, curves, headline, law, published, tuning
from seqreach.analysis.results import Results
from seqreach.bundle import ROOT
from seqreach.render import labels
from seqreach.render.markup import joined, span
from seqreach.report import conclusions, facts, products
from seqreach.runs.description import Description
from seqreach.settings import Json
from seqreach.store import formats
from seqreach.texts.context import Context


def build(run: Path, described: Description, unfinished: list[str] | None = None) -> None:
    """With `unfinished`, the report is marked as partial and names those parts."""
    results = Results(run / "data", described)
    formats.write_json(run / "provenance.json", provenance(results))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in (ROOT / "paper").glob("*.typ"):
            shutil.copy(source, folder)
        unused = shutil.ignore_patterns("*.png", "*.svg")
        if (run / "figures").is_dir():
            shutil.copytree(run / "figures", folder / "figures", ignore=unused)
        known = _about(results) | _products(results, run) | {"unfinished": unfinished}
        (folder / "facts.json").write_text(json.dumps(known))
        shutil.copy(labels.font_file(), folder)  # for the letters that Typst's own fonts lack
        main = folder / ("paper.typ" if is_reproduction(results) else "report.typ")
        document = typst.compile(str(main), font_paths=[str(folder)], ignore_system_fonts=True)
    with formats.atomic(run / "paper.pdf") as scratch:
        scratch.write_bytes(document)


def is_reproduction(results: Results) -> bool:
    """Whether the paper's own search ran, and on no model of the user's."""
    has_search = "cramming" in results.stages and "paper" in curves.searches(results)
    return has_search and all(published.listed_as(results, model) for model in results.models())


def _products(results: Results, run: Path) -> Json:
    """Each one's caption, and a table's cells. Those with nothing to show are left out."""
    found: Json = {}
    for product in products.available(results.description):
        if product.is_figure:
            found[product.name] = {"caption": product.caption}
        else:
            found[product.name] = formats.read_json(run / f"tables/{product.name}.json")
    if is_reproduction(results):
        makers = (facts.criteria, facts.related)
        tables = {make.__name__: make(results) for make in makers}
        tables |= {"audits": trials} if (trials := audits.counts(results.folder)) else {}
        found |= {name: {"caption": t.caption, "grid": t.grid()} for name, t in tables.items()}
    for table in (each for each in found.values() if "grid" in each):
        table["grid"] = [list(map(labels.readable, row)) for row in table["grid"]]
    empty = {name for name, each in found.items() if len(each.get("grid", "figure")) == 1}
    empty |= {"predicted"} if "prediction_errors" in empty else set()
    empty |= {"knobs"} if "law" in results.stages and law.knob_rows(results).empty else set()
    if "cramming" in results.stages:
        bars = headline.bars(results).values()
        empty |= set() if sum(map(len, bars)) > 1 else {"headline"}
        empty |= set() if _with_lines(results) else {"figure8"}
    numbers = facts.numbers(results)
    empty |= set() if "blocked" in numbers else {"ceiling"}
    shown = {name: each for name, each in found.items() if name not in empty}
    ending = conclusions.conclusion(results) if is_reproduction(results) else None
    return {"products": shown, "numbers": numbers, "conclusion": ending}


def _with_lines(results: Results) -> list[str]:
    """The models that have curves at more than one m."""
    families = curves.families(results).items() if "cramming" in results.stages else ()
    return list(dict.fromkeys(key[0] for key, family in families if len(family.curves) > 1))


def _about(results: Results) -> Json:
    described, keys = results.description, []
    if "cramming" in results.stages:
        keys = list(curves.families(results))
    firsts = (name for _, _, name in keys if curves.is_first(results, name))
    steps = {_short_name(results, name): curves.steps_of(results, name) for name in firsts}
    counts = (curves.rows(results, key).groupby("m")["target"].nunique() for key in keys)
    judged = dict.fromkeys(model for model, _, search in keys if search in ("paper", "grow"))
    return {
        "settings": described.plain(),
        "names": results.models(),
        "searched": results.models("cramming"),
        "judged": list(judged),
        "with_lines": _with_lines(results),
        "repeated": list(dict.fromkeys(model for model, _, search in keys if search == "paper")),
        "sources": [labels.readable(source.title) for source in results.sources.values()],
        "plane": [labels.readable(prompt) for prompt in described.cells.plane],
        "framing": _context(described.cramming),
        "decoding": list(dict.fromkeys(_decoding(results, key) for key in keys)),
        "cued": [name for name in described.cramming.cued if any(key[2] == name for key in keys)],
        "caveats": curves.caveats(results),
        "is_cut_short": "paper" in steps and curves.is_cut_short(results, "paper"),
        "steps": {name: _span_of_steps(list(by_m.values())) for name, by_m in steps.items()},
        "search_versions": _search_versions(results),
        "sweeps": tuning.summaries(results) if keys else [],
        "targets": span(pd.concat(counts), str) if keys else "",
        **provenance(results),
    }


def _short_name(results: Results, search: str) -> str:
    sweep = curves.sweep_of(results, search)
    return f"the sweep of {sweep.title}" if sweep else search


def _search_versions(results: Results) -> list[str]:
    """Each curve is of one version, but the curves of merged runs may differ in theirs."""
    uses: dict[int, dict[str, None]] = {}
    for record in (each for each in results.records if "search" in each.settings):
        search, is_knob = record.settings["search"], record.kind == "confined"
        use = f"the knobs on {record.name}" if is_knob else _short_name(results, search)
        uses.setdefault(record.settings["search_version"], {})[use] = None
    return [f"{version} for {joined(list(uses[version]))}" for version in sorted(uses)]


def _span_of_steps(steps: list[int | str]) -> str:
    return "auto" if "auto" in steps else span(pd.Series(steps), str)


def _decoding(results: Results, key: curves.Key) -> str:
    """How the model was really run, which the settings leave open under `auto`."""
    row = curves.rows(results, key).iloc[0]
    way = f"sampled at T = {row['temperature']:g}" if row["temperature"] > 0 else "greedy"
    return f"{row['dtype']}, {way}"


def _context(context: Context) -> str:
    sides = {"before": context.before, "after": context.after}
    parts = [f"“{labels.readable(text)}” {side} it" for side, text in sides.items() if text]
    if isinstance(context.chat, str):
        system = labels.readable(context.chat)
        parts.append(f"the model's chat template, with the system message “{system}”")
    elif context.chat:
        parts.append("the model's chat template")
    return "; ".join(parts) + ", all after the prompt" * context.prompt_first


def provenance(results: Results) -> Json:
    records = results.records
    revisions = {record.name: record.revision[:16] for record in records}
    versions = {f"{name} {v}" for record in records for name, v in record.versions.items()}
    return {
        "models": [
            f"{name} (revision {revisions.get(name, 'unknown')})" for name in results.models()
        ],
        "devices": sorted({record.device for record in records}),
        "versions": sorted(versions),
        "measurements": len(records),
        "hours": round(sum(record.seconds for record in records) / 3600, 2),
    }
