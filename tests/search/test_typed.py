import itertools
import json
import os
import subprocess
import sys

import pytest
import tiny
import torch
import transformers
from tokenizers.processors import TemplateProcessing

import seqreach
from seqreach.commands import answers
from seqreach.search import planted
from seqreach.texts.context import Context

TEMPLATE = (
    "{% for turn in messages %}<bos>{{ turn.role }}\n{{ turn.content | trim }}<eos>{% endfor %}"
    "{% if add_generation_prompt %}<bos>reply:{% endif %}"
)


def continuation(net, ids, n):
    ids = torch.as_tensor(ids)
    with torch.no_grad():
        for _ in range(n):
            ids = torch.cat([ids, net(ids, logits_to_keep=1).logits.argmax(2)], dim=1)
    return ids[:, -n:]


@pytest.mark.parametrize("m", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_search_never_passes_brute_force_and_nearly_always_meets_it(m):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    prompts = list(map(list, itertools.product(range(2, len(tokenizer)), repeat=m)))
    again = tokenizer(tokenizer.batch_decode(prompts))["input_ids"]
    outputs = continuation(
        net, [ids for ids, back in zip(prompts, again, strict=True) if ids == back], 2
    )
    targets = tiny.random_tokens(20, 2)  # and half of them can be reached whole
    targets[:10] = outputs[
        torch.randperm(len(outputs), generator=torch.Generator().manual_seed(0))[:10]
    ]
    true = (outputs[None] == targets[:, None]).cumprod(2).sum(2).amax(1)
    answer = seqreach.limit(net, tokenizer, texts=targets, m=m, search="typed", progress=False)
    found = torch.tensor([reach["n"] for reach in answer["reaches"]])
    assert (true < 2).any() and (found <= true).all() and (found == true).sum() >= 18


@pytest.mark.parametrize(
    "context",
    [
        {},
        {"before": "Say:", "after": " Then"},
        {"chat": True},
        {"chat": "Be brief.", "before": "Q"},
    ],
    ids=["bare", "text", "chat", "system"],
)
@pytest.mark.filterwarnings("ignore:.*begin with the same")
def test_a_typed_prompt_works_in_the_stock_tokenizer_and_model(context, here):
    net, tokenizer = tiny.network(), tiny.tokenizer()
    tokenizer.chat_template = TEMPLATE
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "<bos> $A", None, [("<bos>", 1)]
    )
    options = {"m": 6, "search": "typed", "steps": 25, "out": "w.safetensors", "progress": False}
    frame = Context(**context).frame(tokenizer, tiny.VOCAB, "tiny", typed=True)
    others = [[*frame.before, *row, *frame.after] for row in tiny.random_tokens(4, 6).tolist()]
    likely = continuation(net, others, 8)  # fixed text leaves few first tokens within reach
    answer = seqreach.limit(net, tokenizer, texts=likely, **options, **context)
    assert any(answer.tokens)
    lines = answers.limit(answer).split("\n")
    shown = [line.partition(": ")[2] for line in lines if line.startswith("The prompt for")]
    for pasted, tokens in zip(shown, answer.tokens, strict=True):
        text = context.get("before", "") + json.loads(pasted) + context.get("after", "")
        ids = tokenizer(text)["input_ids"]
        if chat := context.get("chat"):
            turns = [{"role": "system", "content": chat}] * (chat is not True)
            turns += [{"role": "user", "content": text}]
            ids = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
        assert not tokens or continuation(net, [ids], len(tokens))[0].tolist() == tokens
    assert seqreach.verify("w.safetensors", model=net, tokenizer=tokenizer)["verified"]

    answer.witnesses.typed = ["other text"] * 4
    answer.witnesses.save(here / "w.safetensors")
    assert not seqreach.verify("w.safetensors", model=net, tokenizer=tokenizer)["verified"]


@pytest.mark.slow
def test_pythias_printed_prompts_can_be_pasted_into_plain_transformers():
    name, online = "EleutherAI/pythia-14m", os.environ | {"HF_HUB_OFFLINE": "0"}
    command = [sys.executable, "-m", "seqreach", "limit", name, "--search", "typed", "-m", "16"]
    said = subprocess.check_output([*command, "--out", "w.safetensors"], env=online, text=True)
    lines = (line for line in said.split("\n") if line.startswith("The prompt for"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    net, lengths = transformers.AutoModelForCausalLM.from_pretrained(name), []
    for line, text in zip(lines, seqreach.load("w.safetensors").texts, strict=True):
        prompt = json.loads(line.partition(": ")[2])
        lengths.append(n := len(tokenizer(text)["input_ids"]))
        ids = tokenizer(prompt, return_tensors="pt")
        emitted = net.generate(**ids, max_new_tokens=n or 1, do_sample=False)[0, 16 : 16 + n]
        assert tokenizer.decode(emitted) == text
    assert len(lengths) == 10 and sum(lengths) >= 50


def test_each_opening_repeats_a_prefix_and_ends_where_it_would_start_again():
    openings = seqreach.Typed().openings([1, 2, 3, 4, 5, 6], [7, 8, 9], m=5)
    assert openings == [[7, 1, 7, 1, 7], [2, 8, 1, 2, 8], [9, 1, 2, 3, 9]]


def chatting(template):
    tokenizer = tiny.tokenizer()
    tokenizer.chat_template = template
    return tokenizer


@pytest.mark.filterwarnings("ignore:.*begin with the same")
def test_a_template_that_prints_the_date_verifies_on_another_day(here):
    net, dated = tiny.network(), "<bos>Today is DAY.\n" + TEMPLATE
    texts = continuation(net, tiny.random_tokens(30, 3), 1)
    options = {"search": "typed", "chat": True, "m": 2, "steps": 5, "progress": False}
    seqreach.cram(
        net, chatting(dated.replace("DAY", "May 1")), texts=texts, out="w.safetensors", **options
    )
    tomorrow = chatting(dated.replace("DAY", "May 2"))
    assert seqreach.verify("w.safetensors", model=net, tokenizer=tomorrow)["verified"]


def test_a_tokenizer_that_appends_eos_is_named():
    tokenizer = tiny.tokenizer()
    ending = TemplateProcessing(single="$A <eos>", special_tokens=[("<eos>", 0)])
    tokenizer.backend_tokenizer.post_processor = ending
    with pytest.raises(seqreach.SeqreachError, match="appends its EOS token"):
        seqreach.limit(tiny.network(), tokenizer, random=1, search="typed", progress=False)


def test_every_prompt_of_one_token_that_is_known_to_exist_is_found():
    engine = tiny.engine(tiny.language_model(), seqreach.Typed(), m=1)
    assert planted.count_found(engine, 12, 6) == 12
