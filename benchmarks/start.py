"""The time of a job that does next to nothing: on its own, and forked from the warm process."""

import json
import os
import subprocess
import sys
import tempfile

import common

from seqreach.bundle import ROOT
from seqreach.pipeline import warm, work
from seqreach.pipeline.plan import Plan, dump

support = {"prompts": [{"length": 4, "count": 2}]}
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    fetch, job = Plan({"stages": ["support"], "support": support}).jobs.values()
    work.run(fetch)
    command = [sys.executable, ROOT / "workflow/scripts/work.py", "--job", json.dumps(dump(job))]

    def seconds():
        run = lambda: subprocess.run(command, check=True, stderr=subprocess.DEVNULL)  # noqa: E731
        return sorted(common.timed(run)[0] for _ in range(3))[1]

    alone = seconds()
    with warm.start_server(warm.MEASURING):
        forked = seconds()
print(f"alone {alone:.1f} s, forked {forked:.1f} s: {forked / alone:.0%}")
