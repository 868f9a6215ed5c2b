"""From a source in the config to its documents, words or tokens."""

import shutil
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np

from seqreach import formats, readers, targets
from seqreach.errors import SeqreachError, first_line
from seqreach.fingerprints import fingerprint
from seqreach.formats import Json

MAX_DATASET_ROWS = 10_000


def local_files(source: Json) -> list[Path]:
    paths = source.get("path", [])
    paths = [paths] if isinstance(paths, str) else paths
    return [file for path in paths for file in readers.corpus_files(Path(path).expanduser())]


def identity(source: Json) -> Json:
    """What decides a source's targets: its content, not its name or its place."""
    ignored = ("name", "label", "path", "url")
    settings = {key: value for key, value in source.items() if key not in ignored}
    return settings | {"files": [fingerprint(file) for file in local_files(source)]}


def sample(
    source: Json, tokenizer: Any, count: int, seed: int, first_token: str, cache: str | None
) -> tuple[np.ndarray, int | None]:
    """Targets [count, length], and the number of tokens to choose from if they are uniform."""
    choices = None
    try:
        if source["kind"] == "random":
            pool = targets.ordinary_tokens(tokenizer, source.get("subset"))
            sampled, choices = targets.random(pool, count, seed), len(pool)
        elif source["kind"] == "words":
            sampled = targets.words(tokenizer, _word_list(source, cache), count, seed)
        else:
            sampled = targets.natural(tokenizer, _documents(source, cache), count, seed)
    except SeqreachError as error:
        raise SeqreachError(f"source {source['name']}: {error}") from error
    return targets.stack(sampled, targets.cue(tokenizer, first_token)), choices


def _documents(source: Json, cache: str | None) -> list[str]:
    column = source.get("column", "text")
    if "dataset" not in source:
        return [
            text for file in local_files(source) for text in readers.read_documents(file, column)
        ]
    import datasets  # slow, and most runs never need it

    try:
        rows = datasets.load_dataset(
            source["dataset"],
            revision=source["revision"],
            data_files=source.get("data_files"),
            split=source.get("split", "train"),  # what `datasets` calls a file named directly
            cache_dir=cache and str(Path(cache, "datasets")),
            verification_mode="no_checks",  # these would insist on the splits left out
        )
    except Exception as error:  # `datasets` has no common base for its errors
        message = f"cannot load the data set {source['dataset']}: {first_line(error)}"
        raise SeqreachError(message) from error
    head = rows.select(range(min(len(rows), MAX_DATASET_ROWS))).to_pandas()
    return readers.text_column(head, column, source["dataset"])


def _word_list(source: Json, cache: str | None) -> list[str]:
    files = local_files(source) or [_download(source["url"], source["sha256"], cache)]
    if "sha256" in source and [formats.file_hash(file) for file in files] != [source["sha256"]]:
        raise SeqreachError(f"{files[0]} does not match its sha256")
    return [word for file in files for word in readers.read_text(file).split()]


def _download(url: str, sha256: str, cache: str | None) -> Path:
    from huggingface_hub.constants import HF_HOME

    path = Path(cache or HF_HOME, "seqreach", f"{sha256}.txt")
    if path.is_file():
        return path
    with formats.atomic(path) as scratch:
        try:
            with urllib.request.urlopen(url, timeout=60) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
        except OSError as error:
            raise SeqreachError(f"cannot download {url}: {first_line(error)}") from error
        if formats.file_hash(scratch) != sha256:
            raise SeqreachError(f"{url} does not match its sha256")
    return path
