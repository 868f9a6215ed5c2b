"""Run one measurement of the plan."""

import pkgutil
from pathlib import Path

from seqreach.pipeline import activity
from seqreach.stages.fetch import Fetch
from seqreach.stages.inputs import Bench
from seqreach.stages.jobs import Job
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint


def run(job: Job, threads: int = 1, gpus: int = 0, batch_tokens: int | None = None) -> None:
    with activity.reported(job):
        formats.sweep(Path(job.path))
        measure = pkgutil.resolve_name(job.settings.function())
        if isinstance(job.settings, Fetch):
            measure(job)
            return
        import torch

        from seqreach.lm import devices

        torch.set_flush_denormal(True)  # they stall Intel's processors; new threads inherit this
        torch.set_num_threads(threads)
        with devices.claim(gpus) as device, devices.exact_arithmetic():
            checkpoint = Checkpoint(Path(job.path).with_suffix(".progress"), job.key)
            bench = Bench(job, device=device, batch_tokens=batch_tokens, checkpoint=checkpoint)
            measure(job.settings, bench)
        checkpoint.discard()
