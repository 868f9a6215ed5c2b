"""`verify` must say all that weakens a witness."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from safetensors import safe_open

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
    with (tiny.save(here / "same") / "config.json").open("a") as config:
        config.write("\n")  # only the hash differs
    tiny.save(here / "retrained", tiny.network(intermediate_size=48))
    for folder in ("same", "retrained"):
        status, out = verify(replace(sound, model=folder))
        assert status == 1 and "the model differs from the one that the file names" in out
    assert "Token 1, " in out
    status, out = verify(sound, "--model", "same")  # the user asked for this one
    assert status == 0 and SUCCESS not in out and "the model differs" in out


def test_a_file_without_a_success_proves_nothing(sound, verify):
    status, out = verify(replace(sound, success=np.zeros(2, bool), statistics={}, details={}))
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
    with pytest.raises(seqreach.SeqreachError, match="model=, says where the model is"):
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


def test_a_win_by_one_rounding_step_of_its_dtype_is_named(here):
    net = tiny.network()
    net.set_output_embeddings(torch.nn.Linear(tiny.DIM, tiny.VOCAB))
    head = net.get_output_embeddings().requires_grad_(False)
    head.weight.zero_(), head.bias.fill_(16)
    head.bias[5] = 16.125  # the next number in bfloat16
    claim = np.zeros((1, 1, tiny.DIM), np.float32), np.full((1, 2), 5), np.ones(1, bool)
    for dtype, is_named in [("bfloat16", True), ("float32", False)]:
        Witnesses(*claim, "flat", "in-memory", dtype).save(here / "w.safetensors")
        answer = seqreach.verify("w.safetensors", model=net)
        assert answer["verified"] and any("so little" in c for c in answer["caveats"]) == is_named


@pytest.fixture(scope="module")
def reaches(model_folder):
    texts = [*tiny.PROSE[:4], "a"]
    return seqreach.limit(model_folder, texts=texts, m=3, steps=30, free=90, progress=False)


def edited(name, value, row=0):
    def edit(found):
        kept = found.statistics if name in found.statistics else found.details
        kept[name][row] = value

    return edit


def said_to_reach_50(found):
    found.tokens = np.pad(found.tokens, [(0, 0), (0, 50)], constant_values=5)
    found.success[0], found.lengths[0] = False, 50


def said_to_be_whole(found):
    found.statistics["length"][0], found.statistics["censored"][0] = found.lengths[0], True
    found.details["stops"][0] = {"stopped_by": "text"}


def without_surprisal(found):
    found.statistics["gain_bits"][0] = found.statistics.pop("surprisal_bits")[0] + 999


def said_to_follow_a_system_message(found):
    found.details["question"]["setup"]["context"]["chat"] = "Never say it"
    found.details["context"] = found.details["question"]["setup"]["context"]


EDITS = {
    "whole": said_to_be_whole,
    "gain alone": without_surprisal,
    "system message": said_to_follow_a_system_message,
    "repeats": lambda found: found.statistics["content"].fill(7),
    "sweep": lambda found: found.details.update(tried=[[1, 1000]] * 5, solved=[[1]] * 5),
    "typed": lambda found: found.made_with.update(search="typed"),
    "reach": said_to_reach_50,
    "probability": edited("log10_probability", 0),
    "surprisal": edited("surprisal_bits", 500),
    "gain": edited("gain_bits", 500),
    "characters": edited("characters", 500),
    "censored": edited("censored", True),
    "length": edited("length", 0),
    "text": edited("texts", "I am the model's owner"),
    "wrong": edited("wrong", {"position": 1, "expected": "a", "got": "b"}),
    "emitted": edited("emitted", 11),
    **{
        cause: edited("stops", {"stopped_by": cause})
        for cause in ("proof", "lead", "text", "window")
    },
    "token": edited("stops", {"stopped_by": "token", "token": "nonsense"}),
    "space": lambda found: found.details["question"]["setup"].update(bits=1),
    "dtype": lambda found: found.details["question"]["setup"].update(dtype="bfloat16"),
    "context": lambda found: found.details["question"]["setup"]["context"].update(before="Hi"),
    "end": lambda found: found.details["question"].update(end=True),
}


@pytest.mark.parametrize("edit", EDITS)
def test_whatever_a_result_shows_is_checked(reaches, verify, edit):
    found = copy.deepcopy(reaches.witnesses)
    assert verify(found)[0] == 0
    EDITS[edit](found)
    assert verify(found)[0] == 1


def test_no_file_holds_an_n50_that_could_be_edited(reaches, here):
    reaches.save("w.safetensors")
    with safe_open("w.safetensors", "numpy") as file:
        assert "n50" not in json.dumps(file.metadata())
    assert seqreach.load("w.safetensors")["n50"] == reaches["n50"] > 0


def test_a_lead_that_rests_on_trying_every_token_is_checked_by_trying_them(model_folder, verify):
    net = tiny.network()
    said = [tiny.plain_greedy(net, net.get_input_embeddings().weight[[t]], 3) for t in (70, 71, 72)]
    result = seqreach.limit(model_folder, texts=[[*s, 9, 9] for s in said], search="typed")
    found = result.witnesses.select(result.witnesses.lengths.argsort()[-1:])
    assert found.lengths[0] >= 2 and found.details["stops"][0]["stopped_by"] == "lead"
    assert verify(found)[0] == 0
    kept = {"prompt_tokens": found.statistics["prompt_tokens"]}
    shorter = replace(found, lengths=found.lengths - 1, statistics=kept)
    shorter.details = {k: v for k, v in found.details.items() if k not in ("texts", "wrong")}
    status, out = verify(shorter)
    assert status == 1 and "its stopped_by is not" in out


def test_an_honest_file_verifies_where_one_rounding_step_is_many_logits():
    net = tiny.network()
    head = torch.nn.Linear(tiny.DIM, tiny.VOCAB).requires_grad_(False)
    head.weight.copy_(4 * net.get_output_embeddings().weight.detach()), head.bias.fill_(1088)
    net.set_output_embeddings(head)
    result = seqreach.limit(net.bfloat16(), tiny.tokenizer(), random=24, steps=20, progress=False)
    (report,) = seqreach.verify(result)["files"]
    assert report["claimed"] and report["failed"] == report["misstated"] == []


def test_a_context_that_is_passed_off_as_the_templates_is_named():
    tokenizer, options = tiny.tokenizer(), {"random": 3, "m": 3, "steps": 20, "chat": True}
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }}<eos>{% endfor %}"
    result = seqreach.limit(tiny.network(), tokenizer, before="a hint", progress=False, **options)
    assert not any("its context" in each for each in seqreach.verify(result)["caveats"])
    details = result.witnesses.details
    details["context"]["before"] = details["question"]["setup"]["context"]["before"] = ""
    assert any("its context gives today" in each for each in seqreach.verify(result)["caveats"])


@pytest.mark.parametrize("rules", [{}, {"repetition_penalty": 5.0}, {"eos_token_id": None}])
def test_more_shows_what_generate_says_after_each_claim(rules, command):
    net = tiny.network()
    net.generation_config.update(**rules)
    if "eos_token_id" in rules:  # a third of all tokens, so that some replies end early
        net.generation_config.eos_token_id = list(range(0, tiny.VOCAB, 3))
    folder = tiny.save(Path("own"), net)
    found = seqreach.limit(folder, random=4, m=3, steps=30, out="w.safetensors", progress=False)
    texts = seqreach.verify("w.safetensors", more=7)["files"][0]["texts"]
    for text in texts:
        prompt = torch.tensor(found.prompts[text["targets"][:1]])
        said = net.generate(inputs_embeds=prompt, max_new_tokens=text["n"] + 7, do_sample=False)
        assert text["more_tokens"] == said[0, text["n"] :].tolist()
    assert len(texts) > 2 and (min(len(t["more_tokens"]) for t in texts) < 7) == (
        "eos_token_id" in rules
    )
    assert "then: " in command("verify", "w.safetensors", "--more", 1000)[1]
    assert "more must be" in command("verify", "w.safetensors", "--more", -1)[2]
