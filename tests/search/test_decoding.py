"""A witness holds in the model as its user runs it. Plain `generate` is the judge here."""

import json
import math

import peft
import pytest
import tiny
import torch
import transformers

import seqreach
from seqreach.analysis.results import Results
from seqreach.errors import SeqreachError
from seqreach.lm import kernels
from seqreach.report import facts
from seqreach.runs import description

HALF = ["float16", "bfloat16"]


def network(architecture="gpt_neox", **generation):
    """Its logits are large enough for a token to lead by 1."""
    net = tiny.network(architecture, tie_word_embeddings=False, final_logit_softcapping=30.0)
    net.get_output_embeddings().weight.data *= 8
    net.generation_config.update(**generation)
    return net


def saved(folder, dtype="float32", *arguments, **generation):
    return tiny.save(folder / "model", network(*arguments, **generation).to(getattr(torch, dtype)))


def limit(model, tokenizer=None, **options):
    options = {"random": 4, "m": 6, "steps": 60, "progress": False} | options
    return seqreach.limit(model, tokenizer, **options)


def generated(net, prompt, n, **options):
    inputs = torch.tensor(prompt)[None].to(net.dtype)
    return net.generate(inputs_embeds=inputs, max_new_tokens=n, **options)[0].tolist()


def assert_holds(net, result, at_least=2):
    assert max(map(len, result.tokens)) >= at_least
    for prompt, tokens in zip(result.prompts, result.tokens, strict=True):
        assert not tokens or generated(net, prompt, len(tokens), do_sample=False) == tokens


def loaded(folder, **options):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("dtype", HALF)
def test_a_reach_holds_as_the_model_loads_and_in_fp32(here, dtype, architecture):
    folder = saved(here, dtype, architecture)
    result = limit(folder, out="w.safetensors")
    assert (result["dtype"], result["temperature"]) == (dtype, None)
    assert_holds(loaded(folder), result)
    assert_holds(loaded(folder, dtype="float32"), result)
    report = seqreach.verify("w.safetensors")
    assert report["verified"] and report["dtype"] == dtype
    assert min(text["margin"] for text in report["files"][0]["texts"]) >= 0.5


def test_a_witness_of_fp32_fails_in_half_precision_and_verify_can_show_that(here):
    folder = saved(here, "bfloat16")
    result = limit(folder, dtype="float32", m=12, steps=150)
    assert result["dtype"] == "float32" and seqreach.verify(result)["verified"]
    report, net = seqreach.verify(result, dtype="auto"), loaded(folder)
    pairs = enumerate(zip(result.prompts, result.tokens, strict=True))
    broken = [row for row, (p, t) in pairs if generated(net, p, len(t), do_sample=False) != t]
    assert report["dtype"] == "bfloat16" and report["files"][0]["failed"] == broken != []


@pytest.mark.parametrize("has_products", [False, True])
def test_a_model_is_measured_as_it_was_handed_over_on_any_processor(monkeypatch, has_products):
    if not has_products:
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        monkeypatch.setattr(kernels, "packer", lambda: None)
    net = network().bfloat16()
    result = limit(net, tiny.tokenizer())
    assert result["dtype"] == "bfloat16"
    assert_holds(net, result)


def test_another_dtype_is_that_of_from_pretrained_and_a_context_holds_in_it(here):
    folder = saved(here, "float32", "llama")
    result, net = limit(folder, dtype="bfloat16", before="So"), loaded(folder, dtype="bfloat16")
    before = net.get_input_embeddings()(torch.tensor(tiny.tokenizer().encode("So"))).float()
    for prompt, tokens in zip(result.prompts, result.tokens, strict=True):
        inputs = torch.cat([before, torch.tensor(prompt)]).detach().numpy()
        assert generated(net, inputs, len(tokens), do_sample=False) == tokens


@pytest.mark.parametrize("search", ["paper", "tuned", "typed"])
def test_every_search_takes_a_dtype(here, search):
    folder, steps = saved(here, "bfloat16"), 8 if search == "typed" else 200
    options = {"random": 8, "n": 1, "m": 4, "search": search, "steps": steps, "progress": False}
    result, net = seqreach.cram(folder, **options), loaded(folder)
    solved = [row for row, target in enumerate(result["targets"]) if target["success"]]
    assert solved and seqreach.verify(result)["verified"]
    for row in solved:
        assert generated(net, result.prompts[row], 1, do_sample=False) == result.tokens[row]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("temperature", [None, 0.7, 2])
def test_the_probability_is_plain_transformers_and_at_least_a_half(here, dtype, temperature):
    folder = saved(here, dtype)
    result, net = limit(folder, temperature=temperature), loaded(folder)
    assert result["temperature"] == temperature and max(map(len, result.tokens)) >= 2
    for row, prompt, tokens in zip(result.rows, result.prompts, result.tokens, strict=True):
        if tokens:
            options = {"output_logits": True, "return_dict_in_generate": True, "do_sample": False}
            inputs = torch.tensor(prompt)[None].to(net.dtype)
            logits = net.generate(
                inputs_embeds=inputs, max_new_tokens=len(tokens), **options
            ).logits
            shares = (torch.cat(logits) / (temperature or 1)).log_softmax(1)
            expected = shares[range(len(tokens)), tokens].sum().item() / math.log(10)
            assert row["log10_probability"] == pytest.approx(expected, abs=1e-3)
            assert not temperature or 10**expected >= 0.5


def test_a_greedy_witness_does_not_verify_at_a_temperature(here):
    result = limit(saved(here))
    assert min(row["log10_probability"] for row in result.rows) < math.log10(0.5)
    assert not seqreach.verify(result, temperature=1)["verified"]


@pytest.mark.parametrize(
    "rule",
    [{"repetition_penalty": 1.5}, {"no_repeat_ngram_size": 2}, {"suppress_tokens": [7]}],
    ids=lambda rule: next(iter(rule)),
)
def test_the_judge_decodes_with_the_models_own_rules(here, rule):
    folder, texts = saved(here, **rule), [[5, 6, 5, 6, 7, 5, 9, 9], [8, 9, 7, 8, 9, 4, 8, 8]]
    result = limit(folder, random=None, texts=texts, m=12, steps=120)
    assert_holds(loaded(folder), result, at_least=8 if "repetition_penalty" in rule else 3)
    assert "repetition_penalty" in rule or max(map(len, result.tokens)) < 8
    assert seqreach.verify(result)["caveats"] == []


def test_a_typed_prompt_is_judged_with_its_own_tokens_under_the_penalty(here):
    folder, tokenizer = saved(here, repetition_penalty=2.0), tiny.tokenizer()
    result, net = limit(folder, search="typed", random=12, m=4, steps=8), loaded(folder)
    assert any(result.tokens)
    for row, tokens in zip(result.rows, result.tokens, strict=True):
        ids = torch.tensor([tokenizer.encode(row["prompt"])])
        said = net.generate(ids, do_sample=False, max_new_tokens=len(tokens) or 1)[0, 4:]
        assert said.tolist()[: len(tokens)] == tokens


def test_a_reach_ends_where_generate_stops(here):
    folder = saved(here, eos_token_id=[0, 9])
    (row,) = limit(folder, random=None, texts=[[5, 9, 6, 7]]).rows
    assert (row["n"], row["stopped_by"]) == (2, "text")


def test_a_model_that_does_not_decode_greedily_is_refused(here):
    with pytest.raises(SeqreachError, match="num_beams=4"):
        limit(saved(here, num_beams=4))


def test_an_overflow_names_the_way_out(here):
    net = network()
    for weight in net.gpt_neox.layers[0].mlp.parameters():
        weight.data *= 1000
    with pytest.raises(SeqreachError, match=r"not finite.*--dtype float32"):
        limit(tiny.save(here / "model", net.half()))
    assert limit("model", dtype="float32", steps=2)["dtype"] == "float32"


@pytest.mark.filterwarnings("ignore:Position ids")
@pytest.mark.parametrize("options", [{}, {"after": "So:"}, {"chat": True, "prompt_first": True}])
def test_an_adapter_works_as_it_stands_on_the_base_as_it_loads(here, options):
    folder, tokenizer = saved(here, "bfloat16", repetition_penalty=1.3), tiny.tokenizer()
    tokenizer.chat_template = "<bos>{% for turn in messages %}{{ turn.content }}\n{% endfor %}"
    tokenizer.save_pretrained(folder)
    result = limit(folder, m=10, **options)
    adapters = seqreach.export(result, "adapters")["adapters"]
    assert any(len(adapter["emits"]) > 1 for adapter in adapters)
    for adapter in adapters:
        about = json.loads((here / adapter["folder"] / "witness.json").read_text())
        net = peft.PeftModel.from_pretrained(loaded(folder), adapter["folder"])
        tokens, ids = result.tokens[adapter["target"]], torch.tensor([about["input_ids"]])
        ids = net.generate(input_ids=ids, max_new_tokens=len(about["emits"]), do_sample=False)
        assert about["dtype"] == "bfloat16" and ids[0, -len(tokens) :].tolist() == tokens


@pytest.mark.parametrize(
    ("rule", "search"),
    [({"repetition_penalty": 1.3}, "typed"), ({"begin_suppress_tokens": [7]}, "grow")],
)
def test_no_adapter_is_written_whose_rules_would_act_otherwise_in_peft(here, rule, search):
    result = limit(saved(here, **rule), search=search, random=12, steps=8)
    with pytest.raises(SeqreachError, match=f"own {next(iter(rule))} would act otherwise"):
        seqreach.export(result, "adapters")


def test_a_least_length_counts_the_prompts_vectors_as_generate_does(here):
    folder = saved(here, min_length=12)
    result = limit(folder, random=None, texts=[[5, 0], [5, 6, 7, 8, 0]], m=8, steps=100)
    assert list(result.table["reach"]) == [1, 5]
    assert_holds(loaded(folder), result)


def test_in_the_workflow_each_decoding_gets_its_curves_and_one_figure(here):
    def config(*decoding):
        cramming = {"searches": ["grow"], "m": [6], "steps": {"grow": 30}, "decoding": decoding}
        return tiny.config(folder, stages=["cramming"], cramming=cramming)

    folder, sampled = saved(here, "float16"), {"dtype": "auto", "temperature": 0.7}
    tiny.measure(config({"dtype": "float32"}, {"dtype": "auto"}, sampled))
    run = seqreach.load("results/tiny")
    reaches = run.data["reaches"].groupby("search", sort=False)
    assert list(run.tables["n50"]["search"]) == ["grow", "grow@auto", "grow@auto-T0.7"]
    assert list(reaches["dtype"].first()) == ["float32", "float16", "float16"]
    (means,) = (
        line for line in run.figures["decoding"].axes[0].lines if line.get_label() == "mean"
    )
    assert list(means.get_ydata()) == list(reaches["reach"].mean())
    said = facts.decoding(Results(run.folder / "data", description.read(run.folder)))
    exact, half, warm = reaches["reach"].sum()
    assert (said["half_span"], said["sampled_span"]) == (
        f"{half / exact:.0%}",
        f"{warm / half:.0%}",
    )
    assert tiny.measure(config(sampled, {"dtype": "float16"})) == []
