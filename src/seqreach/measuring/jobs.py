"""What a measuring script is given: its settings, its model on a device, and a place to save."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

gc.set_threshold(100_000)  # frequent collections would take a quarter of the imports' time

import torch

from seqreach.libraries import Tokenizer
from seqreach.lm import devices, provenance
from seqreach.lm.handle import ModelHandle
from seqreach.lm.model import LanguageModel
from seqreach.measuring import fetching
from seqreach.runs import logs, upgrading
from seqreach.settings import Json
from seqreach.store import formats
from seqreach.store.checkpoint import Checkpoint


@dataclass
class Job:
    settings: Any  # the `Measurement` of its rule
    output: Path
    handle: ModelHandle
    device: torch.device
    batch_tokens: int | None
    checkpoint: Checkpoint
    dtype: str

    @cached_property
    def model(self) -> LanguageModel:
        return self.handle.load_on(self.device, self.dtype)

    @property
    def tokenizer(self) -> Tokenizer:
        return self.handle.tokenizer

    def provenance(self, dtype: str, attention: object, seconds: float) -> Json:
        asked = self.settings
        made = provenance.record(
            asked.kind, asked.identity(), self.handle, self.device, round(seconds, 1)
        )
        revision = asked.model.entry.revision
        return made | {"asked_revision": revision, "dtype": dtype, "attention": attention}

    def details(self, **findings: object) -> Json:
        dtype = self.dtype if self.dtype != "auto" else self.model.dtype_name
        made = self.provenance(dtype, findings.get("attention"), self.checkpoint.seconds)
        return findings | {"provenance": made}

    def save(self, arrays: formats.Arrays, **findings: object) -> None:
        formats.write_arrays(self.output, arrays, self.details(**findings))


@contextmanager
def measuring(snakemake: Any, dtype: str = "float32") -> Iterator[Job]:
    """Claim a device, and keep the job's progress beside its output until the block finishes."""
    settings, output = snakemake.params.settings, Path(snakemake.output[0])
    with logs.logged(snakemake):
        torch.set_flush_denormal(True)  # they stall Intel's processors; new threads inherit this
        torch.set_num_threads(snakemake.threads)
        formats.sweep(output)
        checkpoint = Checkpoint(output.with_suffix(".progress"), settings.key)
        handle = fetching.handle(settings.model, Path(snakemake.input.model))
        if upgrading.carry_over(settings, output, handle):
            sys.exit()  # nothing is left for the script to do
        batch_tokens = snakemake.resources.get("batch_tokens") or None
        # A site that refuses --gpus hands out its GPUs by `gres`.
        wants_gpu = snakemake.resources.get("gpu") or "gpu" in (
            snakemake.resources.get("gres") or ""
        )
        with devices.claim(bool(wants_gpu)) as device, devices.exact_arithmetic():
            yield Job(settings, output, handle, device, batch_tokens, checkpoint, dtype)
        checkpoint.discard()
    gc.freeze()  # the last collection would take longer than many a job
