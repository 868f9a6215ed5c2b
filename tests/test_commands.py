import json

import numpy as np
import pytest
import tiny
import torch
import transformers
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import seqreach
from seqreach.formats import Witnesses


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
    assert (metadata["format_version"], metadata["dtype"]) == ("1", "float32")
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
        (lambda a: None, {"format_version": "2"}, "upgrade seqreach"),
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
        (["-n", 2], "--text"),
    ],
)
def test_bad_cram_input(model_folder, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.txt").write_text("Too brief.")
    assert_refused(command("cram", model_folder, *arguments, "--out", "w.safetensors"), cause)
    assert [path.name for path in tmp_path.iterdir()] == ["short.txt"]


def test_cram_never_overwrites_another_kind_of_file(model_folder, command):
    weights = model_folder / "model.safetensors"
    assert_refused(command("cram", model_folder, "--random", 1, "-n", 2, "--out", weights), "kept")


def classifier(folder):
    config = tiny.network().config
    tiny.save(folder, transformers.AutoModelForSequenceClassification.from_config(config))


def without_tokenizer(folder):
    tiny.network().save_pretrained(folder)


def bidirectional(folder):
    tiny.save(folder, tiny.network("bert"))


def pickled(folder):
    (tiny.save(folder) / "model.safetensors").rename(folder / "pytorch_model.bin")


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


def test_limit_brackets_its_estimate(model_folder, command):
    status, out, _ = command("limit", model_folder, "--random", 6, "-m", 2, "--steps", 40, "--json")
    answer = json.loads(out)
    rates = [cell["accessibility"] for cell in answer["cells"]]
    assert status == 0 and max(rates) >= 0.5 >= min(rates)
    assert (answer["n50_low"] or 0) <= answer["n50"] <= (answer["n50_high"] or np.inf)
    assert f"n50: {answer['n50']:.4g}" in seqreach.display.limit(answer)


def test_bound_measures_a_model(model_folder, command):
    answer = json.loads(command("bound", model_folder, "--json")[1])
    # After a layer norm with unit gain, no coordinate can exceed √(d - 1).
    assert 2 < answer["radius"] < (tiny.DIM - 1) ** 0.5
    slopes = answer["slopes"]
    assert slopes["ellipsoid"] < slopes["ball"] and slopes["cone"] <= slopes["enclosing_cone"]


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
