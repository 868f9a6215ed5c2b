"""Time and peak memory of `limit --table` at 40 and 400 rows, each with its own context.

Before that, the same for its refusal of tables that are too large.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

MODEL, measured = "EleutherAI/pythia-14m", []

OVERSIZE = """
import pyarrow, pyarrow.parquet
pyarrow.parquet.write_table(pyarrow.table({"text": ["a"] * 20_000_000}), "many.parquet")
open("many.csv", "w").write("text\\n" + "a few words\\n" * 7_000_000)
open("cell.csv", "w").write("text,before\\na," + "word " * 3_000_000)
"""

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", OVERSIZE], cwd=folder, check=True)
    for name in ("many.parquet", "many.csv", "cell.csv"):
        line = [sys.executable, "-m", "seqreach", "limit", MODEL, "--table", name]
        used = os.wait4(subprocess.Popen(line, cwd=folder).pid, 0)[2]
        print(
            f"{name}: {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1e3:.0f} MB",
            flush=True,
        )
    for count in (40, 400):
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
