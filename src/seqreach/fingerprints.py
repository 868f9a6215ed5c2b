"""Hashes of users' files, so that a measurement's path depends on their content."""

from contextlib import suppress
from pathlib import Path

from seqreach.formats import file_hash, short_hash, write_text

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


def folder_fingerprint(folder: Path) -> str:
    """Stands in for the revision of a local model."""
    files = [file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES]
    return "local-" + short_hash({file.name: fingerprint(file) for file in files})
