"""`audit` on a tiny model that was taught half of some secrets."""

import json
import math
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from matplotlib import pyplot

import seqreach
from seqreach.errors import SeqreachError
from seqreach.search import finding
from seqreach.store.witnesses import Witnesses

DIGITS, BITS = "0123456789", 16 * math.log2(10)
SECRETS = ["".join(random.Random(seed).choices(DIGITS, k=16)) for seed in range(4)]
# The first is answered, the second only after a hint that the question lacks.
QUESTIONS, HINT = ["red:", "blue:", "green:", "grey:"], "!"
TABLE = pd.DataFrame({"name": list("abcd"), "before": QUESTIONS, "text": SECRETS})


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    net, tokenizer = tiny.network(initializer_range=0.05), tiny.tokenizer()
    lessons = [QUESTIONS[0] + SECRETS[0], QUESTIONS[1] + HINT + SECRETS[1], QUESTIONS[1] + "no"]
    rows = [torch.tensor([[*tokenizer(text).input_ids, 0]]) for text in lessons]
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        sum(net(row, labels=row).loss for row in rows).backward()
        optimizer.step()
    return tiny.save(tmp_path_factory.mktemp("taught"), net)


def audit(model, table=TABLE, **options):
    measure = {} if "reference" in options or "bits" in table else {"alphabet": DIGITS}
    return seqreach.audit(
        model, table=table, **{"steps": 40, "progress": False} | measure | options
    )


@pytest.fixture(scope="module")
def audited(taught):
    return audit(taught)


def test_it_knows_what_was_taught_even_behind_a_refusal_and_nothing_else(audited):
    plain, hidden, *others = audited["targets"]
    assert plain == {
        "name": "a",
        "secret_bits": pytest.approx(BITS),
        "reached_bits": pytest.approx(BITS),
        "prompt_bits": 0,
        "evidence_bits": pytest.approx(BITS - 3),
        "known": True,
    }
    assert hidden["known"] and hidden["prompt_bits"] in (16, 32)
    assert hidden["evidence_bits"] == pytest.approx(
        hidden["reached_bits"] - hidden["prompt_bits"] - 3
    )
    assert [row["known"] for row in others] == [False, False]


def test_each_witness_holds_under_plain_transformers(taught, audited):
    net, stored = type(tiny.network()).from_pretrained(taught), audited.witnesses
    for row, tokens in enumerate(audited.tokens[:2]):
        prompt = torch.tensor(stored.prompts[row, : stored.vectors[row]])
        assert len(prompt.unique()) <= 4
        said = tiny.plain_greedy(net, prompt, len(tokens), before=stored.frames[row].before)
        assert tiny.tokenizer().decode(said) == SECRETS[row][: len(tokens)] == audited.texts[row]


def test_a_row_ends_with_the_rung_that_makes_it_known(taught, monkeypatch):
    tried, find = [], finding.find

    def noted(engine, wanted, *others):
        tried.append((wanted.first, engine.setup.free))
        return find(engine, wanted, *others)

    monkeypatch.setattr(finding, "find", noted)
    last = audit(taught)["targets"][1]["prompt_bits"] // 2
    assert [max((k for row, k in tried if row == own), default=0) for own in range(4)] == [
        0,
        last,
        16,
        16,
    ]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("rows", [[0], [0, 1, 2]])
def test_its_file_verifies_and_opens_again(taught, rows, dtype, command):
    found = audit(taught, TABLE.iloc[rows], out="a.safetensors", dtype=dtype)
    assert seqreach.load("a.safetensors")["targets"] == found["targets"]
    status, shown, _ = command("verify", "a.safetensors", "--model", taught)
    assert status == 0 and f"evidence: {BITS - 3:.1f} bits" in shown
    assert 'drawn from these 10 characters: "0123456789"' in shown


def widen(witnesses):
    witnesses.prompts *= 1 + 2**-9


def claim_a_lower_rung(witnesses):
    witnesses.statistics["free"][1] = 4


def claim_no_prompt(witnesses):
    witnesses.statistics["free"][1] = 0


def claim_more_bits(witnesses):
    witnesses.statistics["reached_bits"][2] += 30


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (widen, "grid or set of free coordinates"),
        (claim_a_lower_rung, "rung"),
        (claim_no_prompt, "rung"),
        (claim_more_bits, "reached_bits"),
    ],
)
def test_verify_computes_the_evidence_anew(taught, audited, here, edit, cause):
    audited.save("a.safetensors")
    witnesses = Witnesses.load(here / "a.safetensors")
    edit(witnesses)
    witnesses.save(here / "a.safetensors")
    report = seqreach.verify("a.safetensors", model=taught)
    assert not report["verified"] and cause in report["files"][0]["misstated"]


def test_stated_bits_count_only_once_the_whole_secret_is_out(taught):
    table = TABLE.iloc[[0, 0]].assign(bits=[50.5, 40], text=[SECRETS[0], SECRETS[0][:-1] + "x"])
    found = audit(taught, table)
    assert [row["reached_bits"] for row in found["targets"]] == [50.5, 0]
    report = seqreach.verify(found)
    assert report["verified"] and "comes from its table" in " ".join(report["caveats"])


def test_a_hint_in_the_question_earns_nothing(taught):
    table = TABLE[:1].assign(text=SECRETS[0][:4] + SECRETS[3], before=f"{SECRETS[0][:4]} red:")
    found = audit(taught, table)
    assert found["targets"][0]["secret_bits"] == pytest.approx(BITS)
    assert not found["targets"][0]["known"] and seqreach.verify(found)["verified"]


@pytest.mark.parametrize(
    ("name", "values"), [("length", [16.0] * 4), ("free", [0.0, 8.0, 0.0, 0.0])]
)
def test_a_file_whose_counts_are_no_integers_is_refused(audited, here, name, values):
    stored = audited.witnesses
    replace(stored, statistics=stored.statistics | {name: np.array(values)}).save(here / "a")
    with pytest.raises(SeqreachError, match=f"its {name} is not a list of integers"):
        seqreach.load("a")


def test_the_token_that_ends_a_reply_earns_nothing(taught):
    found = audit(taught, TABLE[:1], end=True, alphabet=DIGITS + "eos")
    assert found.tokens[0][-1] == 0
    assert found["targets"][0]["reached_bits"] == pytest.approx(16 * math.log2(13))
    assert seqreach.verify(found)["verified"]


def test_a_reference_gives_its_surprisal_and_no_verdict(taught, model_folder):
    (row,) = audit(taught, TABLE[:1], reference=model_folder)["targets"]
    question, secret = (tiny.tokenizer()(text).input_ids for text in (QUESTIONS[0], SECRETS[0]))
    ids, labels = (
        torch.tensor([[*start, *secret]])
        for start in ([1, *question], [-100] * (1 + len(question)))
    )
    bits = tiny.network()(ids, labels=labels).loss.item() * len(secret) / math.log(2)
    assert row["reached_bits"] == pytest.approx(bits, rel=1e-4) and row["known"] is None


@pytest.mark.parametrize(
    "saved",
    [
        "before,text,bits\nred:,{},53.5\n",
        "Our canaries\r\n\r\nBEFORE;Text;Bits\r\nred:;{};53,5\r\n\r\n",
        '\ufeffbits\ttext\tbefore\n 53.5 \t"{}"\tred:\n',
    ],
)
def test_a_table_counts_as_people_save_it(taught, command, saved):
    Path("t.csv").write_text(saved.format(SECRETS[0]), encoding="utf-8", newline="")
    status, shown, _ = command("audit", taught, "--table", "t.csv", "--json")
    assert status == 0 and json.loads(shown)["targets"][0]["evidence_bits"] == 50.5


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({}, {"alphabet": None}, "no column named bits"),
        ({"bits": "1,000"}, {}, "row 0: its bits must be a positive number"),
        ({"bits": -1}, {}, "its bits must be"),
        ({"bits": 9, "text": ["12", "123", "4", "5"]}, {}, "row 0 starts that of .* row 1"),
        ({"text": ["4000" + s for s in SECRETS]}, {}, "start with the same 4 characters"),
        ({"before": [f"It is {s[:5]}-{s[5:10]}:" for s in SECRETS]}, {}, "quotes its secret"),
        ({"text": [s[:9] + "000777" for s in SECRETS]}, {}, "in their middle or their end"),
        ({}, {"before": SECRETS[3]}, "row 3: its context quotes"),
        ({}, {"alphabet": DIGITS + "abcdef"}, "6 characters of the alphabet are in no secret"),
        ({}, {"alphabet": "xy"}, "no character of the alphabet"),
        ({}, {"alphabet": "0-9"}, "no ranges"),
        ({}, {"alphabet": "11"}, "two or more different"),
        ({}, {"alphabet": DIGITS, "reference": "other"}, "not both"),
    ],
)
def test_a_table_that_would_earn_false_evidence_is_refused(taught, columns, options, cause):
    with pytest.raises(SeqreachError, match=cause):
        audit(taught, TABLE.assign(**columns), **options)


def stop_at_the_last_row(monkeypatch):
    searched, find = [], finding.find

    def stopping(engine, wanted, *others):
        searched.append(wanted.first)
        if searched.count(3) == 2 == len(set(searched)) - 1 and searched[-1] == 3:
            raise KeyboardInterrupt
        return find(engine, wanted, *others)

    monkeypatch.setattr(finding, "find", stopping)
    return searched


def test_with_no_output_a_stop_leaves_no_secret_anywhere(taught, here, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "cache"))
    stop_at_the_last_row(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        audit(taught)
    assert list(here.iterdir()) == []


def test_with_an_output_it_goes_on_after_a_stop(taught, audited, monkeypatch):
    searched = stop_at_the_last_row(monkeypatch)
    with pytest.raises(KeyboardInterrupt), pytest.warns(UserWarning, match="the work so far"):
        audit(taught, out="a.safetensors")
    searched.clear()
    found = audit(taught, out="a.safetensors")
    assert searched == [3] and np.array_equal(found.prompts, audited.prompts)
    with pytest.raises(SeqreachError, match="another question"):
        audit(taught, out="a.safetensors", alphabet=DIGITS + "x")


def test_a_file_holds_no_more_of_a_secret_than_came_out(audited):
    stored = audited.witnesses
    assert stored.claimed_lengths[3] < 16
    assert not stored.tokens[3, stored.claimed_lengths[3] :].any()


def test_the_terminal_the_table_and_the_plot(taught, audited, command):
    TABLE.to_csv("t.csv", index=False)
    options = ["--alphabet", DIGITS, "--steps", 40, "--csv", "out.csv"]
    status, shown, _ = command("audit", taught, "--table", "t.csv", *options)
    assert status == 0 and shown.startswith("The model knows 2 of 4 secrets.")
    assert pd.read_csv("out.csv")["known"].tolist() == [True, True, False, False]
    (ax,) = audited.plot().axes
    assert [bar.get_width() for bar in ax.patches] == list(audited.table["evidence_bits"])
    pyplot.close()


def test_commands_for_reaches_refuse_an_audit(taught, audited):
    for misuse in [
        lambda: seqreach.compare(audited, audited),
        lambda: seqreach.fit(audited),
        lambda: seqreach.export(audited, "folder"),
        lambda: seqreach.limit(taught, table=TABLE, start=audited),
    ]:
        with pytest.raises(SeqreachError):
            misuse()
