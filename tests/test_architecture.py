"""The direction of imports, and what must work without torch."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter

import tiny

PACKAGE = tiny.ROOT / "src/seqreach"
# A folder imports only those in later groups. The files at the top import no folder.
LAYERS = [["commands"], ["pipeline"], ["report"], ["analysis", "measuring"], ["runs"]]
LAYERS += [["search"], ["proofs"], ["lm", "stats"], ["texts", "render"], ["store"]]
DEPTH = {folder: depth for depth, group in enumerate(LAYERS) for folder in group}

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None  # importing it now fails
import seqreach, seqreach.commands.cli, seqreach.commands.watching, seqreach.pipeline.partial
import seqreach.pipeline.preflight, seqreach.report.published
del sys.modules["torch"]
for preset in ("paper", "survey", "typed", "law"):
    seqreach.plan(config={"preset": preset}), seqreach.status(config={"preset": preset})
run = seqreach.load(sys.argv[1])
assert not any(table.empty for table in run.tables.values())
assert all(figure.axes for figure in run.figures.values())
sys.exit("torch" in sys.modules)
"""


def folders_imported(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None)
            for alias in node.names:
                package, _, rest = ".".join(filter(None, [module, alias.name])).partition(".")
                if package == "seqreach":
                    yield rest.partition(".")[0]


def test_a_folder_imports_only_those_below_it():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == DEPTH.keys()
    upward = []
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0]
        for folder in set(folders_imported(file)) & DEPTH.keys() - {own}:
            if DEPTH[folder] <= DEPTH.get(own, len(LAYERS)) and not own.startswith("__"):
                upward.append(f"{file.relative_to(PACKAGE)} imports {folder}")
    assert upward == []


def test_planning_and_analysis_never_import_torch(tmp_path):
    command = [sys.executable, "-c", WITHOUT_TORCH, tiny.ROOT / "results/recorded/main"]
    subprocess.run(command, cwd=tmp_path, check=True)


def modules_imported(file):
    """Wherever they are imported, even inside a function or only for the type checker."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("seqreach."):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_no_modules_import_each_other_in_a_circle():
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file
        for file in PACKAGE.rglob("*.py")
    }
    imports = {name: set(modules_imported(file)) & files.keys() for name, file in files.items()}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(files) > 100


def test_no_two_classes_share_a_name():
    trees = (ast.parse(file.read_text(encoding="utf-8")) for file in PACKAGE.rglob("*.py"))
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []
