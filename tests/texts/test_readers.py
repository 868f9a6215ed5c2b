import bz2
import gzip
import hashlib
import json
import lzma
import re
import threading
import unicodedata
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from tokenizers.processors import TemplateProcessing

import seqreach
from seqreach.errors import SeqreachError
from seqreach.texts import files, targets
from seqreach.texts.sources import Source, read_documents

CLEAN = "model,m,n,accessibility\ncafé,1,10,1.0\ncafé,1,20,0.75\ncafé,1,30,0.25\ncafé,1,40,0\n"
DOCUMENTS = [path.read_text().strip() for path in tiny.PROSE[:3]]


def fit_of(folder, content):
    (folder / "curve.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return seqreach.fit(folder / "curve.csv")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN + CLEAN,
        CLEAN.replace("é", "e\u0301", 1),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("model,m,n,accessibility", " Model , M,N,ACCESSIBILITY"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("0.75", "75%"),
        "Cramming results, March\n\n" + CLEAN,
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, saved):
    answer = fit_of(tmp_path, saved)
    assert answer == fit_of(tmp_path, CLEAN)
    assert answer["curves"][0]["n50"] == pytest.approx(25)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.replace("accessibility", "rate"), "no column named accessibility"),
        (CLEAN.replace("model", "n"), "two columns named n"),
        (CLEAN.replace("0.75", "0,75"), "line 3: more fields"),
        (CLEAN.replace("0.75", "75"), "line 3: accessibility 75 is not a share"),
        (CLEAN.replace("0.75", ""), "line 3, accessibility: '' is not a number"),
        (CLEAN.replace("40", "1.000"), "'1.000' is ambiguous"),
        (CLEAN.replace("40", "30"), "a second accessibility"),
        (CLEAN.replace("café,1,40", ",1,40"), "model is empty"),
        (CLEAN.encode() + b"\0\0\1", "null characters"),
        ("m,n,accessibility\n", "no rows"),
    ],
)
def test_an_unclear_table_is_refused_by_line_and_cause(tmp_path, saved, cause):
    with pytest.raises(SeqreachError, match=cause):
        fit_of(tmp_path, saved)


def test_an_oversized_table_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(SeqreachError, match="limit of 256 MiB"):
        seqreach.fit(tmp_path / "huge.csv")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_text_survives_each_unicode_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert files.read_text(path) == unicodedata.normalize("NFC", text)


@given(st.text('0123456789.,;"\n\t e%-mn', max_size=60))
def test_any_table_body_gives_a_fit_or_a_clear_error(tmp_path_factory, body):
    try:
        assert fit_of(tmp_path_factory.getbasetemp(), "m,n,accessibility\n" + body)["curves"]
    except SeqreachError as error:
        assert re.search(r"curve\.csv(, line \d+[:,] | has no rows)", str(error))


def sample(source, count=5, cache=None):
    rows, _ = Source(name="mine", **source).sample(tiny.tokenizer(), tiny.VOCAB, count, 0, cache)
    return np.array([row[: min(map(len, rows))] for row in rows])


def test_every_container_of_the_same_documents_gives_the_same_targets(tmp_path):
    table = pd.DataFrame({"short_book_title": list("abc"), "text": DOCUMENTS})  # PG19's shape
    for index, text in enumerate(DOCUMENTS):
        (tmp_path / f"{index}.txt").write_text(text.replace(". ", ".\r\n"), encoding="utf-16")
    table.to_csv(tmp_path / "a.csv", sep=";")
    (tmp_path / "a.jsonl").write_text("\n\n".join(json.dumps({"Text": t}) for t in DOCUMENTS))
    (tmp_path / "set/data").mkdir(parents=True)
    table.to_parquet(tmp_path / "set/data/validation-0.parquet")
    (tmp_path / "set/data/train-0.parquet").write_text("must never be read")

    expected = sample({"path": str(tmp_path)})
    for name in ("a.csv", "a.jsonl", "set/data/validation-0.parquet"):
        assert np.array_equal(sample({"path": str(tmp_path / name)}), expected)
    dataset = {"dataset": str(tmp_path / "set"), "revision": "main"}
    through_datasets = sample(
        dataset | {"data_files": "data/validation-0.parquet"}, 5, str(tmp_path)
    )
    assert np.array_equal(through_datasets, expected)
    named = dataset | {"data_files": "data/validation-0.parquet", "split": "validation"}
    assert np.array_equal(sample(named, 5, str(tmp_path)), expected)


def test_a_local_data_set_is_identified_by_its_files(tmp_path):
    source = Source(name="mine", dataset=str(tmp_path), revision="main")
    (tmp_path / "a.jsonl").write_text('{"text": "One."}')
    before = source.identity()
    (tmp_path / "a.jsonl").write_text('{"text": "Two."}')
    assert source.identity() != before


def test_a_data_set_from_the_hub_is_fetched_once(tmp_path, monkeypatch):
    asked = []

    def load_dataset(*arguments, **options):
        asked.append(options["split"])
        return [{"text": text} for text in DOCUMENTS]

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    dataset = {"dataset": "org/books", "revision": "main"}
    first, again = (sample(dataset, cache=str(tmp_path)) for _ in range(2))
    assert np.array_equal(first, again) and asked == ["train"]


def test_the_authors_targets_are_the_first_documents_from_their_middle_sentence():
    documents = ["One. Two!\nThree? Four.", "Mr. A came. B left.  C stayed.", "Alone", "Unused."]
    halves = targets.second_halves(documents, 3)
    assert [span.text for span in halves] == ["Three? Four.", "B left. C stayed.", "Alone"]
    assert targets.second_halves(documents, 1, keep_whitespace=True) == [(0, 10, "Three? Four.")]


def test_spans_are_distinct_start_at_sentences_and_keep_when_more_are_asked():
    spans = targets.spans(DOCUMENTS, 7, seed=3)
    assert spans[:2] == targets.spans(DOCUMENTS, 2, seed=3)
    assert all(DOCUMENTS[span.document][span.offset :] == span.text for span in spans)
    texts = {span.text for span in spans}
    assert len(texts) == 7
    for text in texts:
        (document,) = [each for each in DOCUMENTS if each.endswith(text)]
        assert document == text or document.removesuffix(text).rstrip('" ')[-1] in ".?!"
    with pytest.raises(SeqreachError, match="too short"):
        targets.spans(DOCUMENTS, 100, seed=3)


def test_a_source_can_take_each_document_from_its_start():
    spans = targets.spans(DOCUMENTS, 3, seed=3, from_start=True)
    assert sorted(span.text for span in spans) == sorted(DOCUMENTS)
    with pytest.raises(SeqreachError, match="too short"):
        targets.spans(DOCUMENTS, 4, seed=3, from_start=True)


def test_random_targets_use_every_ordinary_token_and_no_other():
    assert set(sample({"kind": "random"}).ravel()) == set(range(2, tiny.VOCAB - 8))
    assert set(sample({"kind": "random", "subset": 3}).ravel()) == {2, 3, 4}


def test_a_special_tokens_name_stays_text_and_bos_is_only_a_cue():
    tokenizer = tiny.tokenizer()
    assert tokenizer.eos_token_id not in targets.encode(tokenizer, "the <eos> token")
    assert targets.opening(tokenizer) == []
    adds_bos = TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 1)])
    tokenizer.backend_tokenizer.post_processor = adds_bos
    assert targets.with_cue([[7]], tokenizer, "given").tokens.tolist() == [[1, 7]]
    assert targets.with_cue([[7]], tokenizer, "predicted").tokens.tolist() == [[7]]
    assert 1 not in targets.encode(tokenizer, "plain words")


@pytest.fixture
def served(tmp_path):
    """The source of a word list on a server of its own."""
    (tmp_path / "list.txt").write_bytes(content := b"oak\nelm\nash\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/list.txt"
    yield {"kind": "words", "url": url, "sha256": hashlib.sha256(content).hexdigest()}
    server.shutdown()
    server.server_close()


def test_a_word_list_is_downloaded_once_and_again_if_it_is_damaged(tmp_path, served):
    first = sample(served, cache=str(tmp_path))
    assert set(tiny.tokenizer().decode(first[0]).split(" ")[:-1]) == {"oak", "elm", "ash"}
    kept = tmp_path / "seqreach" / f"{served['sha256']}.txt"
    assert kept.stat().st_mode == (tmp_path / "list.txt").stat().st_mode
    kept.write_text("oak")
    assert np.array_equal(sample(served, cache=str(tmp_path)), first)
    (tmp_path / "list.txt").unlink()
    assert np.array_equal(sample(served, cache=str(tmp_path)), first)


def test_a_failed_download_gives_one_line_and_leaves_nothing(tmp_path, served):
    with pytest.raises(SeqreachError, match=r"list\.txt does not match its sha256$"):
        sample(served | {"sha256": "0" * 64}, cache=str(tmp_path))
    (tmp_path / "list.txt").unlink()
    with pytest.raises(SeqreachError, match=r"^source mine: cannot download \S+: 404 .*$"):
        sample(served, cache=str(tmp_path))
    assert not list((tmp_path / "seqreach").iterdir())


RUSSIAN = "Вечером над рекой поднялся туман, и паром остался у дальнего берега."
JAPANESE = "今日は天気がいいですね。川のそばを散歩しましょう。"
WESTERN = ["café", "Price 5 € today", "Die Größe der Straße", "¿El niño comió mañana?"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(RUSSIAN, "cp1251"), (JAPANESE, "shift_jis"), *((text, "cp1252") for text in WESTERN)],
)
def test_another_encoding_is_read_only_if_it_is_named(tmp_path, text, encoding):
    (path := tmp_path / "t.txt").write_bytes(text.encode(encoding))
    with pytest.raises(SeqreachError, match=r"line 1 is not utf-8.*--encoding"):
        files.read_text(path)
    assert files.read_text(path, encoding=encoding) == text


@pytest.mark.parametrize("text", ["\x1b[31mred\x1b[0m", "a +AGEAYgBj- b", "x ~{<:Ky2;S{~} y", ""])
def test_utf8_that_looks_like_something_else_stays_as_it_is(tmp_path, text):
    (path := tmp_path / "t.txt").write_bytes(text.encode())
    assert files.read_text(path) == text


def test_a_named_encoding_is_used(tmp_path):
    (path := tmp_path / "t.txt").write_bytes("šč".encode("iso8859-2"))
    assert files.read_text(path, encoding="iso8859-2") == "šč"
    with pytest.raises(SeqreachError, match="encoding 'latin-99' is unknown"):
        Source(name="mine", path=str(path), encoding="latin-99")


@pytest.mark.parametrize("text", [RUSSIAN, DOCUMENTS[0] + " café"])
def test_utf8_with_a_stray_byte_is_never_read_silently(tmp_path, text):
    (path := tmp_path / "t.txt").write_bytes(text.encode() + b"\nmore \xe9 text")
    with pytest.raises(SeqreachError, match="line 2 is not utf-8"):
        files.read_text(path)


@pytest.mark.parametrize(
    ("name", "content", "documents"),
    [
        ("a.tsv", 'id\ttext\n1\t"Come in," she said.\n', ['"Come in," she said.']),
        ("a.tsv", 'id\ttext\n1\t"One.\n2\tTwo.\n3\tThree."\n', ['"One.', "Two.", 'Three."']),
        ("a.tsv", 'id\ttext\n1\t"Say ""hi"",\nthen go."\n', ['Say "hi",\nthen go.']),
        ("a.csv", 'id,text\n1,"    return x "\n', ["    return x "]),
        ("a.csv", "id,text\n1,text\n2,more\n", ["text", "more"]),
        ("a.jsonl", '{"text": null}\n{"text": "Kept."}\n', ["Kept."]),
    ],
)
def test_each_row_is_one_document_as_it_was_written(tmp_path, name, content, documents):
    (tmp_path / name).write_text(content)
    assert read_documents(tmp_path / name, "text") == documents


def test_a_title_that_could_be_the_header_is_named_with_the_header(tmp_path):
    (tmp_path / "a.csv").write_text("Corpus, text, 2024\nid,year,text\n1,2020,Words.\n")
    with pytest.raises(SeqreachError, match="line 1 and line 2 could each be the header"):
        read_documents(tmp_path / "a.csv", "text")


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"text": "a \\ud800 b"}', "lone surrogate, U.D800"), ("[" * 10**5, "nested too deeply")],
    ids=["surrogate", "nesting"],
)
def test_unusable_json_lines_are_refused_by_line(tmp_path, line, cause):
    (path := tmp_path / "t.jsonl").write_text('{"text": "Fine."}\n' + line)
    with pytest.raises(SeqreachError, match=f"line 2.*{cause}"):
        read_documents(path, "text")


def zstd(data):
    import pyarrow

    return pyarrow.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("GZ", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zst", zstd)],
)
def test_compressed_files_are_read_within_the_limit_after_unpacking(tmp_path, suffix, pack):
    data = "\n".join(json.dumps({"text": text}) for text in DOCUMENTS).encode()
    (path := tmp_path / f"t.jsonl.{suffix}").write_bytes(pack(data))
    assert read_documents(path, "text") == DOCUMENTS
    path.write_bytes(pack(data)[:-20])
    with pytest.raises(SeqreachError, match="cannot read"):
        read_documents(path, "text")
    path.write_bytes(pack(b"a" * 2**22))
    with pytest.raises(SeqreachError, match="unpacks to more than the limit of 1 MiB"):
        files.read_text(path, 2**20)


def test_books_that_begin_with_the_same_licence_give_a_warning(tmp_path):
    for index, text in enumerate(DOCUMENTS[:2]):
        (tmp_path / f"{index}.txt").write_text("the licence says so, " * 30 + text)
    with pytest.warns(seqreach.SeqreachWarning, match="targets 0 and 1 begin with the same text"):
        sample({"path": str(tmp_path)}, count=2)


def test_whitespace_is_collapsed_unless_the_source_keeps_it(tmp_path):
    (tmp_path / "code.txt").write_text(code := "def f(x):\n    return x\n")
    kept, collapsed = (
        sample({"path": str(tmp_path), "whitespace": w}, 1) for w in ("keep", "collapse")
    )
    assert tiny.tokenizer().decode(kept[0]) == code
    assert tiny.tokenizer().decode(collapsed[0]) == "def f(x): return x"


def test_a_data_set_is_streamed_from_its_named_configuration(tmp_path, monkeypatch):
    monkeypatch.setattr("seqreach.texts.sources.MAX_DATASET_ROWS", 3)
    card = "---\nconfigs:\n- config_name: long\n  data_files: [a.jsonl, b.jsonl]\n"
    (tmp_path / "README.md").write_text(card + "- config_name: other\n  data_files: b.jsonl\n---\n")
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in DOCUMENTS))
    (tmp_path / "b.jsonl").write_text("must never be read")
    dataset = {"dataset": str(tmp_path), "revision": "main", "config": "long"}
    expected = sample({"path": str(tmp_path / "a.jsonl")})
    assert np.array_equal(sample(dataset, cache=str(tmp_path / "cache")), expected)


@pytest.mark.parametrize("slip", ["Prose", "prose.", "\uff50rose"])
def test_a_name_that_would_split_a_curve_by_a_slip_gives_a_warning(tmp_path, slip):
    table = f"source,m,n,accessibility\nprose,1,10,1\nprose,1,20,0\n{slip},1,30,0\n"
    (tmp_path / "t.csv").write_text(table, encoding="utf-8")
    with pytest.warns(seqreach.SeqreachWarning, match="look alike"):
        seqreach.fit(tmp_path / "t.csv")
