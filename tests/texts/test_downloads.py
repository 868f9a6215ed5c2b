"""Sources that a manifest lists, from a server of the test's own."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
import tiny

from seqreach.errors import SeqreachError
from seqreach.texts.sources import Source

TEXTS = [path.read_text().strip().replace(". ", ".\n") + " Café" for path in tiny.PROSE[:2]]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def listed(here):
    """Two books with a preface and CRLF, and in `local` the excerpts that they should give."""
    for folder in ("served", "local"):
        (here / folder).mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=here / "served")
    server, rows = HTTPServer(("127.0.0.1", 0), handler), []
    for name, text, encoding in zip("ab", TEXTS, ["utf-8", "latin-1"], strict=True):
        middle = text.replace("\n", "\r\n").encode(encoding)
        (here / "served" / name).write_bytes(book := b"Preface. " + middle + b" The end.")
        (here / f"local/{name}.txt").write_bytes(excerpt := f"{text}\n".encode())
        row = {"name": name, "url": f"http://127.0.0.1:{server.server_port}/{name}"}
        row |= {"sha256": sha256(book), "encoding": encoding, "start": 9, "stop": 9 + len(middle)}
        rows.append(row | {"excerpt_sha256": sha256(excerpt)})
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield pd.DataFrame(rows)
    server.shutdown()
    server.server_close()


def source_of(table, kind="text", **saved):
    table.to_csv("list.csv", index=False, **saved)
    return Source(name="books", kind=kind, manifest="list.csv")


def drawn(source):
    return source.sample(tiny.tokenizer(), tiny.VOCAB, 3, 0, "cache")[0]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_downloaded_excerpts_count_as_their_local_copies(listed, here, separator):
    source = source_of(listed.rename(columns=str.upper), sep=separator)
    local = Source(name="books", path="local")
    assert source.identity() == local.identity() and not (here / "cache").exists()
    assert drawn(source) == drawn(local)
    for book in (here / "served").iterdir():
        book.unlink()
    assert drawn(source) == drawn(local)


def test_a_whole_file_counts_as_its_local_copy(listed):
    source = source_of(listed.loc[:0, ["name", "url", "sha256"]], "words")
    local = Source(name="books", kind="words", path="served/a")
    assert source.identity() == local.identity() and drawn(source) == drawn(local)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sha256": "0" * 64}, "/a does not match its sha256"),
        ({"start": 8}, "the excerpt of a does not match"),
        ({"encoding": "cp437"}, "the excerpt of a does not match"),
        ({"stop": None}, "line 2: needs all of start, stop"),
        ({"url": "file:///a"}, "line 2: url must"),
        ({"name": "../a"}, "line 2: name may hold only"),
    ],
)
def test_a_wrong_row_is_named(listed, change, cause):
    with pytest.raises(SeqreachError, match=cause):
        drawn(source_of(listed.assign(**change)))
