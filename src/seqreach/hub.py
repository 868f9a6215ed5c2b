"""Find a model's files, in a local folder or on the Hugging Face Hub, at a known revision."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, constants, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from tqdm.asyncio import tqdm_asyncio

from seqreach.errors import SeqreachError, first_line
from seqreach.fingerprints import folder_fingerprint

SMALL_FILES = ["*.json", "*.txt", "*.model"]
WEIGHT_FILES = ["*.safetensors"]


@dataclass(frozen=True)
class ModelFiles:
    path: str  # as the user named it
    revision: str  # a commit, or a hash of a local folder's files
    folder: str


def fetch(
    path: str, revision: str | None = None, cache: str | None = None, weights: bool = True
) -> ModelFiles:
    """Download what is missing. Without `weights`, fetch only the config and the tokenizer."""
    if Path(path).is_dir():
        folder = Path(path)
        files = ModelFiles(path, folder_fingerprint(folder), str(folder.resolve()))
    else:
        folder = _download(path, revision, cache, weights)
        files = ModelFiles(path, folder.name, str(folder.resolve()))
    if not (folder / "config.json").is_file():
        raise SeqreachError(f"{path} has no config.json, so it is not a transformers model")
    if (weights or Path(path).is_dir()) and not any(folder.glob("*.safetensors")):
        raise SeqreachError(f"{path} has no safetensors weights, and seqreach never loads pickles")
    return files


def check_access(path: str, revision: str | None) -> None:
    """Ask the Hub about a model; a gated one lists its files to anyone but serves none."""
    if Path(path).is_dir() or constants.HF_HUB_OFFLINE:
        return
    try:
        api = HfApi()
        if api.model_info(path, revision=revision).gated:
            api.auth_check(path)
    except (HfHubHTTPError, HFValidationError) as error:
        raise _unavailable(path, revision, error) from error
    except httpx2.TransportError:
        return  # no network: the cache may still hold the model


def _download(path: str, revision: str | None, cache: str | None, weights: bool) -> Path:
    try:
        folder = snapshot_download(
            path,
            revision=revision,
            cache_dir=cache,
            allow_patterns=SMALL_FILES + WEIGHT_FILES * weights,
            ignore_patterns="*/*",
            tqdm_class=None if weights and sys.stderr.isatty() else _NoBar,
        )
    except (OSError, HFValidationError, httpx2.HTTPError) as error:
        raise _unavailable(path, revision, error) from error
    return Path(folder)


class _NoBar(tqdm_asyncio):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)


def _unavailable(path: str, revision: str | None, error: Exception) -> SeqreachError:
    if isinstance(error, HFValidationError):
        return SeqreachError(f"model {path} is neither a folder nor a Hub id")
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    status = getattr(response, "status_code", None)
    if status in (401, 403):
        return SeqreachError(
            f"model {path} is gated, private or unknown: check the name, ask for access at "
            f"https://huggingface.co/{path} and run `hf auth login`"
        )
    if status == 404:
        return SeqreachError(f"model {path} at revision {revision or 'main'} is unknown to the Hub")
    return SeqreachError(f"model {path} is not cached and cannot be fetched: {first_line(error)}")
