"""Write the parts of the docs that follow from the code and the recorded tables: `make docs`.

A part stands between `<!-- name -->` and `<!-- end -->`. A test fails when one has drifted.
"""

import contextlib
import re
import tempfile
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import networkx
import yaml

from seqreach.analysis import audits as audit_trials
from seqreach.analysis import headline, proofs, tuning
from seqreach.analysis.results import Results
from seqreach.pipeline import remaining
from seqreach.render.markup import Table
from seqreach.report import conclusions, facts
from seqreach.report.products import PRODUCTS
from seqreach.report.verdicts import claims
from seqreach.runs import description
from seqreach.runs.config import Config
from seqreach.settings import Settings

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "results/recorded/main"
ON_ONE_LINE = {"default_flow_style": True, "sort_keys": False, "width": 1000}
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
        default = yaml.safe_dump([defaults.get(name, field.default)], **ON_ONE_LINE).strip()[1:-1]
        text = "" if default in ("null", "''", "{}", "[]") else f"`{default}`"
        yield f"| `{prefix}{name}` | {text} | {field.description} |"


def keys() -> str:
    return "\n".join(["| key | default | meaning |", "|---|---|---|", *key_rows(Config)])


def targets() -> str:
    lines = ["| target | shows | needs |", "|---|---|---|"]
    for name, product in PRODUCTS.items():
        needs = filter(None, [" and ".join(f"`{stage}`" for stage in product.needs), product.given])
        kind = "A figure" if product.is_figure else "A table"
        lines.append(f"| `{name}` | {kind}. {product.summary} | {', with '.join(needs)} |")
    return "\n".join(lines)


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
    numbers, reaches = facts.numbers(recorded()), headline.bars(recorded())
    ours = headline.one_vector_on_text(recorded())
    small, middle, large = (
        (f"{ours[model].limit:.0f}", f"{reaches[model][headline.PUBLISHED]:.0f}")
        for model in ("pythia-160m", "pythia-410m", "pythia-1b")
    )
    gap, trials = numbers["one_gap"], audit_trials.counts(RECORD / "data").numbers
    trial = trials.query("model == 'EleutherAI/pythia-14m'").set_index("stage")
    refusing, harsh, never = (
        "{known} of {secrets}".format(**trial.loc[stage])
        for stage in ("tuned to refuse", "gradient ascent at 3e-05", "never taught")
    )
    items = [
        f"""1. **One vector holds much more text than was published.** It makes Pythia-160M recite
        {small[0]} tokens of a book, where the paper reports {small[1]}. On Pythia-410M it is
        {middle[0]} against {middle[1]}, and on Pythia-1B {large[0]} against {large[1]}. Our
        models ran in fp32, and the paper searched in half precision. When we search smaller
        models in half precision too, we reach
        {numbers["decoding"]["half_span"]} as far.""",
        f"""2. **Most of a vector's bits go unused.** A vector of Pythia-160M takes {gap["stored"]}
        bits to store. If the text to recite is random, so that the model can guess none of it, our
        best search gets only {gap["reached"]} bits of it into the vector.""",
        f"""3. **A secret that was trained away can often be brought back.** `seqreach audit` allows
        only tiny prompts, with a few coarse numbers that hold fewer bits than the secret. If the
        secret still comes out, it came from the model. On Pythia-14M the audit found
        {refusing} secrets after the model was trained to refuse, and {harsh} after harsher
        unlearning. It raised a false alarm for {never} secrets that the model never saw.""",
    ]
    assert gap["model"] == "pythia-160m"
    lines = textwrap.TextWrapper(135, subsequent_indent="   ", break_on_hyphens=False)
    return "\n".join(lines.fill(" ".join(item.split())) for item in items)


def larger_step() -> str:
    (sweep,) = (each for each in tuning.summaries(recorded()) if each["origin"] == "paper")
    published, best, ours = (
        f"{float(sweep[f'{name}_n50'].split()[0]):.0f}" for name in ("first", "best", "grow")
    )
    assert sweep["model"] == "pythia-70m"
    return (
        "Part of our lead in the first finding comes only from larger optimisation steps. "
        f"On Pythia-70M and {sweep['pairs']} books, the paper's search reaches {published} tokens\n"
        f"at its own learning rate, and {best} at the best rate that we tried. Ours reaches {ours}."
    )


def held() -> str:
    """The table of the paper's first page, without its numbers."""
    _, *rows = conclusions.held(recorded()).grid()
    lines = [f"| {row[0]} | {' | '.join(cell.split(':')[0] for cell in row[3:])} |" for row in rows]
    return "\n".join(
        ["| the paper says | by its own method | with our search |", "|---|---|---|", *lines]
    )


def audits() -> str:
    return markdown(audit_trials.counts(RECORD / "data"))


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
    of_the_record = (findings, larger_step, held, audits, verdicts, criteria, blocked_tokens)
    parts = {part.__name__: part for part in (keys, targets, rule_graph, *of_the_record)}
    pattern = re.compile(rf"<!-- ({'|'.join(parts)}) -->\n.*?<!-- end -->", re.DOTALL)

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return pattern.sub(lambda m: f"<!-- {m[1]} -->\n{parts[m[1]]()}\n<!-- end -->", text)

    pages = [ROOT / "README.md", ROOT / "config/README.md", *ROOT.glob("docs/*.md")]
    return {page: filled(page) for page in pages} | {ROOT / "config/schema.yaml": schema()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
