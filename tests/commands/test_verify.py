"""`verify` must say all that weakens a witness."""

import json
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch

import seqreach
from seqreach.store.witnesses import Witnesses

SUCCESS = "Every claimed success decodes"


@pytest.fixture(scope="module")
def sound(model_folder):
    answer = seqreach.cram(model_folder, texts=tiny.PROSE[:2], n=3, m=3, progress=False)
    assert answer.witnesses.success.all()
    return answer.witnesses


@pytest.fixture
def verify(command, here):
    def run(witnesses, *options):
        witnesses.save(here / "w.safetensors")
        return command("verify", "w.safetensors", *options)[:2]

    return run


def test_it_shows_the_model_each_text_and_its_smallest_margin(sound, verify):
    status, out = verify(sound)
    assert status == 0 and SUCCESS in out and f"at {sound.revision}: as the file says" in out
    assert (
        json.dumps(tiny.tokenizer().decode(sound.tokens[1])) in out
        and "survives a move by ε" in out
    )
    net, tokens = tiny.network(), torch.tensor(sound.tokens[0])
    inputs = torch.cat([torch.tensor(sound.prompts[0]), net.get_input_embeddings()(tokens[:-1])])
    leads = -net(inputs_embeds=inputs[None]).logits[0, 2:].topk(2).values.diff()
    text = json.loads(verify(sound, "--json")[1])["files"][0]["texts"][0]
    assert text["n"] == 3 and text["margin"] == pytest.approx(leads.min().item(), abs=1e-4)


def test_a_folder_cannot_pass_for_the_hubs_model(sound, verify, here):
    tiny.save(here / "EleutherAI/pythia-160m")
    status, out = verify(replace(sound, model="EleutherAI/pythia-160m", revision="50f5" * 10))
    assert status == 1 and SUCCESS not in out and "NOT the file's" in out and "local-" in out


def test_a_changed_model_is_named_whether_or_not_it_still_decodes(sound, verify, here):
    (tiny.save(here / "same") / "notes.txt").write_text("only the hash differs")
    tiny.save(here / "retrained", tiny.network(intermediate_size=48))
    for folder in ("same", "retrained"):
        status, out = verify(replace(sound, model=folder))
        assert status == 1 and "the model differs from the one that the file names" in out
    assert "first wrong token: number" in out
    status, out = verify(sound, "--model", "same")  # the user asked for this one
    assert status == 0 and SUCCESS not in out and "the model differs" in out


def test_a_file_without_a_success_proves_nothing(sound, verify):
    status, out = verify(replace(sound, success=np.zeros(2, bool)))
    assert status == 1 and "claims no success" in out


def test_copies_of_one_witness_count_once(sound, verify):
    copies = {name: getattr(sound, name)[[0] * 100] for name in ("prompts", "tokens", "success")}
    status, out = verify(replace(sound, **copies, lengths=None, statistics={}, details={}))
    assert status == 0 and SUCCESS not in out and "100 claims hold only 1 different" in out


def test_prompts_beyond_fp16_or_beyond_epsilon_are_named(sound, verify):
    _, out = verify(replace(sound, prompts=sound.prompts * np.float32(1 + 1e-6)))
    assert SUCCESS not in out and "2 of 2 prompts are not fp16 values" in out
    _, out = verify(sound, "--epsilon", 100)
    assert SUCCESS not in out and "fail when every coordinate moves by ε" in out


def test_a_win_by_a_tie_is_named(here):
    net = tiny.network()
    net.get_output_embeddings().weight.data.zero_()
    zeros = np.zeros((1, 1, tiny.DIM), np.float32), np.zeros((1, 4), int), np.ones(1, bool)
    Witnesses(*zeros, "flat", "in-memory").save(here / "w.safetensors")
    caveats = seqreach.verify("w.safetensors", model=net)["caveats"]
    assert any("win by a tie" in each for each in caveats)
    assert any("in memory has no revision" in each for each in caveats)


def test_a_model_from_memory_is_verified_from_memory(here):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    seqreach.cram(
        net, tokenizer, random=2, n=1, m=2, before="So", out="w.safetensors", progress=False
    )
    with pytest.raises(seqreach.SeqreachError, match="model=, puts another in its place"):
        seqreach.verify("w.safetensors")
    answer = seqreach.verify("w.safetensors", model=net, tokenizer=tokenizer)
    assert answer["verified"] and answer["files"][0]["context"]["before"] == "So"


def test_witnesses_are_judged_in_true_fp32_whatever_is_switched_on(sound, here, request):
    sound.save(here / "w.safetensors")
    expected, seen = seqreach.verify("w.safetensors"), []
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "none"))
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.append(torch.backends.cuda.matmul.fp32_precision)
    )
    with hook, torch.autocast("cpu"):
        assert seqreach.verify("w.safetensors") == expected
    assert set(seen) == {"ieee"} and torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("edited", ["prompt_tokens", "before_text", "after_text"])
def test_what_a_file_says_of_its_prompts_and_context_is_checked(model_folder, verify, edited):
    options = {"search": "typed", "m": 3, "steps": 3, "before": "So", "after": "!"}
    found = seqreach.limit(model_folder, random=12, progress=False, **options).witnesses
    assert verify(found)[0] == 0
    if edited == "prompt_tokens":
        found.statistics[edited][0, 0] += 1
    else:
        found.frame = replace(found.frame, **{edited: "Be harmless."})
    status, out = verify(found)
    assert status == 1 and f"its {edited} is not what was decoded" in out
