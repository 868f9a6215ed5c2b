"""What this machine has, found without importing torch."""

import os
import shutil
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path

from seqreach.bundle import PACKAGE
from seqreach.errors import SeqreachError


def count_gpus() -> int:
    if shutil.which("nvidia-smi") is None:
        return 0
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    lines = listing.stdout.splitlines() if listing.returncode == 0 else []
    found = sum(line.startswith("GPU ") for line in lines)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return found
    return min(found, sum(name.strip() not in ("", "-1") for name in visible.split(",")))


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def memory_mb(root: Path = Path("/")) -> int:
    """All of it, or the least that a control group of this process allows."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups, top = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.is_file() else []:
        _, controllers, group = line.split(":", 2)
        own = Path(group.lstrip("/"))
        for folder, name in product([own, *own.parents], ["memory.max", "memory.limit_in_bytes"]):
            file = top / controllers / folder / name
            if file.is_file() and (text := file.read_text().strip()).isdecimal():
                limits.append(int(text))
    return min(limits) // 10**6


def library_folder() -> str:
    """A folder that holds only seqreach, for the PYTHONPATH of jobs in a conda environment."""
    link = Path(".snakemake/library/seqreach")
    if link.resolve() != PACKAGE:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)
    return str(link.parent.absolute())


def require_supported() -> None:
    if sys.platform == "win32":
        raise SeqreachError("the workflow needs Linux or macOS: on Windows, run it in WSL")
