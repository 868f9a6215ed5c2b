# The checked config, the jobs' resources, and what happens at the start and the end of a run.

import re
import shlex
from functools import cache
from pathlib import Path

from seqreach import machine
from seqreach.errors import SeqreachError, exit_on_error
from seqreach.pipeline import config_files, preflight, slurm
from seqreach.report import products
from seqreach.runs import costs, merging, plan, stages, upgrading
from seqreach.runs.config import resolve
from seqreach.runs.description import Description

with exit_on_error():
    machine.require_supported()
    for file in workflow.config_settings.configfiles:
        config_files.check(file)
    CONFIG = resolve(config)
    DESCRIPTION = merging.describe(CONFIG)
    RUN = f"results/{DESCRIPTION.run}"
    upgrading.require_upgraded(Path(RUN))
    PLAN = plan.Plan(CONFIG, DESCRIPTION.run)

slurm.mend_plugin()
ENVIRONMENT = str(bundle.ROOT / "envs/environment.yaml")
if any(each.name == "CONDA" for each in workflow.deployment_settings.deployment_method):
    LIBRARY = shlex.quote(machine.library_folder()).replace("{", "{{").replace("}", "}}")
    shell.prefix(f"set -euo pipefail; export PYTHONPATH={LIBRARY}; ")


wildcard_constraints:
    run=re.escape(DESCRIPTION.run),
    key="[0-9a-f]{10}",


# A local run shares this machine's GPUs and memory, unless --resources says otherwise.
# Which executor runs is not known yet, but every cluster executor needs --jobs.
if "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", machine.count_gpus() or None)
if "mem_mb" not in workflow.global_resources and workflow.resource_settings.nodes is None:
    workflow.register_resource("mem_mb", machine.memory_mb())

# What every rule on a compute node adds to its resources. Only GPU rules may name a GPU model,
# and even a value of None would override --default-resources.
SITE = {"slurm_account": CONFIG.cluster.account, "slurm_partition": CONFIG.cluster.partition}
if CONFIG.compute.device != "cpu":
    SITE["slurm_partition"] = CONFIG.cluster.gpu_partition or CONFIG.cluster.partition
    SITE["gpu_model"] = CONFIG.cluster.gpu_model
SITE = {name: value for name, value in SITE.items() if value is not None}


def gpu(wildcards=None):
    # A compute node reads these rules again, and must not fall back to its CPU.
    on_cluster = workflow.non_local_exec or workflow.remote_exec
    has_gpus = bool(on_cluster or workflow.global_resources["gpu"].value)
    return int(CONFIG.compute.device == "cuda" or (CONFIG.compute.device == "auto" and has_gpus))


def size_of(model):
    fetched = Path(PLAN.path(model))
    return known_size(model.entry, fetched if fetched.is_file() else None, CONFIG.cache)


known_size = cache(costs.size_of)


def mem_mb(wildcards, attempt):
    settings = settings_of(wildcards)
    size = size_of(settings.model)
    needed = settings.cost(size).host_mb(size, gpu(), attempt)
    return min(needed, machine.memory_mb()) if workflow.local_exec else needed


def runtime(wildcards, attempt):
    settings = settings_of(wildcards)
    cost = settings.cost(size_of(settings.model))
    return min(cost.minutes_to_ask(gpu(), attempt), CONFIG.cluster.max_runtime)


ON_THE_HOST = {"mem_mb": mem_mb, "runtime": runtime}
# The batch is a resource, since it decides no result.
ON_A_NODE = SITE | ON_THE_HOST | {"gpu": gpu, "batch_tokens": CONFIG.compute.batch_tokens or 0}


onstart:
    with exit_on_error():
        preflight.check(workflow, bool(gpu()))
    for handler in workflow.logger_manager.get_log_handlers():
        if hasattr(handler, "watch"):  # only `seqreach run` has one
            handler.watch(workflow, bool(gpu()), *workflow.logger_manager.get_logfile())


onsuccess:
    made = {str(path) for job in workflow.dag.jobs for path in job.output}
    folder = "results/published" if "results/published/n50.pdf" in made else RUN
    report_file = f"{RUN}/paper.pdf" if f"{RUN}/paper.pdf" in made else None
    if any(job.name == "partial" for job in workflow.dag.jobs):
        folder, report_file = f"{RUN}/partial", f"{RUN}/partial/paper.pdf"
    ending = f"The report is {report_file}" if report_file else f"Results are in {folder}/"
    logger.warning(ending, extra={"is_ending": True, "report": report_file})
