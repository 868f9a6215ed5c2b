"""The command behind every rule: one measurement, or one task of the analysis."""

import argparse
import json
import signal
import sys
from pathlib import Path

from seqreach.errors import exit_on_error
from seqreach.pipeline import plan, runner, tasks


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--job", type=json.loads)
    what.add_argument("--task", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--batch-tokens", type=int, default=0)
    args = parser.parse_args(arguments)
    for stop in (signal.SIGINT, signal.SIGTERM):  # a job that can save its progress replaces these
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    with exit_on_error():
        if args.task:
            tasks.carry_out(**json.loads(args.task.read_text(encoding="utf-8")))
        else:
            runner.run(plan.restore(args.job), args.threads, args.gpus, args.batch_tokens or None)
