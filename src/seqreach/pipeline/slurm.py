"""Gaps in Snakemake's SLURM plugin, version 2.8, closed from outside."""

import re
import shlex
from functools import cache
from typing import Any

# It waits for ever on a job in a state that it does not list, such as "CANCELLED by 1000".
# SLURM shows a job as PREEMPTED or NODE_FAIL for good only if it will not requeue it.
ENDED_AS = {"PREEMPTED": "CANCELLED", "REVOKED": "CANCELLED"}
ENDED_AS |= {"SPECIAL_EXIT": "FAILED", "NODE_FAIL": "FAILED"}


@cache
def mend_plugin() -> None:
    import snakemake_executor_plugin_slurm as plugin

    query, gres = plugin.query_job_status, plugin.set_gres_string
    ended_before: set[str] = set()

    async def query_job_status(*arguments: object) -> tuple[dict[str, str] | None, float]:
        states, seconds = await query(*arguments)
        if states is None:
            return states, seconds
        plain = {job: re.sub(r"\W.*", "", state) for job, state in states.items()}
        # A job on its way back to the queue is PREEMPTED for a moment, so look twice.
        ended = {job for job, state in plain.items() if state in ENDED_AS}
        plain |= {job: ENDED_AS[plain[job]] for job in ended & ended_before}
        ended_before.clear()
        ended_before.update(ended)
        return plain, seconds

    def set_gres_string(job: Any) -> str:
        """It adds --gpus to --gres, and refuses a hyphen in a GPU model, which SLURM allows."""
        if "gpu" in (own := str(job.resources.get("gres") or "")):
            return f" --gres={shlex.quote(own)}"
        model = job.resources.get("gpu_model") or ""
        if "-" not in model:
            return str(gres(job))
        return f" --gpus={model}:{job.resources.get('gpu') or 1}"

    plugin.query_job_status = query_job_status
    plugin.set_gres_string = set_gres_string
