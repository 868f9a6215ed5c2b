"""A source of targets: its settings, and the way from them to documents, words or tokens."""

import os
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from seqreach.errors import SeqreachError, first_line, warn
from seqreach.libraries import DataFrame, Tokenizer
from seqreach.settings import Count, Distinct, Name, Settings, Text
from seqreach.store import formats
from seqreach.store.fingerprints import fingerprint
from seqreach.texts import downloads, files, records, rows, tables, targets
from seqreach.texts.downloads import Address, Encoding, Hash
from seqreach.texts.targets import Tokens

WORKBOOK_READING = 2  # raise it when the same workbook gives other texts
MAX_DATASET_ROWS = 10_000
DATASET_KEYS = {"dataset", "revision", "config", "data_files", "split"}
STARTS = {"from_start", "from_middle"}
KEYS_OF_KIND = {
    "text": {"path", "manifest", "column", "encoding", "whitespace", *STARTS, *DATASET_KEYS},
    "words": {"path", "manifest", "url", "sha256", "encoding"},
    "random": {"subset"},
}


class Origin(NamedTuple):
    """Where a source's targets come from."""

    choices: int | None = None  # the tokens to choose from, if they are uniform
    documents: list[str] | None = None
    offsets: list[int] | None = None


class SourceName(Settings):
    """What a run's results keep of a source."""

    name: Name
    label: Annotated[Text, Field(max_length=40)] | None = Field(None, description="For figures")
    kind: Literal["text", "random", "words"] = "text"
    subset: Annotated[Count, Field(ge=2)] | None = Field(
        None, description="Draw from this many ordinary tokens, those with the lowest ids"
    )

    @property
    def title(self) -> str:
        return self.label or self.name


class Source(SourceName):
    path: Text | Distinct[Text] | None = Field(None, description="Files or folders")
    column: Text | None = Field(
        None, description="The column that holds the text; `text` if absent"
    )
    encoding: Encoding | None = Field(None, description="Of files that are not Unicode")
    whitespace: Literal["collapse", "keep"] = Field(
        "collapse", description="Whether runs of whitespace become one space"
    )
    from_start: bool = Field(False, description="Take one target a document, from its start")
    from_middle: bool = Field(
        False, description="Take one target a document, in their order, from its middle sentence"
    )
    dataset: Text | None = Field(None, description="A data set on the Hub")
    revision: Text | None = None
    config: Text | None = Field(None, description="The name of the data set's configuration")
    data_files: Text | None = None
    split: Text | None = None
    url: Address | None = None
    sha256: Hash | None = None
    manifest: Text | None = Field(None, description="A table of files to download")

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        given, allowed = set(self.model_dump(exclude_defaults=True)), KEYS_OF_KIND[self.kind]
        if stray := sorted(given - allowed - {"name", "label", "kind"}):
            raise ValueError(f"({self.name}) is of kind {self.kind}, which takes no {stray[0]}")
        origins = sorted(allowed & {"path", "dataset", "url", "manifest"})
        if origins and len(given & set(origins)) != 1:
            raise ValueError(f"({self.name}) needs exactly one of {' and '.join(origins)}")
        if given >= STARTS:
            raise ValueError(f"({self.name}) takes from_start or from_middle, not both")
        for key, needed in [("url", "sha256"), ("dataset", "revision")]:
            if key in given and needed not in given:
                raise ValueError(f"({self.name}) needs {needed} beside {key}")
        return self

    def local_files(self) -> list[Path]:
        if self.dataset and (folder := Path(self.dataset)).is_dir():
            found = (file for file in sorted(folder.rglob("*")) if file.is_file())
            return [file for file in found if "/." not in f"/{file.relative_to(folder)}"]
        return [file for path in self._places() for file in _files_behind(path)]

    def _places(self) -> list[Path]:
        paths = [self.path] if isinstance(self.path, str) else self.path or []
        return [Path(path).expanduser() for path in paths]

    def identity(self) -> dict[str, object]:
        """What decides the targets: the source's content, not its name or its place."""
        places = {"name", "label", "path", "url", "manifest"}
        settings = self.model_dump(exclude_defaults=True, exclude=places)
        if any(files.kind_of(file) == ".xlsx" for file in self.local_files()):
            settings["reading"] = WORKBOOK_READING
        hashes = [*map(fingerprint, self.local_files()), *(each.content for each in self._listed)]
        return settings | {"kind": self.kind, "files": hashes}

    @property
    def _listed(self) -> list[downloads.Download]:
        return downloads.manifest(Path(self.manifest).expanduser()) if self.manifest else []

    @cached_property
    def content(self) -> dict[str, object]:
        """Its identity when the run was planned."""
        return self.identity()

    def sample(
        self, tokenizer: Tokenizer, vocab: int, count: int, seed: int, cache: str | None
    ) -> tuple[list[Tokens], Origin]:
        try:
            if self.kind == "random":
                pool = targets.ordinary_tokens(tokenizer, vocab, self.subset)
                return targets.random(pool, count, seed), Origin(choices=len(pool))
            if self.kind == "words":
                sampled = targets.words(tokenizer, self._word_list(cache), count, seed)
                origin = Origin()
            else:
                names, texts = zip(*self._documents(cache) or [("", "")], strict=True)
                keeps = self.whitespace == "keep"
                if self.from_middle:
                    spans = targets.second_halves(list(texts), count, keeps)
                else:
                    spans = targets.spans(list(texts), count, seed, keeps, self.from_start)
                sampled = [targets.encode(tokenizer, span.text) for span in spans]
                origin = Origin(None, [names[s.document] for s in spans], [s.offset for s in spans])
            for tokens in sampled:
                targets.check_known(tokenizer, tokens, vocab, "its text")
        except SeqreachError as error:
            raise SeqreachError(f"source {self.name}: {error}") from error
        if pair := targets.first_alike(sampled):
            warn(f"source {self.name}: targets {pair[0]} and {pair[1]} begin with the same text")
        return sampled, origin

    def _documents(self, cache: str | None) -> list[tuple[str, str]]:
        """Each one's name and text."""
        column = self.column or "text"
        if self.dataset is not None:
            texts = self._dataset_texts(column, cache)
            return [(f"row {number}", text) for number, text in enumerate(texts, 1)]
        if listed := self._listed:
            read = (rows.read_plain(each.fetch(cache), self.encoding) for each in listed)
            return [(f"./{each.name}", text) for each, text in zip(listed, read, strict=True)]
        documents: list[tuple[str, str]] = []
        room, paths = files.MAX_BYTES, list[Path]()
        for place in self._places():
            paths += [place] if records.is_saved_dataset(place) else _files_behind(place)
        shared = os.path.commonpath([path.absolute().parent for path in paths])
        for file in paths:
            texts = read_documents(file, self.column, self.encoding)
            name = f"./{file.absolute().relative_to(shared)}"  # never a formula to a spreadsheet
            names = [f"{name} row {number}" for number in range(1, len(texts) + 1)]
            documents += zip(names if len(texts) != 1 else [name], texts, strict=True)
            if (room := room - sum(map(len, texts))) < 0:
                limit = files.MAX_BYTES >> 20
                raise SeqreachError(f"its files unpack to more than the limit of {limit} MiB")
        return documents

    def _dataset_texts(self, column: str, cache: str | None) -> list[str]:
        """A data set from the Hub is fetched once, for every model and every later run."""
        if self.local_files():
            return _texts_in(self._first_rows(cache), column)
        asked = self.model_dump(include={*DATASET_KEYS, "column"})
        kept = downloads.cache_folder(cache) / f"{formats.short_hash(asked)}.json"
        if not kept.is_file():
            formats.write_json(kept, {"texts": _texts_in(self._first_rows(cache), column)})
        return formats.read_json(kept)["texts"]

    def _first_rows(self, cache: str | None) -> DataFrame:
        import datasets  # slow, and most runs never need it
        import pandas as pd

        split = self.split or "train"
        try:
            streamed = datasets.load_dataset(
                self.dataset,
                self.config,
                revision=self.revision,
                data_files=self.data_files and {split: self.data_files},
                split=split,
                cache_dir=cache and str(Path(cache, "datasets")),
                streaming=True,
            )
            return pd.DataFrame(list(islice(streamed, MAX_DATASET_ROWS)))
        except Exception as error:  # `datasets` has no common base for its errors
            message = f"cannot load the data set {self.dataset}: {first_line(error)}"
            raise SeqreachError(message) from error

    def _word_list(self, cache: str | None) -> list[str]:
        found = self.local_files() or [each.fetch(cache) for each in self._listed]
        found = found or [downloads.download(str(self.url), str(self.sha256), cache)]
        if self.sha256 and [formats.file_hash(file) for file in found] != [self.sha256]:
            raise SeqreachError(f"{found[0]} does not match its sha256")
        texts = (files.read_text(file, encoding=self.encoding) for file in found)
        return [word for text in texts for word in text.split()]


def read_documents(path: Path, column: str | None = None, encoding: str | None = None) -> list[str]:
    """A table's rows, or else the whole file. With a `column`, any file but .txt is a table."""
    kind = files.kind_of(path)
    if kind in tables.SUFFIXES or path.is_dir() or (column and kind != ".txt"):
        return _texts_in(path, column or "text", encoding)
    return [rows.read_plain(path, encoding)]


def _texts_in(table: Path | DataFrame, column: str, encoding: str | None = None) -> list[str]:
    cells = tables.read(table, [column], encoding=encoding).texts(column)
    return [text for text in cells if text is not None]


def _files_behind(path: Path) -> list[Path]:
    if records.is_saved_dataset(path):
        return sorted(path.rglob("data-*.arrow"))
    if path.is_dir():
        return records.text_files(path)
    files.check_size(path)
    return [path]
