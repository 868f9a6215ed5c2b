# The checked configuration, the plan of measurements, and helpers for the rules.

import os
import shlex
import sys
from pathlib import Path

from seqreach import bundle
from seqreach.analysis import layout
from seqreach.errors import SeqreachError, exit_on_error
from seqreach.pipeline import machine, preflight, products, stamps
from seqreach.pipeline.config import resolve, shareable
from seqreach.pipeline.costs import Costs
from seqreach.pipeline.plan import Plan

with exit_on_error():
    SETTINGS = resolve(config)
    PLAN = Plan(SETTINGS)

RUN = PLAN.folder
STAGES = SETTINGS["stages"]
MODELS = [model["name"] for model in SETTINGS["models"]]
SHARED_SETTINGS = shareable(SETTINGS)
ENVIRONMENT = str(bundle.ROOT / "envs/environment.yaml")
MEASURE = (
    "exec python {params.script:q} {params.job:q} --threads {threads} "
    "--gpus {params.gpus} --batch-tokens {params.batch_tokens} 2> {log:q}"
)

# Jobs use the Python that runs Snakemake, or else the conda environment's with this seqreach.
if any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method):
    EXPORT = f"PYTHONPATH={shlex.quote(str(machine.library_folder()))}"
else:
    EXPORT = f'PATH={shlex.quote(os.path.dirname(sys.executable))}:"$PATH"'
shell.prefix(f"set -euo pipefail; export {EXPORT}; ".replace("{", "{{").replace("}", "}}"))

# A local run shares this machine's GPUs and memory, unless --resources says otherwise.
# Which executor runs is not known yet, but every cluster executor needs --jobs.
if "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", machine.count_gpus() or None)
if "mem_mb" not in workflow.global_resources and workflow.resource_settings.nodes is None:
    workflow.register_resource("mem_mb", machine.memory_mb())
GPUS = workflow.global_resources["gpu"].value

# Only GPU rules may name a GPU model: the SLURM plugin gives a GPU to any job that does.
CLUSTER = SETTINGS["cluster"]
ON_CPU = {"slurm_account": CLUSTER["account"], "slurm_partition": CLUSTER["partition"]}
ON_GPU = ON_CPU
if SETTINGS["compute"]["device"] != "cpu":
    ON_GPU = ON_CPU | {
        "slurm_partition": CLUSTER["gpu_partition"] or CLUSTER["partition"],
        "gpu_model": CLUSTER["gpu_model"],
    }


def uses_gpu():
    device = SETTINGS["compute"]["device"]
    # A compute node reads these rules again, and must not fall back to its CPU.
    on_cluster = workflow.non_local_exec or workflow.remote_exec
    return device == "cuda" or (device == "auto" and bool(GPUS or on_cluster))


def gpu(wildcards):
    return int(uses_gpu())


def job_of(kind, wildcards):
    return PLAN.jobs[PLAN.pattern(kind).format(job=wildcards.job)]


def inputs_of(kind):
    """A path hashes its inputs' content, so their timestamps say nothing."""
    return lambda wildcards: [ancient(path) for path in job_of(kind, wildcards).inputs.values()]


def memory_of(kind):
    def memory(wildcards, attempt):
        needed = Costs(PLAN, uses_gpu()).memory(job_of(kind, wildcards), attempt)
        return min(needed, machine.memory_mb()) if workflow.local_exec else needed

    return memory


def runtime_of(kind):
    return lambda wildcards, attempt: Costs(PLAN, uses_gpu()).runtime(
        job_of(kind, wildcards), attempt
    )


def log_of(kind):
    return f"{RUN}/logs/{kind}/{{job}}.log"


# Snakemake does not track params that are functions of `output`, so none of these reruns a job.
MEASURE_PARAMS = {
    "script": lambda wildcards, output: bundle.ROOT / "workflow/scripts/measure.py",
    "job": lambda wildcards, output: PLAN.jobs[output.result].to_json(),
    "gpus": lambda wildcards, output, resources: resources.get("gpu") or 0,
    "batch_tokens": lambda wildcards, output: SETTINGS["compute"]["batch_tokens"] or 0,
}


def stamp(name, content):
    return stamps.stamp(SETTINGS["run"], name, content, write=workflow.is_main_process)


def code(*patterns):
    """Analysis is cheap, so it reruns when its code changes."""
    return sorted(str(file) for pattern in patterns for file in bundle.PACKAGE.glob(pattern))


def data_of(stages):
    return [f"{RUN}/data/{name}" for stage in stages for name in layout.files(stage)]


def inputs_of_product(name):
    stages = products.stages_read(name, STAGES)
    return [
        ancient(f"{RUN}/data/run.json"),
        stamp(name, products.settings_read(stages, SHARED_SETTINGS)),
        *data_of(stages),
        *[f"{RUN}/{layout.RESAMPLES}"] * ("cramming" in stages),
        *code("analysis/*.py", "labels.py"),
        *code("figures/*.py") * (name in products.FIGURES),
    ]


def files_of_target(name):
    with exit_on_error():
        for stage in products.PRODUCTS[name].stages:
            if stage not in STAGES:
                raise SeqreachError(f"{name} needs the stage {stage}, which is switched off")
    return files_of_product(name)


def files_of_product(name):
    if name in products.TABLES:
        return [f"{RUN}/tables/{name}.{suffix}" for suffix in ("csv", "md", "tex", "json")]
    stems = [name, *[f"models/{model}" for model in MODELS if name == "figure2"]]
    return [f"{RUN}/figures/{stem}.{suffix}" for stem in stems for suffix in ("pdf", "png")]


onstart:
    outputs = {str(path) for job in workflow.dag.needrun_jobs() for path in job.output}
    with exit_on_error():
        preflight.check(
            PLAN, [job for job in PLAN.jobs.values() if job.path in outputs], uses_gpu()
        )


onsuccess:
    made = {str(path) for job in workflow.dag.jobs for path in job.output}
    folder = "results/published" if "results/published/n50.pdf" in made else RUN
    start = " Start with paper.pdf." if f"{RUN}/paper.pdf" in made else ""
    print(f"\nResults are in {folder}/.{start}", file=sys.stderr)
    if SETTINGS["preset"] != "paper":
        print(
            "For the paper's size (GPUs): snakemake --cores all --config preset=paper",
            file=sys.stderr,
        )
