"""Write the parts of the docs that follow from the code and the recorded tables: `make docs`.

A part stands between `<!-- name -->` and `<!-- end -->`. A test fails when one has drifted.
"""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import networkx
import yaml

from seqreach.analysis.results import Results
from seqreach.pipeline import outlook
from seqreach.report import facts
from seqreach.report.products import PRODUCTS
from seqreach.report.verdicts import claims
from seqreach.runs import description
from seqreach.runs.config import Config
from seqreach.settings import Settings

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "results/recorded/main"
SHOWN_PRODUCTS = {"figure2", "table1", "figure10", "figure4"}


def key_rows(kind: type[Settings], prefix: str = "") -> Iterator[str]:
    """The plain keys first, and then each section's."""
    defaults = kind.model_construct().model_dump(mode="json", warnings=False)
    fields = sorted(
        kind.model_fields.items(), key=lambda item: isinstance(item[1].default, Settings)
    )
    for name, field in fields:
        if isinstance(field.default, Settings):
            yield from key_rows(type(field.default), f"{prefix}{name}.")
            continue
        default = json.dumps(defaults.get(name, field.default)).replace('"', "")
        text = "" if default in ("null", "", "{}", "[]") else f"`{default}`"
        yield f"| `{prefix}{name}` | {text} | {field.description} |"


def keys() -> str:
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *key_rows(Config)])


def schema() -> str:
    """Of the settings once the preset is merged in, and named models and sources are looked up."""
    heading = "# Written by `make docs` from the settings classes.\n"
    return heading + yaml.safe_dump(Config.model_json_schema(), sort_keys=False, allow_unicode=True)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|" + "---|" * len(header), *lines])


@cache
def recorded() -> Results:
    return Results(RECORD / "data", description.read(RECORD))


def findings() -> str:
    numbers, (_, *related) = facts.numbers(recorded()), facts.related(recorded()).grid()
    model, _, published, _, ours = related[0]
    stronger, gap, knobs = (numbers[name] for name in ("stronger", "gap", "knobs"))
    header, *verdicts = claims(recorded()).grid()
    return (
        f"1. **Search goes much further than was published.** One vector makes {model} emit\n"
        f"   {ours} tokens of prose for half the texts, where the paper reports {published}.\n"
        f"   On the same books, our search reaches {stronger['span']} times as far as theirs.\n"
        "2. **A vector runs out of coordinates before it runs out of bits.**\n"
        f"   On {knobs['models']}, half of the coordinates keep {knobs['span']} of the reach,\n"
        f"   and half of the bits keep {knobs['bits']}. Counting allows {gap['span']} times the\n"
        "   bits that search put in a vector.\n"
        "3. **Not every claim of the paper survives a stricter test.** Each cell gives the range\n"
        "   of [its number](docs/method.md#verdicts), and how many models and sources are for\n"
        f"   the claim, against it or open.\n\n{markdown(header, verdicts)}"
    )


def rules() -> str:
    header, *rows = facts.rules(recorded()).grid()
    return markdown(header, rows)


def rule_graph() -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        dag = outlook.dag_of({})
    hidden = PRODUCTS.keys() - SHOWN_PRODUCTS | {"all", "settings", "tidy_comparison"}
    edges = {
        (before.rule.name, job.rule.name)
        for job in dag.jobs
        for before in dag.job_dependencies(job)
        if not {before.rule.name, job.rule.name} & hidden
    }
    graph = networkx.transitive_reduction(networkx.DiGraph(edges))
    lines = sorted(f"    {before} --> {after}" for before, after in graph.edges)
    return "\n".join(["```mermaid", "flowchart LR", *lines, "```"])


def generated() -> dict[Path, str]:
    """Each file's text as it should be."""
    parts = {part.__name__: part for part in (keys, findings, rules, rule_graph)}
    pattern = re.compile(rf"<!-- ({'|'.join(parts)}) -->\n.*?<!-- end -->", re.DOTALL)

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return pattern.sub(lambda m: f"<!-- {m[1]} -->\n{parts[m[1]]()}\n<!-- end -->", text)

    pages = [ROOT / "README.md", ROOT / "config/README.md", *ROOT.glob("docs/*.md")]
    return {page: filled(page) for page in pages} | {ROOT / "config/schema.yaml": schema()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
