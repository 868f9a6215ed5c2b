"""Hashes of users' files, so that a measurement's path depends on their content."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.store.formats import file_hash, short_hash, write_text

LOCAL = "local-"  # before the hash that stands in for a folder's revision
# What transformers and peft read from a model's folder, besides the weights.
LOADED = """
    config.json generation_config.json adapter_config.json chat_template.jinja chat_template.json
    additional_chat_templates/*.jinja tokenizer.json tokenizer_config.json special_tokens_map.json
    added_tokens.json vocab.json vocab.txt merges.txt dict.txt bpe.codes emoji.json tekken.json
    *.model *.tokenizer
""".split()  # noqa: SIM905
# Of each group, only the first that exists is read.
WEIGHTS = (
    (
        *("model.safetensors", "model.safetensors.index.json"),
        *("pytorch_model.bin", "pytorch_model.bin.index.json"),
    ),
    ("adapter_model.safetensors", "adapter_model.bin"),
)
REMEMBER_ABOVE_BYTES = 2**26
REMEMBERED = Path(".snakemake/fingerprints")


def fingerprint(path: Path) -> str:
    """A file's hash. Every cluster job plans the workflow anew, so large ones are remembered."""
    status = path.stat()
    if status.st_size <= REMEMBER_ABOVE_BYTES or not REMEMBERED.parent.is_dir():
        return file_hash(path)
    note = REMEMBERED / short_hash([str(path.resolve()), status.st_size, status.st_ctime_ns])
    if note.is_file():
        return note.read_text()
    digest = file_hash(path)
    with suppress(OSError):
        write_text(note, digest)
    return digest


def model_files(folder: Path) -> list[Path]:
    """The files that decide what a local model computes."""
    files = [file for pattern in LOADED for file in folder.glob(pattern)]
    for names in WEIGHTS:
        if weights := next((folder / name for name in names if (folder / name).is_file()), None):
            files += [weights, *_shards(weights)]
    return sorted(file for file in files if file.is_file())


def _shards(weights: Path) -> set[Path]:
    if weights.suffix == ".json":
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # loading names the damage
            listed = json.loads(weights.read_bytes())["weight_map"].values()
            return {weights.parent / name for name in listed}
    return set()


def folder_fingerprint(folder: Path, files: list[Path] | None = None) -> str:
    """Stands in for the revision of a local model."""
    hashes = {str(f.relative_to(folder)): fingerprint(f) for f in files or model_files(folder)}
    return LOCAL + short_hash(hashes)


@contextmanager
def untouched(files: list[Path]) -> Iterator[None]:
    """Fail if a file is written during the block, even if its old content is put back."""

    def changed_at(file: Path) -> int:
        return file.stat().st_ctime_ns if file.exists() else 0

    before = [changed_at(file) for file in files]
    yield
    for file, then in zip(files, before, strict=True):
        if changed_at(file) != then:
            raise SeqreachError(f"{file} changed while it was read: run the same command again")
