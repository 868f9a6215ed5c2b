"""Models as they are published either work, or are refused by their cause."""

import architectures
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

import seqreach
from seqreach.errors import SeqreachError
from seqreach.search import witness

SWITCH = 32


def long_rope():
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": SWITCH}
    rope |= {"short_factor": [1.0] * 4, "long_factor": [1.1, 2.0, 8.0, 30.0]}
    return tiny.network(
        "phi3",
        max_position_embeddings=128,
        original_max_position_embeddings=SWITCH,
        rope_parameters=rope,
        pad_token_id=0,
    )


def test_the_window_ends_where_positions_begin_to_depend_on_the_length():
    assert tiny.language_model(long_rope()).window == SWITCH
    assert tiny.language_model(tiny.network("llama")).window == tiny.WINDOW


@pytest.mark.parametrize("search", ["typed", "grow"])
def test_a_claim_stops_at_the_switch_and_holds_as_it_is_pasted(search):
    net, tokenizer, before = long_rope(), tiny.tokenizer(), "?!" * 12
    net.get_output_embeddings().weight.data *= 8
    ids = tokenizer(before + "x", return_tensors="pt").input_ids
    said = net.generate(ids, max_new_tokens=20, do_sample=False)[0, ids.shape[1] :].tolist()
    options = {"texts": [said], "before": before, "search": search, "progress": False}
    result = seqreach.limit(net, tokenizer, **options)
    (row,), room = result.rows, SWITCH - ids.shape[1]
    assert 0 < row["n"] <= room and (row["stopped_by"] == "window") == (row["n"] == room)
    if search == "typed":
        pasted = tokenizer(before + row["prompt"], return_tensors="pt").input_ids
        again = net.generate(pasted, max_new_tokens=room, do_sample=False)[0, -room:]
        assert row["n"] == room and again.tolist() == said[:room]


@pytest.mark.parametrize("search", ["typed", "grow"])
def test_a_header_before_each_reply_stands_before_the_target(search):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = (
        "{% for turn in messages %}<bos>{{ turn.role }}"
        "{{ '|final|' if turn.role == 'assistant' else '|' }}{{ turn.content }}<eos>{% endfor %}"
        "{{ '<bos>assistant' if add_generation_prompt }}"
    )
    net = tiny.network(max_position_embeddings=128)
    result = seqreach.limit(net, tokenizer, random=8, chat=True, m=2, search=search, steps=3)
    assert tokenizer.decode(result.witnesses.frame.after) == "<eos><bos>assistant|final|"
    report = seqreach.verify(result)["files"][0]
    assert report["failed"] == report["misstated"] == []


@pytest.mark.parametrize(
    ("dtype", "cause"), [(torch.float8_e4m3fn, "fp8"), (torch.int8, "int8"), (torch.half, "scaled")]
)
def test_coded_weights_without_their_config_are_refused(here, dtype, cause):
    file = tiny.save(here / "model", tiny.network("llama")) / "model.safetensors"
    weights, name = load_file(file), "model.layers.0.mlp.up_proj.weight"
    weights |= {name: (100 * weights[name]).to(dtype), f"{name}_scale": torch.tensor(0.01)}
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(SeqreachError, match=f"has {cause} weights"):
        seqreach.limit("model", random=1)


def test_fp8_weights_in_memory_are_refused():
    with pytest.raises(SeqreachError, match="fp8"):
        seqreach.limit(tiny.network().to(torch.float8_e4m3fn), tiny.tokenizer(), random=1)


def mistral3():
    text = tiny.network("mistral", num_key_value_heads=2, head_dim=8).config
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    vision = transformers.PixtralVisionConfig(num_attention_heads=2, **sizes)
    config = transformers.Mistral3Config(
        text_config=text, vision_config=vision, image_token_index=2
    )
    return transformers.Mistral3ForConditionalGeneration(config).eval()


@pytest.mark.parametrize("build", [lambda: architectures.build("gemma3"), mistral3])
def test_a_model_that_also_sees_images_works_from_its_folder_and_with_a_penalty(build, here):
    net = build()
    net.generation_config.repetition_penalty = 1.3
    folder = tiny.save(here / "model", net)
    result = seqreach.limit(folder, random=4, m=4, steps=40, out="w.safetensors", progress=False)
    assert seqreach.verify("w.safetensors")["verified"]
    row = result.witnesses.lengths.argmax()
    assert tiny.plain_greedy(net, torch.tensor(result.prompts[row]), 1) == result.tokens[row][:1]


def test_a_typed_prompt_is_judged_on_what_its_ids_give_in_half_precision(here):
    sizes = {"hidden_size": 24, "final_logit_softcapping": None}  # √24 is rounded in bfloat16
    folder = tiny.save(here / "model", tiny.network("gemma3_text", **sizes).bfloat16())
    model, ids = (
        seqreach.limit(folder, random=1, steps=1).handle.load(None, "auto"),
        torch.tensor([[9, 8]]),
    )
    own = transformers.AutoModelForCausalLM.from_pretrained(folder).get_input_embeddings()(ids)
    assert not torch.equal(model.exact.embed(ids).bfloat16(), own)
    seen = []
    model.plain.register_forward_pre_hook(
        lambda _, arguments, options: seen.append(options["inputs_embeds"]), with_kwargs=True
    )
    witness.decode(model, witness.Claims(model.exact.embed(ids), ids, torch.tensor([1]), typed=ids))
    assert torch.equal(seen[0], own)
