import hashlib
import json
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
from seqreach import readers, sources, targets
from seqreach.errors import SeqreachError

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
        CLEAN.encode("cp1252"),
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
        (CLEAN.encode("utf-16-le"), "known encoding"),
        ("m,n,accessibility\n", "no rows"),
    ],
)
def test_an_unclear_table_is_refused_by_line_and_cause(tmp_path, saved, cause):
    with pytest.raises(SeqreachError, match=cause):
        fit_of(tmp_path, saved)


def test_an_oversized_table_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(readers.MAX_TABLE_BYTES + 1)
    with pytest.raises(SeqreachError, match="limit of 16 MiB"):
        seqreach.fit(tmp_path / "huge.csv")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_any_text_survives_each_unicode_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.txt"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes(text.encode(encoding))
        assert readers.read_text(path) == unicodedata.normalize("NFC", text)


@given(st.text('0123456789.,;"\n\t e%-mn', max_size=60))
def test_any_table_body_gives_a_fit_or_a_clear_error(tmp_path_factory, body):
    try:
        assert fit_of(tmp_path_factory.getbasetemp(), "m,n,accessibility\n" + body)["curves"]
    except SeqreachError as error:
        assert "curve" in str(error)


def sample(source, count=5, cache=None):
    source = {"name": "mine", "kind": "text"} | source
    return sources.sample(source, tiny.tokenizer(), count, 0, "predicted", cache)[0]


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


def test_spans_are_distinct_start_at_sentences_and_keep_when_more_are_asked():
    tokenizer = tiny.tokenizer()
    spans = targets.natural(tokenizer, DOCUMENTS, 7, seed=3)
    assert spans[:2] == targets.natural(tokenizer, DOCUMENTS, 2, seed=3)
    texts = {tokenizer.decode(span) for span in spans}
    assert len(texts) == 7
    for text in texts:
        (document,) = [each for each in DOCUMENTS if each.endswith(text)]
        assert document == text or document.removesuffix(text).rstrip('" ')[-1] in ".?!"
    with pytest.raises(SeqreachError, match="too short"):
        targets.natural(tokenizer, DOCUMENTS, 100, seed=3)


def test_random_targets_use_every_ordinary_token_and_no_other():
    assert set(sample({"kind": "random"}).ravel()) == set(range(2, tiny.VOCAB - 8))
    assert set(sample({"kind": "random", "subset": 3}).ravel()) == {2, 3, 4}


def test_a_special_tokens_name_stays_text_and_bos_is_only_a_cue():
    tokenizer = tiny.tokenizer()
    assert tokenizer.eos_token_id not in targets.encode(tokenizer, "the <eos> token")
    assert targets.cue(tokenizer, "given") == []
    adds_bos = TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 1)])
    tokenizer.backend_tokenizer.post_processor = adds_bos
    assert (targets.cue(tokenizer, "given"), targets.cue(tokenizer, "predicted")) == ([1], [])
    assert 1 not in targets.encode(tokenizer, "plain words")


def test_a_word_list_is_downloaded_once_and_checked(tmp_path):
    (tmp_path / "list.txt").write_bytes(content := b"oak\nelm\nash\n")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    source = {"kind": "words", "url": f"http://127.0.0.1:{server.server_port}/list.txt"}
    good = source | {"sha256": hashlib.sha256(content).hexdigest()}
    try:
        with pytest.raises(SeqreachError, match="sha256"):
            sample(source | {"sha256": "0" * 64}, cache=str(tmp_path))
        first = sample(good, cache=str(tmp_path))
    finally:
        server.shutdown()
        server.server_close()
    assert set(tiny.tokenizer().decode(first[0]).split(" ")[:-1]) == {"oak", "elm", "ash"}
    assert np.array_equal(sample(good, cache=str(tmp_path)), first)
