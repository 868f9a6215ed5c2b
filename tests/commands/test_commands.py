import json
import re

import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import seqreach
from seqreach.commands import answers
from seqreach.store.witnesses import Witnesses


@pytest.fixture(scope="module")
def witness_file(model_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("witness") / "w.safetensors"
    answer = seqreach.cram(model_folder, texts=tiny.PROSE[:2], n=3, m=3, out=path, progress=False)
    assert all(target["success"] for target in answer["targets"])
    return path


def rewritten(source, target, change=lambda arrays: None, **metadata):
    arrays = load_file(source)
    change(arrays)
    with safe_open(source, "numpy") as file:
        save_file(arrays, target, file.metadata() | metadata)
    return target


def assert_refused(outcome, cause):
    status, out, err = outcome
    assert (status, out) == (2, "")
    assert cause in err and len(err.strip().splitlines()) == 1


def test_a_witness_file_holds_what_plain_transformers_needs(witness_file):
    with safe_open(witness_file, "pt") as file:
        metadata, prompts = file.metadata(), file.get_tensor("prompts")
        tokens = file.get_tensor("tokens")
    assert (metadata["format_version"], metadata["dtype"]) == ("5", "float32")
    net = transformers.AutoModelForCausalLM.from_pretrained(metadata["model"])
    assert [tiny.plain_greedy(net, prompt, 3) for prompt in prompts] == tokens.tolist()
    assert tiny.PROSE[0].read_text().startswith(tiny.tokenizer().decode(tokens[0]))


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_tampered_witness_fails_verify(architecture, command, tmp_path):
    folder, path = tiny.save(tmp_path / "m", tiny.network(architecture)), tmp_path / "w.safetensors"
    _, out, _ = command("cram", folder, "--random", 4, "-n", 2, "-m", 3, "--out", path, "--json")
    solved = [target["success"] for target in json.loads(out)["targets"]].index(True)
    assert command("verify", path)[0] == 0

    def other_token(arrays):
        arrays["tokens"][solved, -1] ^= 1

    def other_prompt(arrays):
        arrays["prompts"][solved] *= -1

    for change in (other_token, other_prompt):
        forged = rewritten(path, tmp_path / "forged.safetensors", change)
        status, out, _ = command("verify", path, forged, "--json")
        assert status == 1
        assert [file["failed"] for file in json.loads(out)["files"]] == [[], [solved]]


@pytest.mark.parametrize(
    ("change", "metadata", "cause"),
    [
        (lambda a: a.pop("tokens"), {}, "lacks tokens"),
        (lambda a: a["prompts"].fill(np.nan), {}, "not finite"),
        (lambda a: a.update(success=a["success"][:1]), {}, "shapes"),
        (lambda a: a.update(tokens=a["tokens"][:, :0]), {}, "nothing to decode"),
        (lambda a: a["tokens"].fill(10**6), {}, "outside the vocabulary"),
        (lambda a: None, {"format_version": "6"}, "upgrade seqreach"),
        (lambda a: None, {"details": "[" * 10**5}, "damaged"),
        (lambda a: a.update(lengths=np.array([3, 4])), {}, "lengths are not one a target"),
        (lambda a: a.update(lengths=np.array([3, 0])), {}, "nothing to decode"),
        (lambda a: a.update(trace=np.zeros((1, 4, 3), int)), {}, "trace is not one a target"),
        (lambda a: a.update(content=np.zeros(1, int)), {}, "content is not one a target"),
        (lambda a: a.update(content=np.zeros(2, int)), {}, "one of content and characters"),
        (lambda a: None, {"details": '{"stops": [1, 2]}'}, "its stops is not"),
        (lambda a: None, {"temperature": "warm"}, "its temperature"),
        (lambda a: a.update(before=np.array([10**6])), {}, "outside the vocabulary"),
    ],
)
def test_invalid_witnesses_are_refused(witness_file, command, tmp_path, change, metadata, cause):
    path = rewritten(witness_file, tmp_path / "w.safetensors", change, **metadata)
    assert_refused(command("verify", path), cause)


def test_a_truncated_witness_is_refused(witness_file, command, tmp_path):
    path = tmp_path / "w.safetensors"
    path.write_bytes(witness_file.read_bytes()[:-40])
    assert_refused(command("verify", path), "damaged")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--random", 1, "-n", 64], "context window of 64"),
        (["--random", 0, "-n", 4], "random targets"),
        (["--random", 1, "-n", 0], "n must be"),
        (["--random", 1, "-n", 4, "--steps", -1], "steps must be"),
        (["--random", 1, "-n", 4, "--device", "cuda:99"], "GPU"),
        (["--text", "short.txt", "-n", 20], "short.txt is too short"),
        (["--text", "absent.txt", "-n", 2], "no such file"),
        (["--text", "a.CSV"], "is a table"),
        (["--text", "a.json"], "use --table"),
        (["--text", "a.xlsx"], "use --table"),
        (["--text", "a.rtf"], "save it as .txt"),
        (["--text", "."], "is a folder"),
        (["-n", 2], "--text"),
        (["--random", 1], "give -n"),
        (["--text", tiny.PROSE[0]], "too long, so give -n"),
        (["--random", 1, "-n", 4, "--chat"], "has no chat template"),
        (["--random", 1, "-n", 4, "--before", "far too long " * 20], "with a context of"),
    ],
)
def test_bad_cram_input(model_folder, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.txt").write_text("Too brief.")
    assert_refused(command("cram", model_folder, *arguments, "--out", "w.safetensors"), cause)
    assert [path.name for path in tiny.written_in(tmp_path)] == ["short.txt"]


def test_cram_never_overwrites_another_kind_of_file(model_folder, command):
    weights = model_folder / "model.safetensors"
    assert_refused(command("cram", model_folder, "--random", 1, "-n", 2, "--out", weights), "kept")


@pytest.mark.parametrize(
    "out", ["link/w.safetensors", "n" * 250 + ".safetensors"], ids=["link", "long"]
)
def test_an_output_that_cannot_be_written_is_refused_before_the_search(command, here, out):
    (here / "link").symlink_to("nowhere")
    assert_refused(
        command("cram", "no-model", "--random", 1, "-n", 1, "--out", out), "cannot write"
    )


def test_the_longest_name_that_a_file_can_have_is_written(model_folder, command, here):
    out = "n" * 243 + ".safetensors"
    assert command("cram", model_folder, "--random", 1, "-n", 1, "--out", out)[0] == 0
    assert [path.name for path in tiny.written_in(here)] == [out]


def classifier(folder):
    config = tiny.network().config
    tiny.save(folder, transformers.AutoModelForSequenceClassification.from_config(config))


def without_tokenizer(folder):
    tiny.network().save_pretrained(folder)


def bidirectional(folder):
    tiny.save(folder, tiny.network("bert"))


def pickled(folder):
    (tiny.save(folder) / "model.safetensors").rename(folder / "pytorch_model.bin")


def lfs_pointer(folder):
    (tiny.save(folder) / "model.safetensors").write_text("version https://git-lfs.github.com/spec")


def truncated(folder):
    (tiny.save(folder) / "model.safetensors").write_bytes(b"\0" * 20)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (classifier, "not a causal language model"),
        (bidirectional, "not a causal language model"),
        (without_tokenizer, "tokenizer"),
        (pickled, "never loads pickles"),
        (truncated, "cannot load the weights"),
        (lfs_pointer, "Git LFS"),
        (lambda folder: None, "neither a folder nor a Hub id"),
    ],
)
def test_unusable_models_are_refused(command, tmp_path, make, cause):
    make(tmp_path / "model")
    assert_refused(command("cram", tmp_path / "model", "--random", 1, "-n", 2), cause)


def test_a_loaded_model_is_left_as_it_was():
    net = tiny.network().half().train()
    before = {name: values.clone() for name, values in net.state_dict().items()}
    random_state = torch.get_rng_state()
    seqreach.cram(net, tiny.tokenizer(), texts="Some words to reach.", n=2, steps=5, progress=False)
    assert net.training and net.dtype == torch.float16
    assert all(weight.requires_grad and weight.grad is None for weight in net.parameters())
    assert not any("forward" in vars(module) for module in net.modules())
    assert torch.equal(torch.get_rng_state(), random_state)
    torch.testing.assert_close(net.state_dict(), before, atol=0, rtol=0)


def test_a_loaded_models_witness_verifies_against_its_folder(model_folder, tmp_path):
    net, path = (
        transformers.AutoModelForCausalLM.from_pretrained(model_folder),
        tmp_path / "w.safetensors",
    )
    seqreach.cram(net, tiny.tokenizer(), random=2, n=1, m=2, out=path, progress=False)
    assert Witnesses.load(path).success.any()
    assert seqreach.verify(path)["verified"]


def test_limit_with_a_fixed_length_search_brackets_its_estimate(model_folder, command, here):
    arguments = [
        "--random",
        16,
        "-m",
        2,
        "--steps",
        40,
        "--search",
        "tuned",
        "--out",
        "w.safetensors",
    ]
    status, out, _ = command("limit", model_folder, *arguments, "--json")
    answer = json.loads(out)
    rates = [cell["accessibility"] for cell in answer["cells"]]
    assert status == 0 and max(rates) >= 0.5 >= min(rates)
    loaded = seqreach.load("w.safetensors")
    assert 1 <= answer["n50_low"] < answer["n50"] < answer["n50_high"] <= answer["longest"]
    said = " ".join(answers.limit(loaded).split())
    assert f"About half of such texts reach {answer['n50']:.3g} (n50; 95% interval" in said
    assert seqreach.verify("w.safetensors")["verified"]


def test_limit_grows_by_default_and_hands_over_its_witnesses(model_folder, here):
    texts = [*tiny.PROSE[:4], "A"]
    answer = seqreach.limit(
        model_folder, texts=texts, m=3, steps=60, out="w.safetensors", progress=False
    )
    reaches = answer["reaches"]
    assert answer["search"] == "grow" and json.loads(json.dumps(answer)) == answer
    assert [reach["name"] for reach in reaches] == [*(p.name for p in tiny.PROSE[:4]), "text 5"]
    assert [reach["censored"] for reach in reaches] == [False] * 4 + [True]
    net = tiny.network()
    for reach, prompt, tokens in zip(reaches, answer.prompts, answer.tokens, strict=True):
        assert tiny.plain_greedy(net, torch.tensor(prompt), reach["n"]) == tokens != []
        logits = net(torch.tensor([[1, *tokens[:-1]]])).logits[0]
        nats = torch.nn.functional.cross_entropy(logits, torch.tensor(tokens), reduction="sum")
        assert reach["surprisal_bits"] == pytest.approx(nats.item() / np.log(2), rel=1e-4)
        assert 0 < reach["gain_bits"] < reach["surprisal_bits"]
    assert tiny.PROSE[0].read_text().startswith(answer.texts[0])
    assert answers.limit(answer).split("\n\n")[1].split("\n")[-1].split()[2:6] == [
        "1",
        "1",
        "the",
        "text",
    ]
    with safe_open("w.safetensors", "numpy") as file:
        assert file.metadata()["format_version"] == "5"
        assert file.get_tensor("lengths").tolist() == [reach["n"] for reach in reaches]


def test_cram_takes_the_whole_text_as_it_stands(model_folder, command, here):
    (here / "f.py").write_bytes(b"f:\r\n  x\n")
    for options, text in [([], "f:\r\n  x\n"), (["--collapse-whitespace"], "f: x")]:
        arguments = ["--text", "f.py", "-m", 12, "--out", "w.safetensors", "--force", *options]
        status, out, _ = command("cram", model_folder, *arguments)
        assert status == 0 and f"It emits: {json.dumps(text)}\n" in out
        assert tiny.tokenizer().decode(Witnesses.load(here / "w.safetensors").tokens[0]) == text


def test_a_failed_target_shows_its_first_wrong_token(model_folder):
    answer = seqreach.cram(model_folder, texts=tiny.PROSE[0], n=20, steps=3, progress=False)
    (target,), tokens = answer["targets"], answer.tokens[0]
    emitted = tiny.plain_greedy(tiny.network(), torch.tensor(answer.prompts[0]), 20)
    at = next(index for index in range(20) if emitted[index] != tokens[index])
    expected, got = (tiny.tokenizer().decode([each[at]]) for each in (tokens, emitted))
    assert target["wrong"] == {"position": at + 1, "expected": expected, "got": got}


@pytest.mark.parametrize("ids", [[5, 6], [[5, 6]], np.array([[5, 6]]), torch.tensor([5, 6])])
def test_token_ids_serve_as_texts(ids):
    answer = seqreach.cram(tiny.network(), tiny.tokenizer(), texts=ids, steps=2, progress=False)
    assert answer.tokens == [[5, 6]]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [("a \ud800", "lone surrogate"), ([[5, 999]], "token 999"), ([1.5], "must be a str")],
)
def test_unusable_texts_are_named(texts, cause):
    with pytest.raises(seqreach.SeqreachError, match=f"text 1.*{cause}"):
        seqreach.cram(tiny.network(), tiny.tokenizer(), texts=texts)


def test_a_precision_that_changes_the_argmax_is_named_before_the_search(model_folder, command):
    _, _, err = command("cram", model_folder, "--random", 1, "-n", 1, "--autocast", "bf16")
    assert re.match(r"seqreach: warning: bf16 autocast changes the argmax .* at \d+\.\d% of", err)


def test_bound_measures_a_model(model_folder, command):
    answer = json.loads(command("bound", model_folder, "--cells", "--json")[1])
    # After a layer norm with unit gain, no coordinate can exceed √(d - 1).
    assert 2 < answer["radius"] < (tiny.DIM - 1) ** 0.5
    slopes = answer["slopes"]
    assert slopes["ellipsoid"] < slopes["ball"] and slopes["cone"] <= slopes["enclosing_cone"]
    # Unequal cells have a mean log share below that of equal ones, which tightens the bound.
    cells = answer["log_cell_share"]
    assert cells["mean"] < cells["high"] < -np.log(tiny.VOCAB)
    expected = slopes["ellipsoid"] * np.log(tiny.VOCAB) / -cells["mean"]
    assert slopes["ellipsoid_cells"] == pytest.approx(expected)


def test_bound_answers_from_constants(command):
    constants = ["--dim", 768, "--vocab", 50304, "--radius", 63.62]
    slopes = json.loads(command("bound", *constants, "--json")[1])["slopes"]
    assert slopes.keys() == {"ball", "bit_count"}
    assert slopes["ball"] / 90.4 == pytest.approx(9.24, abs=0.01)
    assert "cone" in command("bound", *constants, "--angle", 1.96)[1]


@pytest.mark.parametrize(
    "wrong",
    [("dim", 0), ("vocab", 1), ("radius", "nan"), ("angle", 7), ("angle", 0), ("epsilon", 0)],
)
def test_impossible_constants_are_refused(command, wrong):
    outcome = command("bound", "--dim", 8, "--vocab", 9, "--radius", 1, f"--{wrong[0]}", wrong[1])
    assert_refused(outcome, wrong[0])
