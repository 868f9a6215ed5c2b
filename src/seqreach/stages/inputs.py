"""What a job is given: its model's small files for the checks, and all the rest for its work."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqreach.lm import hub
from seqreach.settings import Json
from seqreach.stages import fetch
from seqreach.stages.jobs import Job
from seqreach.store import fingerprints, formats
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.formats import Arrays

if TYPE_CHECKING:
    import torch

    from seqreach.lm.model import LanguageModel


@dataclass
class Inputs:
    """One model's config and tokenizer. Each imports torch on first use."""

    job: Job
    remembered: dict[str, Any] = field(default_factory=dict)  # between the checks of one model

    @cached_property
    def files(self) -> hub.ModelFiles:
        return fetch.locate(self.job.inputs.get("model", self.job))

    @cached_property
    def config(self) -> Any:
        with self.reading_model() as loading:
            return loading.load_config(self.files)

    @cached_property
    def tokenizer(self) -> Any:
        with self.reading_model() as loading:
            return loading.load_tokenizer(self.files)

    @cached_property
    def window(self) -> int:
        from seqreach.lm import loading

        return loading.context_window(self.config)

    @cached_property
    def vocab(self) -> int:
        from seqreach.lm import loading

        return loading.vocab_size(self.config)

    @contextmanager
    def reading_model(self) -> Iterator[Any]:
        """A local model must still be the planned one, and stay so while it is read."""
        from seqreach.lm import loading

        folders = {self.files.folder, self.files.adapter} if "local-" in self.files.revision else ()
        local = [f for each in folders if each for f in fingerprints.model_files(Path(each))]
        with fingerprints.untouched(local):
            if local:
                fetch.locate(self.job.inputs.get("model", self.job))
            yield loading


@dataclass
class Bench(Inputs):
    """A running job."""

    device: torch.device = field(kw_only=True)
    batch_tokens: int | None = None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)

    def network(self) -> Any:
        with self.reading_model() as loading:
            return loading.load_network(self.files)

    @cached_property
    def model(self) -> LanguageModel:
        from seqreach.lm.model import LanguageModel

        return LanguageModel(self.network(), self.device, self.files.path, self.files.revision)

    def read(self, role: str) -> tuple[Arrays, Json]:
        return self.job.inputs[role].read()

    def details(self, **findings: Any) -> Json:
        from seqreach.lm import provenance

        record = {
            "kind": self.job.kind,
            "settings": self.job.settings.identity(),
            "model": self.files.path,
            "revision": self.files.revision,
            "asked_revision": self.job.model.revision,
            "dtype": "float32",
            "seconds": round(self.checkpoint.seconds, 1),
            **provenance.environment(self.device),
        }
        return {"provenance": record, **findings}

    def save(self, arrays: Arrays, **findings: Any) -> None:
        formats.write_arrays(Path(self.job.path), arrays, self.details(**findings))
