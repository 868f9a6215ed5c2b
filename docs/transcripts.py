"""Run the commands that the docs show after a `$`, and write their output under them.

`make transcripts` does so on the real Pythia-14M. A test runs them on a tiny model.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```console" in page.read_text(encoding="utf-8")
]


def rerun(page: str, folder: Path) -> str:
    """The page with fresh output. A block that starts with `# name.py` is saved under that name."""
    for name in ("config", "results/recorded"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(ROOT / name)
    for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", page, re.DOTALL):
        (folder / name).write_text(code)
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run(command: str) -> str:
        options = {"cwd": folder, "env": os.environ | path, "text": True}
        return f"$ {command}\n" + subprocess.check_output(["bash", "-c", command], **options)

    def filled(block: re.Match) -> str:
        commands = re.findall(r"^\$ (.*)", block[1], re.MULTILINE)
        return f"```console\n{''.join(map(run, commands))}```"

    return re.sub(r"```console\n(.*?)```", filled, page, flags=re.DOTALL)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]) if sys.argv[1:] else PAGES:
        with tempfile.TemporaryDirectory() as name:
            page.write_text(rerun(page.read_text(encoding="utf-8"), Path(name)), encoding="utf-8")
            for picture in Path(name).glob("*.png"):
                shutil.copy(picture, ROOT / "docs/pictures")
