"""What a running job is given: its model, its device, and the means to store its result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from seqreach.lm import provenance
from seqreach.lm.model import LanguageModel
from seqreach.lm.subject import Subject
from seqreach.settings import Json
from seqreach.stages.frame.jobs import Job
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.formats import Arrays


@dataclass
class Bench:
    job: Job
    subject: Subject
    device: torch.device
    batch_tokens: int | None
    checkpoint: Checkpoint
    dtype: str = "float32"  # set it before the model is first used

    @cached_property
    def model(self) -> LanguageModel:
        return self.subject.load_on(self.device, self.dtype)

    def read(self, role: str) -> tuple[Arrays, Json]:
        return self.job.inputs[role].read()

    def details(self, **findings: object) -> Json:
        record = {
            "kind": self.job.kind,
            "settings": self.job.settings.identity(),
            "model": self.subject.name,
            "revision": self.subject.revision,
            "asked_revision": self.job.model.revision,
            "dtype": self.dtype if self.dtype != "auto" else self.model.dtype_name,
            "seconds": round(self.checkpoint.seconds, 1),
            "attention": findings.get("attention"),
        }
        return findings | {"provenance": record | provenance.environment(self.device)}

    def save(self, arrays: Arrays, **findings: object) -> None:
        formats.write_arrays(Path(self.job.path), arrays, self.details(**findings))
