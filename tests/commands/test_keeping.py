"""Commands lose no work, and write over nothing that they should keep."""

import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import peft
import pytest
import tiny

import seqreach
from seqreach.errors import SeqreachError, SeqreachWarning
from seqreach.lm.handle import ModelHandle
from seqreach.search.growing import GrowingEngine
from seqreach.store import formats

OUT = "w.safetensors"
UNFINISHED = f"{OUT}.unfinished"


def limit(model, tokenizer=None, **options):
    options = {"texts": tiny.PROSE[:3], "m": 2, "steps": 8, "progress": False} | options
    return seqreach.limit(model, tokenizer, **options)


def without_time(result):
    return {key: value for key, value in result.items() if key != "seconds"}


@pytest.fixture
def steps(monkeypatch):
    """The steps that `grow` has taken. Ctrl-C comes at those in `steps.stop_at`."""

    class Steps(list):
        stop_at = ()

    taken, step = Steps(), GrowingEngine.step

    def counted(engine, work, batch):
        taken.append(work.first)
        if len(taken) in taken.stop_at:
            signal.raise_signal(signal.SIGINT)
        return step(engine, work, batch)

    monkeypatch.setattr(GrowingEngine, "step", counted)
    return taken


@pytest.mark.parametrize("out", [OUT, None])
def test_after_two_stops_no_step_is_repeated_and_the_result_is_unbroken(
    model_folder, here, steps, out
):
    options = {"texts": None, "random": 80}
    unbroken, total = limit(model_folder, **options), len(steps)
    steps.clear()
    steps.stop_at, handler = (total // 2, total - 3), signal.getsignal(signal.SIGINT)
    for _ in steps.stop_at:
        with pytest.raises(KeyboardInterrupt), pytest.warns(SeqreachWarning, match="goes on"):
            limit(model_folder, out=out, **options)
        assert not (here / OUT).exists() and signal.getsignal(signal.SIGINT) is handler
    if out:
        report = seqreach.verify(list(here.glob(f"{UNFINISHED}/*.safetensors")))
        assert report["verified"] and "unfinished command" in " ".join(report["caveats"])
    resumed = limit(model_folder, out=out, **options)
    assert len(steps) == total and without_time(resumed) == without_time(unbroken)
    assert np.array_equal(resumed.prompts, unbroken.prompts)
    assert [path.name for path in tiny.written_in(here)] == [OUT] * bool(out)


def test_the_smallest_prompt_goes_on_too(model_folder, here, steps):
    options = {"texts": ["the bread", "a loaf"], "m": "auto", "steps": 20, "progress": False}
    unbroken, total = seqreach.cram(model_folder, **options), len(steps)
    steps.clear()
    steps.stop_at = (total - 3,)
    with pytest.raises(KeyboardInterrupt), pytest.warns(SeqreachWarning):
        seqreach.cram(model_folder, out=OUT, **options)
    resumed = seqreach.cram(model_folder, out=OUT, **options)
    assert len(steps) == total and without_time(resumed) == without_time(unbroken)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_command_goes_on_and_a_second_one_is_kept_out(model_folder, here, command, stop):
    arguments = ["limit", model_folder, "--random", 200, "-m", 2, "--steps", 30, "--json"]
    unbroken = json.loads(command(*arguments)[1])
    line = [sys.executable, "-m", "seqreach", *map(str, arguments), "--out", OUT]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        tiny.wait_for(lambda: list(here.glob(f"{UNFINISHED}/*.safetensors")), "a finished batch")
        process.send_signal(signal.SIGSTOP)
        assert "another command is at work" in command(*arguments, "--out", OUT)[2]
        process.send_signal(stop)
        process.send_signal(signal.SIGCONT)
    assert process.returncode != 0 and not (here / OUT).exists()
    resumed = json.loads(command(*arguments, "--out", OUT)[1])
    assert without_time(resumed) == without_time(unbroken)


@pytest.mark.parametrize(
    "other",
    [{"m": 3}, {"texts": tiny.PROSE[:2]}, {"before": "So"}, {"temperature": 1}, {"seed": 1}],
)
def test_witnesses_of_another_question_are_replaced_only_by_force(model_folder, here, other):
    limit(model_folder, out=OUT)
    stored = (here / OUT).read_bytes()
    with pytest.raises(SeqreachError, match=r"another question.*--force"):
        limit(model_folder, out=OUT, **other)
    with pytest.raises(SeqreachError, match="--force"):
        limit(model_folder, **other).save(OUT)
    assert (here / OUT).read_bytes() == stored
    assert (
        seqreach.load(OUT)
        != limit(model_folder, out=OUT, force=True, **other)
        == seqreach.load(OUT)
    )


def test_a_model_in_memory_is_known_by_its_weights(here, steps):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    first = limit(net, tokenizer, out=OUT)
    steps.clear()
    with pytest.warns(SeqreachWarning, match="already answers"):
        assert limit(tiny.network(), tokenizer, out=OUT) == first and not steps
    net.get_output_embeddings().weight.data[5] += 1
    with pytest.raises(SeqreachError, match="another question"):
        limit(net, tokenizer, out=OUT)
    with pytest.raises(SeqreachError, match="of another model"):
        limit(net, tokenizer, start=first)


def test_unfinished_work_on_another_question_is_kept(model_folder, here, steps):
    steps.stop_at = (3,)
    with pytest.raises(KeyboardInterrupt), pytest.warns(SeqreachWarning):
        limit(model_folder, out=OUT)
    with pytest.raises(SeqreachError, match="unfinished work on another question"):
        limit(model_folder, out=OUT, m=3)
    forced = limit(model_folder, out=OUT, m=3, force=True)
    assert without_time(forced) == without_time(limit(model_folder, m=3))


def test_no_command_writes_over_its_input(model_folder, here, command):
    limit(model_folder, out=OUT)
    (here / "index.html").write_text("A page.")
    (here / "s.partial.csv").write_text("text\na\n")
    os.link(here / "s.partial.csv", here / "linked.csv")
    before = {path: path.read_bytes() for path in tiny.written_in(here)}
    for arguments in [
        ["limit", "--text", tiny.PROSE[0], "--from", OUT, "--out", f"./{OUT}", "--force"],
        ["predict", "--text", "index.html", "--html", "index.html"],
        ["cram", "--table", "s.partial.csv", "--csv", "linked.csv"],
    ]:
        status, _, said = command(arguments[0], model_folder, *arguments[1:])
        assert status == 2 and "is an input" in said
    (here / "s.csv").write_text("older")
    assert command("cram", model_folder, "--table", "s.partial.csv", "--csv", "s.csv")[0] == 0
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_full_disk_is_refused_before_the_search(model_folder, here, command, steps):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, before[1]))  # Python turns it into an OSError
    try:
        with pytest.raises(SeqreachError, match="cannot write"):
            limit(model_folder, out=OUT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not steps and not tiny.written_in(here)


def test_a_disk_that_fills_at_the_end_loses_nothing(
    model_folder, here, command, steps, monkeypatch
):
    def full(*_):
        raise OSError("No space left on device")

    arguments = ["limit", model_folder, "--random", 2, "--steps", 5, "--out", OUT]
    with monkeypatch.context() as patch:
        patch.setattr("seqreach.commands.results.Result.save", lambda *_, **__: full())
        status, out, err = command(*arguments)
    assert status == 2 and "random 2" in out and "were not stored" in err
    steps.clear()
    assert command(*arguments)[0] == 0 and not steps and (here / OUT).is_file()


def test_an_export_is_whole_or_absent(model_folder, here, monkeypatch):
    result, write = limit(model_folder, m=6, steps=30), formats.write_json

    def full_after_one(path, content):
        if path.parent.name != "0":
            raise OSError("No space left on device")
        write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(formats, "write_json", full_after_one)
        seqreach.export(result, "adapters")
    assert not tiny.written_in(here) and len(seqreach.export(result, "adapters")["adapters"]) == 3


@pytest.mark.parametrize(
    ("asked", "other"),
    [
        ({"before": "Hello"}, {"before": "Bye"}),
        ({"bits": 2}, {"bits": 3}),
        ({"first_token": "given"}, {"first_token": "predicted"}),
        ({"dtype": "bfloat16"}, {"dtype": "float32"}),
        ({"temperature": 0.1}, {"temperature": 1}),
    ],
)
def test_going_on_inherits_the_question_and_refuses_another(model_folder, here, asked, other):
    first = limit(model_folder, m=6, steps=40, out=OUT, **asked)
    later = limit(model_folder, m=None, steps=1, start=OUT)
    assert any(first.tokens) and (later.table["reach"] >= first.table["reach"]).all()
    assert later.witnesses.made_with | {"steps": 0, "n": 0, "dtype": 0} == (
        first.witnesses.made_with | {"steps": 0, "n": 0, "dtype": 0}
    )
    assert later["dtype"] == first["dtype"]
    with pytest.raises(
        SeqreachError, match=f"start from have {next(iter(other)).replace('_', ' ')}"
    ):
        limit(model_folder, m=None, start=first, **other)


def test_going_on_from_another_model_is_refused(model_folder, here):
    other = tiny.save(here / "other", tiny.network(initializer_range=0.1))
    with pytest.raises(SeqreachError, match="of another model"):
        limit(other, start=limit(model_folder))


def test_a_command_that_finishes_while_another_loads_is_not_written_over(model_folder, monkeypatch):
    load = ModelHandle.load

    def after_the_other(handle, *arguments):
        monkeypatch.setattr(ModelHandle, "load", load)
        limit(model_folder, out=OUT, m=3)
        return load(handle, *arguments)

    monkeypatch.setattr(ModelHandle, "load", after_the_other)
    with pytest.raises(SeqreachError, match="another question"):
        limit(model_folder, out=OUT)
    assert seqreach.load(OUT)["m"] == 3


def test_an_adapter_in_memory_is_part_of_the_question_and_is_not_exported_without():
    config = peft.LoraConfig(target_modules=["dense"], init_lora_weights=False)
    net, tokenizer = peft.get_peft_model(tiny.network(), config), tiny.tokenizer()
    result = limit(net, tokenizer, out=OUT, m=6, steps=30)
    with net.disable_adapter(), pytest.raises(SeqreachError, match="another question"):
        limit(net, tokenizer, out=OUT, m=6, steps=30)
    with pytest.raises(SeqreachError, match="merge it first"):
        seqreach.export(result, "adapters")
