"""Find a model's files, in a local folder or on the Hugging Face Hub, at a known revision."""

import fnmatch
import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tqdm.asyncio import tqdm_asyncio

from seqreach.errors import SeqreachError, first_line
from seqreach.settings import Json
from seqreach.store.fingerprints import LOCAL, fingerprint, folder_fingerprint
from seqreach.texts.files import refuse_pointer

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
PICKLED_WEIGHTS = ["pytorch_model*.bin", "adapter_model.bin"]
ADAPTER_CONFIG = "adapter_config.json"
ANSWER_SECONDS = 5  # after this long without an answer from the Hub, the cached copy is used
IN_MEMORY = "in-memory"  # the revision of a model that was handed over loaded


@dataclass(frozen=True)
class ModelFiles:
    path: str  # as the user named it
    revision: str  # a commit or a local folder's hash; with a separate base, both, joined by +
    folder: str  # of the whole model, or of an adapter's base
    adapter: str | None = None  # the folder of a LoRA adapter
    allow_pickle: bool = False
    has_weights: bool = True  # or else only the small files were fetched
    cache: str | None = None

    def with_weights(self) -> "ModelFiles":
        if self.has_weights:
            return self
        return fetch(self.path, self.revision, self.cache, allow_pickle=self.allow_pickle)

    def weights(self) -> list[Path]:
        return weight_files(Path(self.folder), self.path, self.allow_pickle)


def fetch(
    path: str,
    revision: str | None = None,
    cache: str | None = None,
    weights: bool = True,
    allow_pickle: bool = False,
) -> ModelFiles:
    """Download what is missing. Without `weights`, fetch only the config and the tokenizer."""
    own_revision, _, base_revision = (revision or "").partition("+")
    locate = partial(_locate, cache=cache, weights=weights, pickles=allow_pickle)
    folder, found = locate(path, own_revision or None)
    adapter = str(folder) if (folder / ADAPTER_CONFIG).is_file() else None
    owner = path
    if base := base_of(folder):
        owner = base[0]
        folder, base_found = locate(owner, base_revision or base[1])
        found += f"+{base_found}"
    if not (folder / "config.json").is_file():
        raise SeqreachError(f"{owner} has no config.json, so it is not a transformers model")
    if weights or Path(owner).is_dir():
        weight_files(folder, owner, allow_pickle)
    return ModelFiles(path, found, str(folder), adapter, allow_pickle, weights, cache)


def shared_name(path: str, revision: str) -> str:
    """What a file that people share calls a model: its Hub id, or its folder's last name."""
    folder = Path(path)
    if folder.is_dir():
        return Path(os.path.abspath(folder)).name  # noqa: PTH100, a link keeps its own name
    is_an_id = re.fullmatch(r"(\w[\w.-]*/)?[\w.-]+", path) and not revision.startswith(LOCAL)
    return path if is_an_id else folder.name


def is_at_hand(name: str) -> bool:
    """As a folder or in the cache, which is found out with no request."""
    with suppress(SeqreachError):
        return Path(name).is_dir() or _cached(name, None, None, False, False) is not None
    return False


def base_of(folder: Path) -> tuple[str, str | None] | None:
    """The model and revision that an adapter names, unless its folder holds the whole model."""
    if not (folder / ADAPTER_CONFIG).is_file():
        return None
    if any(folder.glob("model*.safetensors*")) or any(folder.glob("pytorch_model*")):
        return None
    config = read_config(folder / ADAPTER_CONFIG)
    if not isinstance(config.get("base_model_name_or_path"), str):
        raise SeqreachError(f"{folder / ADAPTER_CONFIG} names no base model")
    return config["base_model_name_or_path"], config.get("revision")


def read_config(file: Path) -> Json:
    try:
        return dict(json.loads(file.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError, RecursionError) as error:
        raise SeqreachError(f"{file} is damaged: {first_line(error)}") from error


def weight_files(folder: Path, name: str, allow_pickle: bool) -> list[Path]:
    """Every file of the model's weights. A missing one is named."""
    for whole in (
        ["model.safetensors", "pytorch_model.bin"] if allow_pickle else ["model.safetensors"]
    ):
        if (folder / whole).is_file():
            refuse_pointer(folder / whole)
            return [folder / whole]
        if (index := folder / f"{whole}.index.json").is_file():
            shards = sorted(set(read_config(index).get("weight_map", {}).values()))
            if missing := [shard for shard in shards if not (folder / shard).is_file()]:
                raise SeqreachError(f"{name} lacks the shard {missing[0]} of its weights")
            for shard in shards:
                refuse_pointer(folder / shard)
            return [folder / shard for shard in shards]
    raise _no_weights(name, allow_pickle)


def weights_id(files: ModelFiles, revision: str | None) -> tuple[str, ...]:
    """The SHA-256 of each file of weights, without a download. Empty if that is not known."""
    folders = {Path(folder) for folder in (files.folder, files.adapter) if folder}
    found = [file for folder in folders for file in folder.glob("*.safetensors")]
    if found:  # the Hub's cache names its blobs by this hash, though they may be links in turn
        named = (file.readlink().name if file.is_symlink() else "" for file in found)
        return tuple(
            sorted(
                name if re.fullmatch("[0-9a-f]{64}", name) else fingerprint(file)
                for name, file in zip(named, found, strict=True)
            )
        )
    if files.revision.startswith(LOCAL):
        return ()
    from huggingface_hub import HfApi

    with suppress(Exception):  # only a warning rests on this
        about = HfApi().model_info(
            files.path, revision=revision, files_metadata=True, timeout=ANSWER_SECONDS
        )
        listed = (file for file in about.siblings or [] if file.rfilename.endswith(".safetensors"))
        return tuple(sorted(file.lfs.sha256 for file in listed if file.lfs))
    return ()


def _no_weights(name: str, allow_pickle: bool) -> SeqreachError:
    if allow_pickle:
        return SeqreachError(f"{name} has neither model.safetensors nor pytorch_model.bin")
    return SeqreachError(
        f"{name} has no safetensors weights, and by default seqreach never loads pickles: "
        "--allow-pickle, or allow_pickle, reads pytorch_model.bin with torch's weights-only loader"
    )


def _locate(
    path: str, revision: str | None, cache: str | None, weights: bool, pickles: bool
) -> tuple[Path, str]:
    """The model's folder and its revision. A cached copy stands in for a Hub in trouble."""
    if Path(path).is_dir():
        return Path(path).resolve(), folder_fingerprint(Path(path))
    if (revision or "").startswith(LOCAL):  # its name is nobody else's business
        raise SeqreachError(f"It was made from a local folder, and there is no folder {path} here")
    from huggingface_hub import constants

    folder = _cached(path, revision, cache, weights, pickles)
    is_final = weights and re.fullmatch("[0-9a-f]{40}", revision or "")  # a commit never changes
    if not ((folder and is_final) or constants.HF_HUB_OFFLINE):
        try:
            names = _needed(
                path, _list_files(path, revision, is_patient=not folder), weights, pickles
            )
            folder = _download(path, revision, names, cache)
        except SeqreachError:
            raise
        except Exception as error:  # the Hub's versions use different HTTP libraries
            if not folder or _status(error) in (401, 403, 404):
                raise _refusal(path, revision, error) from error
    if not folder:
        raise SeqreachError(f"model {path} is not cached, and HF_HUB_OFFLINE is set")
    return folder.resolve(), folder.name


def _cached(
    path: str, revision: str | None, cache: str | None, weights: bool, pickles: bool
) -> Path | None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        options: Json = {"revision": revision, "cache_dir": cache, "local_files_only": True}
        folder = Path(snapshot_download(path, allow_patterns=[], **options))
        if weights and not base_of(folder):
            weight_files(folder, path, pickles)
    except HFValidationError as error:
        raise SeqreachError(f"model {path} is neither a folder nor a Hub id") from error
    except (OSError, SeqreachError):
        return None
    return folder


def _refusal(path: str, revision: str | None, error: Exception) -> SeqreachError:
    if _status(error) in (401, 403):
        return SeqreachError(
            f"model {path} is gated, private or unknown: check the name, ask for access at "
            f"https://huggingface.co/{path} and run `hf auth login`"
        )
    if _status(error) == 404:
        return SeqreachError(f"model {path} at revision {revision or 'main'} is unknown to the Hub")
    return SeqreachError(f"model {path} is not cached and cannot be fetched: {first_line(error)}")


def _needed(path: str, listed: list[str], weights: bool, pickles: bool) -> list[str]:
    at_top = [name for name in listed if "/" not in name]
    has_safetensors = any(name.endswith(".safetensors") for name in at_top)
    if not has_safetensors and not pickles:
        raise _no_weights(path, pickles)
    patterns = SMALL_FILES
    if weights:  # they come last, so that a cache which has them has all the rest
        patterns = SMALL_FILES + (["*.safetensors"] if has_safetensors else PICKLED_WEIGHTS)
    return [name for pattern in patterns for name in fnmatch.filter(at_top, pattern)]


def _download(path: str, revision: str | None, names: list[str], cache: str | None) -> Path:
    """By name, as transformers does: some mirrors cannot list a commit's tree."""
    from huggingface_hub import hf_hub_download

    folder = Path()
    for name in names:
        shown = name.endswith((".safetensors", ".bin")) and sys.stderr.isatty()
        bar = None if shown else _NoBar
        file = hf_hub_download(path, name, revision=revision, cache_dir=cache, tqdm_class=bar)
        folder = Path(file).parent
        revision = folder.name  # a branch may move between two files
    return folder


def _list_files(path: str, revision: str | None, is_patient: bool) -> list[str]:
    """`HfApi.model_info` asks the same, but only once, however busy the Hub says that it is."""
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

    url = f"{constants.ENDPOINT}/api/models/{path}"
    url += f"/revision/{quote(revision, safe='')}" if revision else ""
    waits: Json = {"timeout": 60} if is_patient else {"timeout": ANSWER_SECONDS, "max_retries": 0}
    response = http_backoff("GET", url, headers=build_hf_headers(), follow_redirects=True, **waits)
    hf_raise_for_status(response)
    return [file["rfilename"] for file in response.json().get("siblings", [])]


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind an error. A failed download has it in its cause."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", _status(error.__cause__))


class _NoBar(tqdm_asyncio):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)
