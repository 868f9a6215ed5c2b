# The checked configuration, the plan of measurements, and helpers for the rules.

import json
import os
import shlex
import sys
from contextlib import suppress

from seqreach import bundle
from seqreach.errors import SeqreachError, exit_on_error
from seqreach.pipeline import config_files, machine, preflight, stopping, tasks, warm
from seqreach.pipeline.costs import Costs
from seqreach.pipeline.plan import Plan, dump
from seqreach.report import products
from seqreach.report.products import PRODUCTS
from seqreach.stages import STAGES

with exit_on_error():
    machine.require_supported()
    # Snakemake has turned some of what was typed into other numbers, so it is read again.
    given = workflow.config_settings
    # Imported as a module, it has only the config that it was handed.
    is_main = workflow.modifier.is_main_snakefile()
    if is_main and not any(map(config_files.is_template, given.configfiles)):
        config = config_files.from_arguments(given.configfiles, given.config_args)
    PLAN = Plan(config)
# Only `seqreach run` has one.
WATCHERS = [each for each in workflow.logger_manager.get_log_handlers() if hasattr(each, "watch")]
for watcher in WATCHERS:
    watcher.watch(PLAN, *workflow.logger_manager.get_logfile())

SETTINGS, RUN = PLAN.config, PLAN.folder
JOBS = {(job.kind, job.name): job for job in PLAN.jobs.values()}
ENVIRONMENT = str(bundle.ROOT / "envs/environment.yaml")

# Jobs use the Python that runs Snakemake, or else the conda environment's with this seqreach.
IN_CONDA = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
if IN_CONDA:
    EXPORT = f"PYTHONPATH={shlex.quote(str(machine.library_folder()))}"
else:
    EXPORT = f'PATH={shlex.quote(os.path.dirname(sys.executable))}:"$PATH"'
EXPORT += f" WORK={shlex.quote(str(bundle.ROOT / 'workflow/scripts/work.py'))}"
shell.prefix(f"set -euo pipefail; export {EXPORT}; ".replace("{", "{{").replace("}", "}}"))

# A local run shares this machine's GPUs and memory, unless --resources says otherwise.
# Which executor runs is not known yet, but every cluster executor needs --jobs.
if "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", machine.count_gpus() or None)
if "mem_mb" not in workflow.global_resources and workflow.resource_settings.nodes is None:
    workflow.register_resource("mem_mb", machine.memory_mb())
GPUS = workflow.global_resources["gpu"].value
COSTS = {on_gpu: Costs(on_gpu, SETTINGS.cluster.max_runtime) for on_gpu in (False, True)}


def uses_gpu():
    device = SETTINGS.compute.device
    # A compute node reads these rules again, and must not fall back to its CPU.
    on_cluster = workflow.non_local_exec or workflow.remote_exec
    return device == "cuda" or (device == "auto" and bool(GPUS or on_cluster))


def gpu(wildcards):
    return int(uses_gpu())


def job_of(wildcards):
    return JOBS[wildcards.kind, wildcards.job]


def inputs_of_job(wildcards):
    """A path hashes its inputs' content, so their timestamps say nothing."""
    return [ancient(job.path) for job in job_of(wildcards).inputs.values()]


def memory_of_job(wildcards, attempt):
    needed = COSTS[uses_gpu()].memory(job_of(wildcards), attempt)
    return min(needed, machine.memory_mb()) if workflow.local_exec else needed


def runtime_of_job(wildcards, attempt):
    return COSTS[uses_gpu()].runtime(job_of(wildcards), attempt)


# Only GPU rules may name a GPU model: the SLURM plugin gives a GPU to any job that does.
SIZED = {"mem_mb": memory_of_job, "runtime": runtime_of_job}
ON_NODE = SIZED | {
    "slurm_account": SETTINGS.cluster.account,
    "slurm_partition": SETTINGS.cluster.partition,
}
if SETTINGS.compute.device != "cpu":
    ON_NODE["slurm_partition"] = SETTINGS.cluster.gpu_partition or SETTINGS.cluster.partition
    ON_NODE["gpu_model"] = SETTINGS.cluster.gpu_model
# Even a value of None would override --default-resources.
ON_NODE = {name: value for name, value in ON_NODE.items() if value is not None}


def tidy_task(stage):
    def path(wildcards):
        with exit_on_error():
            return tasks.tidy_task(PLAN, stage)

    return path


def measurements_of(stage):
    """With all that they came from: Snakemake does not look below a job that must run, and a
    rerun does not spread through an ancient input."""
    jobs = PLAN.gathered(stage)
    upstream = {each.path: each for job in jobs for each in job.upstream()}.values()
    return [job.path for job in jobs] + [j.path for j in upstream if j.done or not j.inputs]


def data_of(stages):
    return [f"{RUN}/data/{name}" for stage in stages for name in STAGES[stage].files]


def data_of_product(name):
    return data_of(PRODUCTS[name].stages(PLAN.description))


def files_of_target(name):
    with exit_on_error():
        if off := [stage for stage in PRODUCTS[name].needs if stage not in PLAN.stages]:
            raise SeqreachError(f"{name} needs the stage {off[0]}, which is switched off")
        if not PRODUCTS[name].is_in(PLAN.description):
            raise SeqreachError(f"{name} needs a kind of search that this run does not have")
    # Snakemake rebuilds a lost table of data only if a target names it.
    made = [f"{RUN}/{file}" for file in PRODUCTS[name].files(PLAN.description)]
    return made + data_of_product(name)


def figure_files(stem, category, label):
    """Every format of a figure. The browsable report shows the last."""
    *others, shown = (f"{RUN}/figures/{stem}.{suffix}" for suffix in SETTINGS.figures.suffixes)
    caption = "../paper/captions/product.rst"
    return [*others, report(shown, caption=caption, category=category, labels=label)]


onstart:
    outputs = {str(path) for job in workflow.dag.needrun_jobs() for path in job.output}
    pending = [job for job in PLAN.jobs.values() if job.path in outputs]
    if not IN_CONDA and workflow.local_exec and sys.platform == "linux":
        # CUDA does not survive a fork, and importing a model's code may start it.
        with_torch = bool(pending) and not (uses_gpu() or machine.count_gpus())
        with suppress(OSError):  # jobs then start on their own
            workflow.warm_server = warm.start_server(
                warm.ANALYSIS + (warm.MEASURING if with_torch else [])
            )
    if WATCHERS:  # here, since Snakemake has just set its own handler
        stopping.stop_jobs_on_a_signal()
    if workflow.non_local_exec:
        from seqreach.pipeline import slurm

        slurm.mend_plugin()
    with exit_on_error():
        preflight.check(PLAN, pending, uses_gpu())


onsuccess:
    made = {str(path) for job in workflow.dag.jobs for path in job.output}
    folder = "results/published" if "results/published/n50.pdf" in made else RUN
    start = " Start with paper.pdf." if f"{RUN}/paper.pdf" in made else ""
    if any(job.name == "partial" for job in workflow.dag.jobs):
        folder, start = f"{RUN}/partial", " Start with paper.pdf."
    ending = [f"\nResults are in {folder}/.{start}"]
    if SETTINGS.preset != "paper":
        ending.append(
            "For the paper's size (GPUs): snakemake --cores all --config preset=paper"
        )
    report_file = f"{folder}/paper.pdf" if start else None
    logger.warning("\n".join(ending), extra={"is_ending": True, "report": report_file})
