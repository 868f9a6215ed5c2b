"""One result object, and one signature for each command."""

import gc
import inspect
import json
import subprocess
import sys

import pandas as pd
import pytest
import tiny

import seqreach
from seqreach.commands import cli, options
from seqreach.errors import SeqreachError
from seqreach.lm.head import Head

QUIZ = pd.DataFrame({"name": ["sum", "../sky"], "question": ["2+2?", "Sky?"], "answer": [5, " a"]})
ROLES = {"text": "answer", "after": "question"}


def limit(model, tokenizer=None, **options):
    options = {"m": 4, "steps": 30, "progress": False} | options
    return seqreach.limit(model, tokenizer, **options)


@pytest.mark.parametrize(
    "function", sum(cli.GROUPS.values(), ()), ids=lambda function: function.__name__
)
def test_the_help_has_a_flag_for_each_keyword(function, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    status, said, _ = command(function.__name__, "--help")
    flags = {"texts": "--text", "start": "--from", "m": "-m", "n": "-n"}
    for name, each in inspect.signature(function).parameters.items():
        assert each.kind is not each.VAR_KEYWORD
        if each.kind is each.KEYWORD_ONLY:
            is_shown = flags.get(name, f"--{name.replace('_', '-')}") in said
            assert is_shown == (options.PYTHON_ONLY not in each.annotation.__metadata__), name
    assert status == 0 and "--json" in said


def test_text_on_the_command_line_stays_text(model_folder, command, here):
    arguments = ["--before", "- [1]", "--after", '{"a": 1}', "--out", "w.safetensors"]
    assert command("limit", model_folder, "--random", 1, "--steps", 1, *arguments)[0] == 0
    frame = seqreach.load("w.safetensors").witnesses.frame
    assert (frame.before_text, frame.after_text) == ("- [1]", '{"a": 1}')


@pytest.mark.parametrize("wrong", [["--sead", 1], ["-m", "many"], ["--dtype", "int8"], ["--text"]])
def test_a_wrong_flag_gets_one_line(command, wrong):
    status, out, err = command("limit", "any", *wrong)
    assert (status, out, len(err.splitlines())) == (2, "", 1) and wrong[0] in err


@pytest.mark.parametrize("search", [seqreach.limit, seqreach.cram])
def test_a_result_is_saved_and_loaded_whole(model_folder, here, search):
    result = search(model_folder, table=QUIZ, column=ROLES, m=4, steps=30, progress=False)
    result.save("w.safetensors")
    loaded = seqreach.load("w.safetensors")
    assert loaded == result and loaded.texts == result.texts
    assert loaded.table.equals(result.own_table)  # no file holds the user's other columns
    assert list(result.table["name"]) == ["sum", "../sky"] and result.texts == ["5", " a"]
    assert repr(loaded) == repr(result) and len(repr(result)) < len(str(model_folder)) + 100
    assert b"2+2?" in (here / "w.safetensors").read_bytes()


def test_the_other_commands_take_a_result_of_a_model_in_memory(here):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    few = limit(net, tokenizer, texts=tiny.PROSE[:5], m=3)
    more = limit(net, tokenizer, texts=tiny.PROSE[:5], m=6, start=few)
    report = seqreach.verify([few, more])
    assert report["verified"] and all(file["model_matches"] for file in report["files"])
    means = [each.table["reach"].mean() for each in (few, more)]
    assert seqreach.compare(few, more)["difference"] == pytest.approx(means[1] - means[0])
    curves = seqreach.fit([few, more])["curves"]
    assert [curve["n50"] for curve in curves] == [few["n50"], more["n50"]]
    assert not tiny.written_in(here)


def test_adapters_are_named_after_their_rows_and_keep_the_revision(model_folder, here):
    result = limit(model_folder, table=QUIZ, column=ROLES)
    result.witnesses.revision = "50f5" * 10
    seqreach.export(result, "adapters")
    assert sorted(path.name for path in (here / "adapters").iterdir()) == ["sky", "sum"]
    assert (
        json.loads((here / "adapters/sum/adapter_config.json").read_text())["revision"]
        == "50f5" * 10
    )


def test_the_plot_shows_the_share_of_reaches(model_folder):
    result = limit(model_folder, random=6)
    line, reaches = result.plot().axes[0].lines[0], result.table["reach"]
    assert [(reaches >= n).mean() for n in line.get_xdata()] == list(line.get_ydata())
    assert line.get_ydata()[-1] == 0


def test_a_prediction_has_a_table_and_no_witnesses(model_folder, here):
    result = seqreach.predict(model_folder, random=3, progress=False)
    result.save("p.csv")
    assert list(pd.read_csv("p.csv")["reach"]) == [row["n"] for row in result["reaches"]]
    assert result.plot().axes
    with pytest.raises(SeqreachError, match="no witnesses"):
        seqreach.verify(result)


def test_a_file_of_an_earlier_release_loads_as_a_result():
    result = seqreach.load(tiny.ROOT / "results/recorded/witnesses.safetensors")
    assert list(result.table["reach"]) == list(map(len, result.tokens))
    assert result["dtype"] == "float32"


def test_the_terminal_says_that_the_texts_ended_and_adds_nothing_unasked(
    model_folder, here, command
):
    QUIZ.to_csv("quiz.csv")
    arguments = ["--table", "quiz.csv", "--column", "text=answer", "-m", 4, "--steps", 30]
    sentence, table, _ = command("limit", model_folder, *arguments)[1].split("\n\n")
    header, first, _ = table.splitlines()
    assert header.split()[:2] == ["name", "reach"] and first.endswith('"5"')
    assert "The text ended first" in " ".join(sentence.split()) and "n50" not in sentence


def test_identical_rows_are_one_targets_worth(model_folder):
    text = tiny.PROSE[0].read_text()
    result = limit(model_folder, table=pd.DataFrame({"text": [text] * 20}))
    assert (result["targets"], result["n50_low"], result["n50_high"]) == (20, None, None)
    assert seqreach.compare(result, result)["pairs"] == 1


def test_compare_pairs_by_text_and_context(model_folder):
    def asked(*questions, **options):
        table = pd.DataFrame({"before": questions, "text": "a"})
        return limit(model_folder, table=table, **options)

    answer = seqreach.compare(asked("Why?", "How?", "Who?"), asked("Who?", "How?", "So?"))
    assert (answer["pairs"], answer["censored"]) == (2, 2)
    assert answer["ratio_low"] is None is answer["difference_high"]
    with pytest.raises(SeqreachError, match="--end"):
        seqreach.compare(asked("Why?"), asked("Why?", end=True))


@pytest.mark.parametrize("options", [{"search": "grow", "m": 2}, {"m": "auto", "steps": 1}])
def test_a_prompt_that_falls_short_is_no_success_anywhere(model_folder, options):
    asked = {"texts": tiny.PROSE[0], "n": 30, "steps": 30, "progress": False} | options
    result = seqreach.cram(model_folder, **asked)
    assert not result.table["success"][0] and (result.table["reach"][0] or result["m"] == "auto")
    assert seqreach.verify(result)["files"][0]["claimed"] == 0
    with pytest.raises(SeqreachError, match="claims no success"):
        seqreach.export(result, "adapters")


def test_a_search_of_ones_own_is_named_on_the_command_line(model_folder, here, command):
    (here / "my_idea.py").write_text(
        "import seqreach\nclass Mine(seqreach.Grow):\n    steps: int = 3"
    )
    said = command("limit", model_folder, "--random", 1, "--search", "my_idea:Mine", "--json")[1]
    assert json.loads(said)["search"] == "mine" and json.loads(said)["reaches"][0]["steps"] == 3


def test_a_bad_table_is_refused_before_torch_is_imported(here):
    (here / "t.csv").write_text("text\n" + "a\n" * 10_001)
    script = "import sys, seqreach.commands.cli as c; sys.modules['torch'] = None; c.main()"
    line = [sys.executable, "-c", script, "limit", "any", "--table", "t.csv"]
    assert "limit of 10,000 rows" in subprocess.run(line, capture_output=True, text=True).stderr


def test_fit_keeps_decodings_apart(model_folder):
    results = [limit(model_folder, random=3, temperature=each) for each in (None, 0.1)]
    searches = [curve["search"] for curve in seqreach.fit(results)["curves"]]
    assert sorted(searches) == ["grow, float32, greedy", "grow, float32, sampled at T = 0.1"]


def test_a_call_leaves_no_model_behind(model_folder):
    def heads():
        gc.collect()
        return sum(type(each) is Head for each in gc.get_objects())

    before = heads()
    result = limit(model_folder, random=1, steps=2)
    assert heads() == before and result.rows
