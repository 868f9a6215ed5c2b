"""Build the PDF. Typst gets every number and name as JSON, so none can become markup."""

import json
import shutil
import tempfile
from pathlib import Path

import typst

from seqreach.bundle import ROOT
from seqreach.render import labels
from seqreach.render.markup import span
from seqreach.report import findings, products
from seqreach.stages import STAGES, switched_on
from seqreach.stages.cells import Cells
from seqreach.stages.copying import Copying
from seqreach.stages.cramming import analysis as cramming
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.description import Description
from seqreach.stages.frame.results import Results
from seqreach.stages.frame.settings import RunSettings
from seqreach.store import formats
from seqreach.texts.context import Context


def build(run: Path, described: Description, unfinished: list[str] | None = None) -> None:
    """With `unfinished`, the report is marked as partial and names those parts."""
    results = Results(run / "data", described.changed(stages=switched_on(described.stages)))
    formats.write_json(run / "provenance.json", provenance(results))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in (ROOT / "paper").glob("*.typ"):
            shutil.copy(source, folder)
        shutil.copytree(
            run / "figures", folder / "figures", ignore=shutil.ignore_patterns("*.png", "*.svg")
        )
        facts = _facts(results, run, described) | {"unfinished": unfinished}
        (folder / "facts.json").write_text(json.dumps(facts))
        shutil.copy(labels.font_file(), folder)  # for the letters that Typst's own fonts lack
        document = typst.compile(
            str(folder / "paper.typ"), font_paths=[str(folder)], ignore_system_fonts=True
        )
    with formats.atomic(run / "paper.pdf") as scratch:
        scratch.write_bytes(document)


def _facts(results: Results, run: Path, described: Description) -> dict[str, object]:
    sections: dict[str, list[str]] = {name: [] for name in [*STAGES, "report"]}
    figures, tables = {}, {}
    for name in products.available(described):
        listed = products.PRODUCTS[name]
        sections[listed.section].append(name)
        if listed.is_figure:
            figures[name] = listed.product.caption
        else:
            table = formats.read_json(run / f"tables/{name}.json")
            grid = [list(map(labels.readable, row)) for row in table["grid"]]
            tables[name] = table | {"grid": grid}
    empty = [name for name, table in tables.items() if len(table["grid"]) == 1]
    figures = {n: c for n, c in figures.items() if products.PRODUCTS[n].product.table not in empty}
    usual = RunSettings.model_fields["stages"].default
    return {
        "settings": results.description.plain(),
        "sources": [labels.readable(source.title) for source in results.sources.values()],
        "plane": [labels.readable(prompt) for prompt in described.section(Cells).plane],
        "framing": _context(described.section(Cramming)),
        "decoding": _decodings(results),
        "cued": described.section(Cramming).cued,
        "missing": [stage for stage in usual if stage not in results.stages],
        "cramming_models": results.models("cramming"),
        "cells_models": results.models("cells"),
        "targets": _most_targets(results) if "cramming" in results.stages else 0,
        "strings": _strings_tested(results) if "copying" in results.stages else "",
        "paper_learning_rate": Copying().learning_rate,
        "sections": sections,
        "figures": figures,
        "tables": tables,
        "findings": {
            name: list(map(labels.readable, sentences))
            for name, sentences in findings.findings(results).items()
        },
        **provenance(results),
    }


def _most_targets(results: Results) -> int:
    """Of any curve. The settings of merged pieces also span the numbers between the pieces."""
    curves = (cramming.rows(results, key).groupby("m") for key in cramming.families(results))
    return max((int(by_m["target"].nunique().max()) for by_m in curves), default=0)


def _decodings(results: Results) -> list[str]:
    """How the models were really run, which the settings leave open under `auto`."""
    keys = cramming.families(results) if "cramming" in results.stages else []
    firsts = (cramming.rows(results, key).iloc[0] for key in keys)
    ways = (
        f"{row['dtype']}, sampled at T = {row['temperature']:g}"
        if row["temperature"] > 0
        else f"{row['dtype']}, greedy"
        for row in firsts
    )
    return list(dict.fromkeys(ways))


def _strings_tested(results: Results) -> str:
    """From the table, since the models of merged runs may differ."""
    return span(results.table("copying.csv")["strings"], str)


def _context(context: Context) -> str:
    sides = {"before": context.before, "after": context.after}
    parts = [f"“{labels.readable(text)}” {side} it" for side, text in sides.items() if text]
    if isinstance(context.chat, str):
        system = labels.readable(context.chat)
        parts.append(f"the model's chat template, with the system message “{system}”")
    elif context.chat:
        parts.append("the model's chat template")
    return "; ".join(parts) + ", all after the prompt" * context.prompt_first


def provenance(results: Results) -> dict[str, object]:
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
