"""Download a model once, and record its revision, its place and its size."""

import math
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open

from seqreach import formats, hub
from seqreach.errors import SeqreachError, first_line
from seqreach.pipeline.plan import Job


def record_model(job: Job) -> None:
    """A model that was recorded before is fetched again at the recorded revision."""
    entry, record = job.context["entry"], Path(job.path)
    revision = recorded_files(job.path).revision if record.exists() else entry.get("revision")
    files = hub.fetch(entry["path"], revision, job.context["cache"])
    formats.write_json(record, {"files": asdict(files), "parameters": _count_parameters(files)})


def recorded_files(path: str) -> hub.ModelFiles:
    return hub.ModelFiles(**formats.read_json(Path(path))["files"])


def _count_parameters(files: hub.ModelFiles) -> int:
    total = 0
    for path in Path(files.folder).glob("*.safetensors"):
        try:
            with safe_open(path, framework="numpy") as file:
                total += sum(math.prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
        except SafetensorError as error:
            message = f"the weights of {files.path} are damaged: {first_line(error)}"
            raise SeqreachError(message) from error
    return total
