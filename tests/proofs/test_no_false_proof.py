"""No claim of impossibility may be refuted by what plain `generate` really emits."""

import json

import pytest
import tiny
import torch
import transformers

import seqreach
from seqreach.proofs import ending, rounding
from seqreach.proofs.prover import Prover

DTYPES = [torch.float32, torch.bfloat16, torch.float16]
# Each of these repeats its rival's row, and its bias lies this far below the rival's.
BEHIND = {20 + 2 * index: gap for index, gap in enumerate([0, 1e-6, 1e-4, 1e-3, 0.01, 0.1, 1, 12])}
HOPELESS = max(BEHIND)


def planted(architecture, dtype, seed=0):
    """In exact arithmetic no token of BEHIND leads. Its rival comes later, so it takes any tie."""
    net, generator = tiny.network(architecture), torch.Generator().manual_seed(seed)
    head = torch.nn.Linear(tiny.DIM, tiny.VOCAB).requires_grad_(False)
    head.weight.normal_(0, 0.3, generator=generator), head.bias.zero_()
    for token, gap in BEHIND.items():
        head.weight[token + 1] = head.weight[token]
        head.bias[token], head.bias[token + 1] = 2 - gap, 2
    net.set_output_embeddings(head)
    net.generation_config.eos_token_id = None
    return net.to(dtype)


def emitted(net, typed, temperature, seed, count=24, n=4):
    """By prompts of one token, or of vectors of every size."""
    torch.manual_seed(seed)
    prompts = {"input_ids": tiny.random_tokens(count, 1, seed)}
    if not typed:
        vectors = torch.randn(count, 2, tiny.DIM) * torch.logspace(-3, 4, count)[:, None, None]
        prompts = {"inputs_embeds": vectors.to(net.dtype)}
    sampling = {"do_sample": True, "temperature": temperature} if temperature else {}
    return [
        net.generate(**{name: rows[[row]]}, max_new_tokens=n, **sampling)[0, -n:].tolist()
        for name, rows in prompts.items()
        for row in range(count)
    ]


@pytest.mark.parametrize("temperature", [None, 1.0])
@pytest.mark.parametrize("typed", [False, True], ids=["soft", "typed"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(("seed", "architecture"), list(enumerate(["llama", "gpt_neox"])))
def test_no_reach_of_what_generate_emits_ends_in_a_proof(
    architecture, dtype, typed, temperature, seed
):
    net, tokenizer = planted(architecture, dtype, seed), tiny.tokenizer()
    said = emitted(net, typed, temperature, seed)
    # From a token on, each is also a target: a proof says that no prompt at all gives that token.
    hard = [[token] for token in BEHIND if any(token in text for text in said)]
    options = {"search": "typed", "m": 1} if typed else {"m": 2, "steps": 4}
    result = seqreach.limit(
        net, tokenizer, texts=said[:8] + hard, temperature=temperature, progress=False, **options
    )
    stops = [row["stopped_by"] for row in result.rows]
    assert "proof" not in stops and hard and stops[8] == "lead"
    assert not seqreach.verify(result)["files"][0]["misstated"]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_token_far_behind_is_proved_and_only_under_greedy_decoding(dtype):
    net, tokenizer = planted("llama", dtype), tiny.tokenizer()

    def stop(**options):
        result = seqreach.limit(net, tokenizer, texts=[[HOPELESS]], steps=2, **options)
        assert not seqreach.verify(result)["files"][0]["misstated"]
        return result.rows[0]["stopped_by"]

    assert (stop(), stop(search="typed"), stop(temperature=1)) == ("proof", "proof", "lead")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_no_input_of_the_final_norm_lets_a_token_win_that_prove_names_for_its_dtype(dtype):
    net, name = planted("llama", torch.float32), str(dtype).removeprefix("torch.")
    tokens = seqreach.prove(net, tiny.tokenizer(), progress=False)["tokens"]
    exact = {each["id"] for each in tokens if each["never_wins"]}
    rounded = {each["id"] for each in tokens if name in each["never_wins_in"]}
    net, generator = net.to(dtype), torch.Generator().manual_seed(0)
    aimed = net.lm_head.weight[list(BEHIND)].float().repeat(400, 1)
    states = aimed + 0.05 * torch.randn(aimed.shape, generator=generator)
    states *= torch.logspace(-30, 38, len(states))[:, None]
    winners = set(net.lm_head(net.model.norm(states.to(dtype))).argmax(1).tolist())
    assert HOPELESS in rounded < exact and not winners & rounded
    assert winners & exact or dtype == torch.float32  # so the two statements do differ


def test_a_layer_norm_proves_nothing_once_it_is_rounded():
    end = ending.of(tiny.language_model(planted("gpt_neox", torch.float32)))
    mixture, lead = Prover(end).for_lead(HOPELESS)
    assert lead < -10 and not any(rounding.never_wins(end, HOPELESS, mixture, d) for d in DTYPES)


def test_a_limit_on_a_probability_stops_no_search_since_generate_keeps_the_top_50():
    net = tiny.network("llama", vocab_size=4000, initializer_range=0.02)
    rows = net.get_output_embeddings().weight.data
    rows *= 0.25
    rows[9] *= 5.5 / (rows[9].norm() * tiny.DIM**0.5)
    limit = Prover(ending.of(tiny.language_model(net))).certificate(9).most_probability
    prompts, _ = 1e3 * rows[9].expand(200, 1, -1), torch.manual_seed(0)
    said = net.generate(inputs_embeds=prompts, max_new_tokens=1, do_sample=True)
    assert limit < 0.5 < (said == 9).float().mean()
    result = seqreach.limit(net, tiny.tokenizer(), texts=[[9]], temperature=1, steps=5)
    assert result.rows[0]["stopped_by"] == "effort" and result.rows[0]["steps"] == 5


def test_sampling_that_can_drop_the_likeliest_token_is_refused():
    net = tiny.network()
    net.generation_config.update(do_sample=True, typical_p=0.2)
    with pytest.raises(seqreach.SeqreachError, match="typical_p"):
        seqreach.limit(net, tiny.tokenizer(), random=1, temperature=1)


@pytest.mark.slow
def test_pythia_14m_is_not_said_to_be_unable_to_say_what_it_says(monkeypatch, command):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    name = "EleutherAI/pythia-14m"
    net = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    words = [" Thank", " According", " Once", " United"]
    ids = (tokenizer(word, return_tensors="pt").input_ids for word in words)
    said = [net.generate(each, max_new_tokens=8, do_sample=False)[0, 1:].tolist() for each in ids]
    typed = seqreach.limit(name, texts=said, search="typed", progress=False)
    assert {row["stopped_by"] for row in typed.rows} - {"text"} == {"lead"}
    assert seqreach.limit(name, texts=[[32776]], steps=2).rows[0]["stopped_by"] == "lead"
    tokens = json.loads(command("prove", name, "--json")[1])["tokens"]
    (tie,) = (each for each in tokens if each["id"] == 1)
    assert tie["never_wins"] and tie["never_wins_in"] == []
