"""Time and peak memory of `limit --table` at 100 and 1000 rows, each with its own context."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

MODEL, measured = "EleutherAI/pythia-14m", []

with tempfile.TemporaryDirectory() as folder:
    for count in (100, 1000):
        rows = (f"What is {number} times 7?,It is {7 * number}.\n" for number in range(count))
        Path(folder, "rows.csv").write_text("before,text\n" + "".join(rows))
        command = [
            sys.executable,
            "-m",
            "seqreach",
            "limit",
            MODEL,
            "--table",
            "rows.csv",
            "--json",
        ]
        command += ["--steps", "5", "--out", f"{count}.safetensors", "--csv", f"{count}.csv"]
        seconds = json.loads(subprocess.check_output(command, cwd=folder))["seconds"]
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        print(f"{count} rows: {seconds:.0f} s, {peak:.0f} MB", flush=True)
        measured.append((seconds, peak))
seconds, peak = (ten / one for one, ten in zip(*measured, strict=True))
print(f"ten times the rows take {seconds:.1f} times as long, and {peak:.2f} times the memory")
