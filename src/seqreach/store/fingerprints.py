"""Hashes of users' files, so that a measurement's path depends on their content."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from seqreach.errors import SeqreachError
from seqreach.store.formats import file_hash, short_hash, write_text

MODEL_SUFFIXES = {".json", ".txt", ".model", ".safetensors"}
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
    files = [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES]
    for weights, pickled in [
        ("model*.safetensors", "pytorch_model"),
        ("adapter*.safetensors", "adapter"),
    ]:
        if not any(folder.glob(weights)):
            files += folder.glob(f"{pickled}*.bin")
    return sorted(files)


def folder_fingerprint(folder: Path) -> str:
    """Stands in for the revision of a local model."""
    return "local-" + short_hash({file.name: fingerprint(file) for file in model_files(folder)})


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
