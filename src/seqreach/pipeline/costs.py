"""What a job asks of a machine, and what a run costs. These are estimates: see docs/cluster.md."""

import math
from dataclasses import dataclass
from pathlib import Path

from seqreach import formats
from seqreach.formats import Json
from seqreach.pipeline.plan import Job, Plan

GPU_FLOPS = 20e12  # fp32, sustained by one data-centre GPU
CPU_FLOPS = 50e9  # by one core
UNKNOWN_PARAMETERS = 1e9
TOKENS_PER_VECTOR = 100  # about the mean of the published slopes
SHARE_OF_STEPS_USED = 0.5
PILOT_COST_IN_CELLS = 4
HEAD_SHARE = 0.2  # of the parameters
SAFETY = 3  # between the expected runtime and the one requested


@dataclass(frozen=True)
class Costs:
    plan: Plan
    on_gpu: bool

    def parameters(self, job: Job) -> float:
        """Counted once the model is fetched; before that, as the config says."""
        fetch = self.plan.jobs[job.inputs.get("model", job.path)]
        if Path(fetch.path).is_file():
            return formats.read_json(Path(fetch.path))["parameters"]
        return fetch.context["entry"].get("billions", UNKNOWN_PARAMETERS / 1e9) * 1e9

    def flops(self, job: Job) -> float:
        """A token costs 2 operations a parameter forward, 4 with input gradients, 6 in training."""
        return self.parameters(job) * _operations_per_parameter(job, self.plan.config)

    def runtime(self, job: Job, attempt: int) -> int:
        """Minutes. A job that runs out of time resumes in its next attempt."""
        minutes = self.flops(job) / (GPU_FLOPS if self.on_gpu else CPU_FLOPS) / 60
        requested = math.ceil(15 + SAFETY * minutes) * 2 ** (attempt - 1)
        return min(requested, self.plan.config["cluster"]["max_runtime"])

    def memory(self, job: Job, attempt: int) -> int:
        """Megabytes of host memory."""
        copies = 8 if job.kind == "finetune" else 2 if self.on_gpu else 4
        weights = 4 * copies * self.parameters(job) / 1e6
        states = 0.0
        if job.kind == "support":  # at most 10 prefixes a prompt, held three times
            dim = 0.06 * math.sqrt(self.parameters(job))
            states = sum(group["count"] for group in job.settings["prompts"]) * 120 * dim / 1e6
        return math.ceil(
            ((4000 if self.on_gpu else 2000) + weights + states) * 1.5 ** (attempt - 1)
        )

    def hours(self, jobs: list[Job], flops_per_second: float) -> float:
        return sum(map(self.flops, jobs)) / flops_per_second / 3600


def _operations_per_parameter(job: Job, config: Json) -> float:
    settings = job.settings
    match job.kind:
        case "cram" | "pilot":
            n = settings.get("n", TOKENS_PER_VECTOR * settings["m"])
            targets = config["cramming"]["targets"]
            if job.kind == "pilot":
                targets = settings["pilot_targets"] * PILOT_COST_IN_CELLS
            return 4 * targets * n * settings["steps"] * SHARE_OF_STEPS_USED
        case "support":
            return 2 * sum(group["length"] * group["count"] for group in settings["prompts"])
        case "count":
            return 2 * HEAD_SHARE * settings["points"]
        case "sample":
            return (
                2 * HEAD_SHARE * settings["sampled_tokens"] * (settings["points_per_token"] + 400)
            )
        case "finetune":
            row = settings["row_tokens"] or 2 * settings["max_length"]
            return 6 * settings["rows"] * row * settings["steps"]
        case "copy":
            return 4 * sum(settings["lengths"]) * settings["strings"]
    return 0
