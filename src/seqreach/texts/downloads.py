"""Files that are fetched by their address and hash, singly or from a manifest."""

import hashlib
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from seqreach.errors import SeqreachError, first_line
from seqreach.settings import Name, Settings, Whole
from seqreach.store import formats
from seqreach.texts import files, tables

Address = Annotated[str, Field(pattern="^https?://")]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Encoding = Annotated[str, AfterValidator(files.check_encoding)]


class Download(Settings):
    """A row of a manifest: a whole file, or the excerpt between two of its bytes."""

    name: Name
    url: Address
    sha256: Hash
    encoding: Encoding = "utf-8"
    start: Whole | None = None
    stop: Whole | None = None
    excerpt_sha256: Hash | None = None

    @model_validator(mode="after")
    def _check_excerpt(self) -> Self:
        if len({each is None for each in (self.start, self.stop, self.excerpt_sha256)}) > 1:
            raise ValueError("needs all of start, stop and excerpt_sha256, or none")
        if self.start is None and self.encoding != "utf-8":
            raise ValueError("takes an encoding only for an excerpt: give it in the source")
        return self

    @property
    def content(self) -> str:
        """The hash that a local copy would have. It is known before anything is fetched."""
        return self.excerpt_sha256 or self.sha256

    def fetch(self, cache: str | None) -> Path:
        """An excerpt is kept as UTF-8, with LF line ends and a last newline."""
        whole = download(self.url, self.sha256, cache)
        if not self.excerpt_sha256:
            return whole
        text = whole.read_bytes()[self.start : self.stop].decode(self.encoding, "replace")
        excerpt = (text.replace("\r\n", "\n") + "\n").encode()
        if hashlib.sha256(excerpt).hexdigest() != self.excerpt_sha256:
            raise SeqreachError(f"the excerpt of {self.name} does not match its excerpt_sha256")
        if not _holds(path := _place(self.content, cache), self.content):
            formats.write_bytes(path, excerpt)
        return path


def manifest(path: Path) -> list[Download]:
    names = list(Download.model_fields)
    table, found = tables.read(path, names[:3], names), []
    columns = {name: table.texts(name, may_lack=True) for name in names if table.column(name)}
    for at, (line, _) in enumerate(table.rows):
        cells = {name: (column[at] or "").strip() for name, column in columns.items()}
        try:
            found.append(Download(**{name: cell for name, cell in cells.items() if cell}))
        except SeqreachError as error:
            raise SeqreachError(f"{path}, {line}: {error}") from None
    return found


def cache_folder(cache: str | None) -> Path:
    from huggingface_hub.constants import HF_HOME

    return Path(cache or HF_HOME, "seqreach")


def download(url: str, sha256: str, cache: str | None) -> Path:
    import pooch

    if _holds(path := _place(sha256, cache), sha256):
        return path
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=60)
    try:
        # pooch's own files are private, even in a shared cache.
        with formats.atomic(path) as scratch:
            pooch.retrieve(url, sha256, scratch.name, scratch.parent, downloader=downloader)
    except OSError as error:
        raise SeqreachError(f"cannot download {url}: {first_line(error)}") from error
    except ValueError as error:
        raise SeqreachError(f"{url} does not match its sha256") from error
    return path


def _place(sha256: str, cache: str | None) -> Path:
    return cache_folder(cache) / f"{sha256}.txt"


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and formats.file_hash(path) == sha256
