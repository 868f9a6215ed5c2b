"""Build the PDF. Typst gets every number and name as JSON, so none can become markup."""

import json
import shutil
import tempfile
from pathlib import Path

import typst

from seqreach import formats, labels
from seqreach.analysis import layout
from seqreach.analysis.results import Results
from seqreach.bundle import ROOT
from seqreach.formats import Json
from seqreach.pipeline import products


def build(pdf: Path, provenance_file: Path) -> None:
    run = pdf.parent
    results = Results(run)
    formats.write_json(provenance_file, provenance(results))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in (ROOT / "paper").glob("*.typ"):
            shutil.copy(source, folder)
        shutil.copytree(run / "figures", folder / "figures", ignore=shutil.ignore_patterns("*.png"))
        (folder / "facts.json").write_text(json.dumps(_facts(results, run)))
        document = typst.compile(str(folder / "paper.typ"), ignore_system_fonts=True)
    with formats.atomic(pdf) as scratch:
        scratch.write_bytes(document)


def _facts(results: Results, run: Path) -> Json:
    figures = products.available(products.FIGURES, results.stages)
    tables = products.available(products.TABLES, results.stages)
    return {
        "settings": results.settings,
        "sources": [labels.readable(source["label"]) for source in results.sources.values()],
        "plane": [labels.readable(prompt) for prompt in results.settings["cells"]["plane"]],
        "missing": [stage for stage in layout.TABLES if stage not in results.stages],
        "figures": {name: products.FIGURES[name].caption for name in figures},
        "tables": {name: formats.read_json(run / f"tables/{name}.json") for name in tables},
        **provenance(results),
    }


def provenance(results: Results) -> Json:
    records = results.measurements()
    revisions = {record["name"]: record["revision"] for record in records}
    versions = {f"{name} {v}" for record in records for name, v in record["versions"].items()}
    return {
        "models": [f"{name} (revision {revisions[name][:16]})" for name in results.models],
        "devices": sorted({record["device"] for record in records}),
        "versions": sorted(versions),
        "measurements": len(records),
        "hours": round(sum(record["seconds"] for record in records) / 3600, 2),
    }
