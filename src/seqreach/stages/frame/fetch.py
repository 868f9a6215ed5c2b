"""The first job of each model: download it once, and record its revision, place and size."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from seqreach.errors import SeqreachError, first_line
from seqreach.lm import hub
from seqreach.lm.subject import Subject
from seqreach.stages.frame.jobs import Cost, Job, Measurement, Size
from seqreach.stages.frame.settings import ModelEntry
from seqreach.store import formats
from seqreach.store.fingerprints import folder_fingerprint, model_files, untouched

# Old checkpoints store attention masks and rotary frequencies among their weights.
NOT_A_PARAMETER = re.compile(r"(attn|attention)\.(masked_)?bias$|inv_freq$")


class Fetch(Measurement):
    kind = "fetch"
    local = True
    suffix = "json"

    revision: str  # as asked for, or the hash of a local folder
    path: str | None = None  # of a Hub model
    base: str | None = None  # what a local adapter is applied to

    @classmethod
    def of(cls, model: ModelEntry) -> "Fetch":
        folder = Path(model.place)
        if not folder.is_dir():
            return cls(path=model.path, revision=model.revision or "main")
        base = "beside it" if (folder / hub.ADAPTER_CONFIG).is_file() else None
        if named := hub.base_of(folder):
            base = folder_fingerprint(Path(named[0])) if Path(named[0]).is_dir() else named[0]
        return cls(revision=folder_fingerprint(folder), base=base)

    def identity(self) -> dict[str, object]:
        return self.model_dump(exclude_none=True)

    def cost(self, size: Size) -> Cost:
        return Cost(weight_copies=0, disk_mb=2 * size.parameters / 1e6 if self.path else 0)


def record(job: Job) -> None:
    """A model that was recorded before is fetched again at the recorded revision."""
    files = locate(job, weights=True)
    place = {name: v for name, v in vars(files).items() if name not in ("has_weights", "cache")}
    formats.write_json(Path(job.path), {"files": place, "parameters": _parameters(files)})


def subject(job: Job) -> Subject:
    """A local model must still be the planned one, and stay so while it is read."""
    files = locate(job)

    @contextmanager
    def reading() -> Iterator[None]:
        folders = {files.folder, files.adapter} if "local-" in files.revision else set()
        local = [file for folder in folders if folder for file in model_files(Path(folder))]
        with untouched(local):
            if local:
                locate(job)
            yield

    return Subject(files.path, files.revision, files, reading=reading)


def locate(job: Job, weights: bool = False) -> hub.ModelFiles:
    """The model that was planned. Once it is recorded and at hand, this needs no network."""
    model, revision = job.model, job.model.revision
    if job.done:
        recorded = hub.ModelFiles(**job.read()[1]["files"])
        revision = recorded.revision
        if "local-" not in revision and Path(recorded.folder, "config.json").is_file():
            return recorded
    if Fetch.of(model) != job.settings:
        raise SeqreachError(f"{model.path} changed after the run was planned: start the run again")
    return hub.fetch(model.place, revision, job.cache, weights, model.allow_pickle)


def _parameters(files: hub.ModelFiles) -> int:
    total = 0
    for path in files.weights():
        if path.suffix != ".safetensors":  # a pickle is not opened just to be counted
            config = hub.read_config(path.with_name("config.json"))
            half = "16" in str(config.get("dtype") or config.get("torch_dtype"))
            total += path.stat().st_size // (2 if half else 4)
            continue
        try:
            with safe_open(path, framework="numpy") as file:
                names = [name for name in file.keys() if not NOT_A_PARAMETER.search(name)]  # noqa: SIM118
                total += sum(math.prod(file.get_slice(name).get_shape()) for name in names)
        except SafetensorError as error:
            message = f"the weights of {files.path} are damaged: {first_line(error)}"
            raise SeqreachError(message) from error
    return total
