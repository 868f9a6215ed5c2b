"""The first job of each model: download it once, and record its revision, place and size."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from seqreach.errors import SeqreachError, first_line
from seqreach.lm import hub
from seqreach.lm.handle import ModelHandle
from seqreach.runs.measurements import Fetch
from seqreach.store import formats
from seqreach.store.fingerprints import model_files, untouched

# Old checkpoints store attention masks and rotary frequencies among their weights.
NOT_A_PARAMETER = re.compile(r"(attn|attention)\.(masked_)?bias$|inv_freq$")


def record(model: Fetch, fetched: Path) -> None:
    """A model that was recorded before is fetched again at the recorded revision."""
    files = locate(model, fetched, weights=True)
    place = {name: v for name, v in vars(files).items() if name not in ("has_weights", "cache")}
    formats.write_json(fetched, {"files": place, "parameters": _parameters(files)})


def handle(model: Fetch, fetched: Path) -> ModelHandle:
    """A local model must still be the planned one, and stay so while it is read."""
    files = locate(model, fetched)

    @contextmanager
    def reading() -> Iterator[None]:
        folders = {files.folder, files.adapter} if "local-" in files.revision else set()
        local = [file for folder in folders if folder for file in model_files(Path(folder))]
        with untouched(local):
            if local:
                locate(model, fetched)
            yield

    name = hub.shared_name(files.path, files.revision)
    return ModelHandle(name, files.revision, files, reading=reading)


def is_at_hand(fetched: Path) -> bool:
    return Path(formats.read_json(fetched, formats.MADE_AGAIN)["files"]["folder"]).is_dir()


def locate(model: Fetch, fetched: Path, weights: bool = False) -> hub.ModelFiles:
    """The model that was planned. Once it is recorded and at hand, this needs no network."""
    entry, revision = model.entry, model.entry.revision
    if fetched.is_file():
        recorded = hub.ModelFiles(**formats.read_json(fetched, formats.MADE_AGAIN)["files"])
        revision = recorded.revision
        if "local-" not in revision and Path(recorded.folder, "config.json").is_file():
            return recorded
    if Fetch.of(entry, model.cache) != model:
        raise SeqreachError(f"{entry.path} changed after the run was planned: start the run again")
    return hub.fetch(entry.place, revision, model.cache, weights, entry.allow_pickle)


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
