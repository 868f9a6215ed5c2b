"""Write the parts of the docs that follow from the code and the recorded tables: `make docs`.

A part stands between `<!-- name -->` and `<!-- end -->`. A test fails when one has drifted.
"""

import contextlib
import json
import re
import tempfile
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import networkx
import pandas as pd
import yaml

from seqreach.analysis import curves, proofs
from seqreach.analysis.results import Results
from seqreach.pipeline import remaining
from seqreach.render.markup import Table, n50_text
from seqreach.report import facts
from seqreach.report.products import PRODUCTS
from seqreach.report.verdicts import claims, judged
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


def markdown(table: Table) -> str:
    header, *rows = table.grid()
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|" + "---|" * len(header), *lines])


@cache
def recorded() -> Results:
    return Results(RECORD / "data", description.read(RECORD))


def findings() -> str:
    numbers, (_, *related) = facts.numbers(recorded()), facts.related(recorded()).grid()
    (model, _, published, _, on_books), (larger, _, its_published, _, its_own), *_ = related
    prose = curves.families(recorded())[model, "prose", "grow"].curves[1]
    decoding, blocked, stopped, gap = (
        numbers[name] for name in ("decoding", "blocked", "stopped", "gap")
    )
    sets = judged(recorded()).query("on in ('cone', 'box') and search == 'grow'")
    empty, on_prose = (sets["value"] == 0).sum(), n50_text(pd.Series(prose.columns()))
    items = [
        f"""1. **Search goes much further than was published.** On books, one vector has an n50 of
        {on_books} on {model} and {its_own} on {larger}, where Meyer et al. report {published} and
        {its_published}. On our own prose, {model} has {on_prose}. In half precision,
        {decoding["half_models"]} get {decoding["half_span"]} as far on it.""",
        f"""2. **Some outputs are provably out of reach.** In exact arithmetic,
        {blocked["never_wins"]} token ids of {blocked["model"]} never win greedy decoding under any
        prompt, and
        {blocked["blocked_fp32"]} never lead by 0.001. Most are runs of whitespace. With
        {stopped["m"]} vectors, {stopped["ended"]} of {stopped["targets"]} searches for random
        tokens end just before one of those.""",
        f"""3. **The bounds are far from what search finds.** On random tokens, counting allows a
        vector {gap["span"]} times the bits that search put in one. The tighter bounds of Meyer et
        al. count the prompts in a cone or a box. We built {len(sets)} such sets, and {empty} hold
        none of our witnesses.""",
    ]
    lines = textwrap.TextWrapper(135, subsequent_indent="   ", break_on_hyphens=False)
    return "\n".join(lines.fill(" ".join(item.split())) for item in items)


def verdicts() -> str:
    return markdown(claims(recorded()))


def criteria() -> str:
    return markdown(facts.criteria(recorded()))


def blocked_tokens() -> str:
    return markdown(proofs.blocked(recorded()))


def rule_graph() -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        dag = remaining.dag_of({})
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
    parts = {
        part.__name__: part
        for part in (keys, findings, verdicts, criteria, blocked_tokens, rule_graph)
    }
    pattern = re.compile(rf"<!-- ({'|'.join(parts)}) -->\n.*?<!-- end -->", re.DOTALL)

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return pattern.sub(lambda m: f"<!-- {m[1]} -->\n{parts[m[1]]()}\n<!-- end -->", text)

    pages = [ROOT / "README.md", ROOT / "config/README.md", *ROOT.glob("docs/*.md")]
    return {page: filled(page) for page in pages} | {ROOT / "config/schema.yaml": schema()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
