"""The command behind every rule: one measurement, or one task of the analysis."""

import argparse
import json
import signal
import sys
from importlib import import_module
from pathlib import Path

from seqreach.errors import exit_on_error
from seqreach.pipeline import activity, plan, tasks
from seqreach.pipeline.costs import Costs
from seqreach.stages.frame import fetch
from seqreach.stages.frame.jobs import Job
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint


def run(job: Job, threads: int = 1, gpus: int = 0, batch_tokens: int | None = None) -> None:
    with activity.reported(job):
        formats.sweep(Path(job.path))
        if job.kind == "fetch":
            fetch.record(job)
            return
        import torch

        from seqreach.lm import devices
        from seqreach.stages.frame.bench import Bench

        torch.set_flush_denormal(True)  # they stall Intel's processors; new threads inherit this
        torch.set_num_threads(threads)
        measure = getattr(import_module(f"seqreach.stages.{plan.stage_of(job)}.measure"), job.kind)
        checkpoint = Checkpoint(Path(job.path).with_suffix(".progress"), job.key)
        with devices.claim(gpus) as device, devices.exact_arithmetic():
            if device.type == "cuda":
                need = Costs(on_gpu=True).gpu_need(job, with_guesses=False)
                need.require(free=torch.cuda.mem_get_info(device)[0] / 1e9)
            subject = fetch.subject(job.inputs["model"])
            measure(job.settings, Bench(job, subject, device, batch_tokens, checkpoint))
        checkpoint.discard()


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
            tasks.carry_out(args.task)
        else:
            run(plan.restore(args.job), args.threads, args.gpus, args.batch_tokens or None)
