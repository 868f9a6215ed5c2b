"""Write the parts of the docs that follow from the code and the recorded tables: `make docs`.

A part stands between `<!-- name -->` and `<!-- end -->`. A test fails when one has drifted.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml

from seqreach.pipeline.config import Config
from seqreach.render.markup import estimate_text, n50_text, number, shown
from seqreach.report import tally
from seqreach.settings import Settings

ROOT = Path(__file__).parents[1]
RECORDED = ROOT / "results/recorded"


def key_rows(kind: type[Settings], prefix: str = "") -> Iterator[str]:
    defaults = kind.model_construct().model_dump(mode="json", warnings=False)
    for name, field in kind.model_fields.items():
        if isinstance(field.default, Settings):
            yield from key_rows(type(field.default), f"{prefix}{name}.")
            continue
        default = json.dumps(defaults.get(name, field.default)).replace('"', "")
        text = "" if default in ("null", "", "{}") else f"`{default}`"
        yield f"| `{prefix}{name}` | {text} | {field.description} |"


def keys() -> str:
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *key_rows(Config)])


def schema() -> str:
    """Of the settings once the preset is merged in, and named models and sources are looked up."""
    heading = "# Written by `make docs` from the settings classes.\n"
    return heading + yaml.safe_dump(Config.model_json_schema(), sort_keys=False, allow_unicode=True)


def table(run: str, name: str) -> list[dict]:
    return pd.read_csv(RECORDED / run / f"tables/{name}.csv").to_dict("records")


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|" + "---|" * len(header), *lines])


def verdicts() -> str:
    rows = []
    for row in table("main", "claims"):
        ours = estimate_text(row["value"], row["low"], row["high"])
        if pd.isna(row["value"]):
            ours = row["reason"]
        where = row["model"] + (", the paper's search" if row["search"] == "paper" else "")
        rows.append([row["claim"], row["rule"], ours, where, row["verdict"]])
    header = ["the paper's claim", "holds if", "ours", "on", "verdict"]
    counted = tally.sentence(row[-1] for row in rows)
    return f"{counted}\n\n{markdown(header, rows)}"


def gaps() -> str:
    units = {"grow": "a vector", "typed": "a typed token"}
    typed = [row for row in table("survey", "gap") if row["search"] == "typed"]
    rows = [
        [f"{units[row['search']]} of {row['model']}", number(row["bound_bits"])]
        + [shown(row, name) for name in ("reached_bits", "m", "gap")]
        for row in table("main", "gap") + typed
    ]
    return markdown(["", "bound, bits", "reached, bits", "at `m`", "gap"], rows)


def remedies() -> str:
    rows = [
        [r["claim"], r["model"], r["remedy"]]
        for r in table("main", "claims")
        if pd.notna(r["remedy"])
    ]
    return markdown(["open claim", "on", "would be settled by"], rows)


def reaches(run: str) -> str:
    curves: dict[tuple[str, str], dict[int, str]] = {}
    for row in table(run, "n50"):
        if row["search"] == "grow" and row["source"] != "prose":
            curves.setdefault((row["model"], row["source"]), {})[row["m"]] = n50_text(row)
    every_m = sorted({m for curve in curves.values() for m in curve})
    rows = [[*key, *(curve.get(m, "") for m in every_m)] for key, curve in curves.items()]
    return markdown(["model", "n50 at `m` =", *map(str, every_m)], rows)


def main_reaches() -> str:
    return reaches("main")


def survey_reaches() -> str:
    return reaches("survey")


def typed_reaches() -> str:
    rows = [row for row in table("typed", "n50") if row["search"] == "typed"]
    sources = dict.fromkeys(row["source"] for row in rows)
    cells = [[name, *(n50_text(r) for r in rows if r["source"] == name)] for name in sources]
    return markdown(["n50 at `m` =", *dict.fromkeys(str(row["m"]) for row in rows)], cells)


def pythia_160m() -> str:
    rows = table("main", "beside_published")
    cells = [[row["quantity"], row["ours"], number(row["published"])] for row in rows]
    return markdown(["Pythia-160M", "ours", "published"], cells)


def points() -> str:
    tables = []
    for source, rows in pd.read_csv(RECORDED / "main/data/cramming.csv").groupby("source"):
        trials = rows.groupby("n")["success"]
        header = [f"tokens of `{source}`", *(str(n) for n, _ in trials)]
        counts = [f"{solved.sum()} of {len(solved)}" for _, solved in trials]
        tables.append(markdown(header, [["targets reached", *counts]]))
    return "\n\n".join(tables)


def census() -> str:
    rows = table("typed", "census")
    counts = [
        [
            f"different outputs of {rows[0]['prompts']:,} prompts",
            *(f"{r['outputs']:,}" for r in rows),
        ]
    ]
    return markdown(["length", *(str(row["length"]) for row in rows)], counts)


def copying() -> str:
    rows = [
        [r["model"], str(r["steps"]), n50_text(r), shown(r, "width"), number(r["r2"])]
        for r in table("copying", "copying")
    ]
    return markdown(["model", "training steps", "length at 50%", "width of the fall", "R²"], rows)


def predictions() -> str:
    rows = [
        [r["model"], r["source"], str(r["reaches"]), number(r["ratio"]), f"{r['median_error']:.0%}"]
        for r in table("main", "prediction_errors")
    ]
    return markdown(["model", "targets", "reaches", "predicted / measured", "median error"], rows)


def limits() -> str:
    names = ("bits", "free", "reach", "ratio", "law", "count", "gap")
    rows = [[r["model"], *(shown(r, name) for name in names)] for r in table("law", "limits")]
    header = ["bits", "free coordinates", "reach", "over no knob", "law", "count", "count / reach"]
    return markdown(["model", *header], rows)


def generated() -> dict[Path, str]:
    """Each file's text as it should be."""
    functions = (keys, verdicts, gaps, remedies, survey_reaches, typed_reaches, pythia_160m, census)
    functions += (limits, points, main_reaches, copying, predictions)
    parts = {part.__name__: part for part in functions}
    pattern = re.compile(rf"<!-- ({'|'.join(parts)}) -->\n.*?<!-- end -->", re.DOTALL)

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return pattern.sub(lambda m: f"<!-- {m[1]} -->\n{parts[m[1]]()}\n<!-- end -->", text)

    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    return {page: filled(page) for page in pages} | {ROOT / "config/schema.yaml": schema()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
