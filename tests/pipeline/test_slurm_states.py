import asyncio

import snakemake_executor_plugin_slurm as plugin

from seqreach.pipeline import slurm


def test_states_that_the_plugin_would_wait_on_for_ever_end_their_jobs(monkeypatch):
    polls = iter(
        [
            {"1": "CANCELLED by 1000", "2": "PREEMPTED", "3": "PREEMPTED", "4": "OUT_OF_MEMORY"}
            | {"5": "NODE_FAIL", "6": "NODE_FAIL"},
            {"2": "PREEMPTED", "3": "PENDING", "5": "NODE_FAIL", "6": "PENDING"},
        ]
    )

    async def sacct(*_):
        return next(polls), 0

    monkeypatch.setattr(plugin, "query_job_status", sacct)
    monkeypatch.setattr(plugin, "set_gres_string", plugin.set_gres_string)
    slurm.mend_plugin.__wrapped__()
    first, second = (asyncio.run(plugin.query_job_status("", None))[0] for _ in range(2))
    assert first == {"1": "CANCELLED", "2": "PREEMPTED", "3": "PREEMPTED", "4": "OUT_OF_MEMORY"} | {
        "5": "NODE_FAIL",
        "6": "NODE_FAIL",
    }
    # The third and the sixth were only being requeued.
    assert second == {"2": "CANCELLED", "3": "PENDING", "5": "FAILED", "6": "PENDING"}
