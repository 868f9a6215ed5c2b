import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

from seqreach.report.products import PRODUCTS

PAGES = [tiny.ROOT / "README.md", *sorted(tiny.ROOT.glob("docs/*.md"))]


def test_the_generated_numbers_keys_and_schema_have_not_drifted():
    expected = runpy.run_path(str(tiny.ROOT / "docs/generate.py"))["generated"]()
    drifted = [path.name for path, text in expected.items() if path.read_text() != text]
    assert not drifted, "run `make docs`"


def test_every_target_is_in_the_manual():
    manual = (tiny.ROOT / "docs/commands.md").read_text()
    assert [name for name in PRODUCTS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.slow
def test_the_walk_through_runs_on_a_tiny_model(here):
    tiny.save(here / "my-model")
    (here / "texts").mkdir()
    for text in tiny.PROSE[:4]:
        (here / "texts" / text.name).write_text(text.read_text())
    page = (tiny.ROOT / "docs/your-own.md").read_text().partition("\n## Models")[0]
    path = f"export PATH={Path(sys.executable).parent}:$PATH\n"
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "yaml":
            (here / "mine.yaml").write_text(code)
        else:
            command = (
                ["bash", "-ec", path + code] if language == "sh" else [sys.executable, "-c", code]
            )
            subprocess.run(command, check=True)
    assert (here / "results/mine/figures/figure2.svg").is_file() and (here / "reach.pdf").is_file()
