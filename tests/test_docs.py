import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
import tiny

import seqreach

PAGES = sorted(
    [*tiny.ROOT.glob("*.md"), *tiny.ROOT.glob("docs/*.md"), *tiny.ROOT.glob("config/**/*.md")]
)


def test_the_generated_numbers_keys_and_schema_have_not_drifted():
    expected = runpy.run_path(str(tiny.ROOT / "docs/generate.py"))["generated"]()
    drifted = [path.name for path, text in expected.items() if path.read_text() != text]
    assert not drifted, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def follow(page, folder, files):
    """Run a page's blocks in order. `files` names where those of other languages are saved."""
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}<eos>{% endfor %}"
    for name, spread in [("my-model", 0.2), ("my-finetune", 0.21)]:
        tokenizer.save_pretrained(tiny.save(folder / name, tiny.network(initializer_range=spread)))
    (folder / "texts").mkdir()
    for text in tiny.PROSE[:4]:
        (folder / "texts" / text.name).write_text(text.read_text())
    path = f"export PATH={Path(sys.executable).parent}:$PATH\n"
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language in files:
            (folder / files[language]).write_text(code)
        elif language == "sh":
            subprocess.run(["bash", "-ec", path + code], check=True)
        elif language == "python":
            subprocess.run([sys.executable, "-c", code], check=True)


TRANSCRIPTS = runpy.run_path(str(tiny.ROOT / "docs/transcripts.py"))


def outline(page):
    """Of each command that prints: its words up to the first number, and its table's heading."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    outputs = filter(None, re.split(r"^\$ .*\n", blocks, flags=re.MULTILINE))
    parts = [[*output.split("\n\n"), ""][:2] for output in outputs]
    return [
        (
            re.split(r"[\d\n]", first)[0],
            re.findall(r"^(?:name|model) .*", second)[:1] and second.split("\n")[0].split(),
        )
        for first, second in parts
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", TRANSCRIPTS["PAGES"], ids=lambda page: page.name)
def test_the_shown_commands_print_what_the_page_shows(page, here, monkeypatch):
    """The numbers are another model's, so only the form can agree."""
    if page.name in ("verify.md", "reproduce.md"):  # these name the real model
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    else:
        tiny.save(here / "EleutherAI/pythia-14m", tiny.network(initializer_range=0.1))
    shown = page.read_text()
    assert outline(TRANSCRIPTS["rerun"](shown, here)) == outline(shown) != []
    if page.name == "audit.md":  # this model gives neither taught secret back
        assert not seqreach.load("audit.safetensors").table["known"][2:].any()


@pytest.mark.slow
def test_the_audits_recipe_finds_a_secret_of_the_real_model(here, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    TRANSCRIPTS["rerun"]((tiny.ROOT / "docs/audit.md").read_text(), here)
    known = seqreach.load("audit.safetensors").table["known"]
    assert known[:2].any() and not known[2:].any()


@pytest.mark.slow
def test_the_walk_through_runs_on_a_tiny_model(here):
    follow((tiny.ROOT / "docs/your-own.md").read_text(), here, {"yaml": "mine.yaml"})
    assert (here / "results/mine/figures/figure2.svg").is_file() and (here / "reach.pdf").is_file()


def plain_check():
    page = (tiny.ROOT / "docs/verify.md").read_text()
    return re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]


@pytest.mark.slow
def test_the_readmes_first_witness_holds_in_plain_transformers(here, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    (here / "config").symlink_to(tiny.ROOT / "config")
    readme = (tiny.ROOT / "README.md").read_text()
    arguments = re.search(r"\$ seqreach (limit .*)", readme)[1].split()
    claimed = subprocess.check_output([sys.executable, "-m", "seqreach", *arguments], text=True)
    emitted = subprocess.check_output([sys.executable, "-c", plain_check()], text=True)
    text = seqreach.load("ferry.safetensors").texts[0]
    assert f'"{text}"' in claimed and emitted.startswith(text) and len(text) > 50


def test_the_plain_check_takes_many_targets_of_a_model_that_samples(here, capsys):
    net = tiny.network()
    net.generation_config.update(do_sample=True, temperature=50.0)
    folder = tiny.save(here / "EleutherAI/pythia-14m", net)
    options = {"m": 4, "steps": 40, "out": "ferry.safetensors", "progress": False}
    result = seqreach.limit(folder, texts=tiny.PROSE[1:4], **options)
    exec(plain_check(), {})
    assert capsys.readouterr().out == f"{result.texts[0]}\n" and result.rows[0]["n"] > 2


@pytest.mark.slow
def test_the_notebook_runs_on_a_tiny_model(here):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    net.get_output_embeddings().weight.data *= 8
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}<eos>{% endfor %}"
    tokenizer.save_pretrained(
        tiny.save(here / "HuggingFaceTB/SmolLM2-135M-Instruct", net.bfloat16())
    )
    notebook, names = nbformat.read(tiny.ROOT / "docs/notebook.ipynb", 4), {}
    nbformat.validate(notebook)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        exec(cell.source, names)
    assert list(names["few"].table["name"]) == ["sum", "sky", "sea"]
    assert len(names["figure"].axes[0].get_legend().texts) == 2 and len(names["reply"]) > 0


@pytest.mark.slow
def test_the_lines_in_outputs_check_a_file_with_many_contexts_and_sizes(model_folder, here):
    (here / "t.csv").write_text("before,text,after\nWhy?,a,\n,the bread is,So:\n")
    options = {"m": "auto", "steps": 100, "out": "w.safetensors", "progress": False}
    assert len(set(seqreach.cram(model_folder, table="t.csv", **options).table["m"])) == 2
    page = (tiny.ROOT / "docs/outputs.md").read_text()
    script = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    said = subprocess.check_output([sys.executable, "-c", script, "w.safetensors"], text=True)
    assert said.split() == ["True", "True"]


@pytest.mark.slow
def test_the_recipes_run_on_a_tiny_model(here):
    follow((tiny.ROOT / "docs/recipes.md").read_text(), here, {"csv": "quiz.csv"})
    made = ["costs.html", "reaches.csv", "shortest.csv", "finetune.png", "4-bit.safetensors"]
    assert all((here / name).is_file() for name in made)
