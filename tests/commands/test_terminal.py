"""What people read: a sentence first, and tables that fit 80 columns under their own names."""

import pandas as pd
import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from seqreach.commands import terminal

NAMES = ["short", "a [bold]name[/bold] that goes on and on, " * 3, "名前" * 30]


def test_one_text_is_answered_with_how_far_why_and_what_next(model_folder, command):
    text = tiny.PROSE[0]
    length = len(tiny.tokenizer()(text.read_text()).input_ids)
    _, said, _ = command("limit", model_folder, "--text", text, "-m", 3, "--steps", 20)
    first, table, emitted, _ = said.split("\n\n")
    reach = table.split("\n")[1].split()[1]
    assert " ".join(first.split()) == (
        f"Reached {reach} of {length} tokens. The steps ran out; --steps auto may go further."
    )
    assert emitted.startswith(f'It emits: "{text.read_text()[:1]}') and "log10" not in said


@pytest.mark.parametrize(
    "words",
    [
        ["limit", "--steps", 5],
        ["limit", "--search", "tuned", "--steps", 3],
        ["cram", "-n", 5, "--steps", 5],
        ["cram", "-n", 2, "--steps", 5, "-m", "auto"],
        ["predict"],
        ["prove"],
    ],
    ids=lambda words: " ".join(map(str, words)),
)
def test_an_answer_starts_with_a_sentence_and_fits(model_folder, command, words):
    texts = [path.read_text()[:80] for path in tiny.PROSE[:3]]
    pd.DataFrame({"id": NAMES, "text": texts}).to_csv("t.csv", index=False)
    status, said, _ = command(
        words[0], model_folder, "--table", "t.csv", "--column", "name=id", *words[1:]
    )
    assert status == 0 and said.split("\n\n")[0].endswith(".")
    assert max(map(cell_len, said.splitlines())) <= 80
    assert "\nshort " in said and "[bold]" in said and said.count("名") == 30


@given(st.lists(st.tuples(st.text(max_size=120), st.text(max_size=200)), min_size=1, max_size=4))
def test_any_table_fits_and_holds_nothing_that_steers_a_terminal(pairs):
    rows = [{"name": name, "reach": 1234, "text": text} for name, text in pairs]
    lines = terminal.table(rows, cut="text").split("\n")
    assert max(map(cell_len, lines)) <= 80 and all(line.isprintable() for line in lines)
    assert sum("1234" in line for line in lines) >= len(rows)


def test_help_groups_the_commands_by_what_they_are_for(command):
    said = command("--help")[1]
    order = ["Measure a model", "limit", "audit", "Check and use", "verify", "Reproduce", "plan"]
    places = [said.index(f" {word} ") for word in order]
    assert places == sorted(places)
