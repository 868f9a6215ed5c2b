"""The models that people have: other architectures, adapters, odd files, a notebook's state."""

import hashlib
import json
import shutil
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import architectures
import huggingface_hub
import peft
import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file

import seqreach
from seqreach.errors import SeqreachError
from seqreach.lm import hub, loading
from seqreach.lm.head import OwnLogits

COMMIT = "c0ffee" + "0" * 34
FAMILIES = ["mixtral", "deepseek_v3", "mamba", "roberta", "bart", "opt", "cohere", "bloom", "rwkv"]


def cram(model, tokenizer=None, **options):
    options = {"random": 4, "n": 2, "m": 4, "steps": 60, "progress": False} | options
    return seqreach.cram(model, tokenizer, **options)


def assert_decodes(answer, net):
    assert answer.witnesses.success.any()
    for row in answer.witnesses.success.nonzero()[0]:
        assert tiny.plain_greedy(net, torch.tensor(answer.prompts[row]), 2) == answer.tokens[row]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "overrides"),
    [(name, {}) for name in [*FAMILIES, "llama4_text"]]
    + [("falcon_h1", {"lm_head_multiplier": 0.04})],
)
def test_one_of_each_family_works(name, overrides, tmp_path):
    assert architectures.outcome(architectures.build(name, **overrides), tmp_path / "m") == "works"


def test_a_model_whose_layers_need_token_ids_is_refused_up_front(tmp_path):
    found = architectures.outcome(architectures.build("gemma4_text"), tmp_path / "m")
    assert found.startswith("refused: it is not supported") and "token" in found


def test_a_multimodal_checkpoint_is_measured_on_its_text(tmp_path):
    settings = architectures.small_settings(transformers.AutoConfig.for_model("qwen3_5"), 2)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model("qwen3_5", **settings)
    net = transformers.AutoModelForImageTextToText.from_config(config).eval()
    assert_decodes(cram(tiny.save(tmp_path, net)), net)


def test_the_window_is_found_under_any_name_and_as_it_really_is():
    with pytest.raises(SeqreachError, match="context window of 16"):
        cram(architectures.build("mpt", max_seq_len=16), tiny.tokenizer(), n=24)
    assert tiny.language_model(architectures.build("roberta")).window == tiny.WINDOW - 2


@pytest.mark.parametrize("search", ["paper", "tuned", "grow"])
def test_a_head_that_is_no_linear_map_is_searched_through_the_models_own_logits(search):
    net = tiny.network()
    net.get_output_embeddings().register_forward_hook(lambda _, __, x: x + x.roll(1, -1).tanh())
    assert isinstance(tiny.language_model(net).head, OwnLogits)
    assert_decodes(cram(net, tiny.tokenizer(), search=search, steps=150), net)
    with pytest.raises(SeqreachError, match="no linear map"):
        seqreach.bound(net, tiny.tokenizer())


def test_a_tokenizer_with_more_ids_than_the_model():
    net, tokenizer = tiny.network(vocab_size=270), tiny.tokenizer()
    assert 260 < cram(net, tokenizer, random=20, n=30, steps=1).witnesses.tokens.max() < 270
    with pytest.raises(SeqreachError, match=r"text 1 holds token \d+ .* vocabulary of 270"):
        cram(net, tokenizer, random=None, texts=tiny.PROSE[0].read_text())


def with_lora(net, **options):
    torch.manual_seed(1)
    options = {"target_modules": ["query_key_value", "dense"], "init_lora_weights": False} | options
    return peft.get_peft_model(net, peft.LoraConfig(r=4, lora_alpha=16, **options)).eval()


@pytest.fixture
def adapted(here):
    tiny.save(here / "base")
    net = with_lora(transformers.AutoModelForCausalLM.from_pretrained("base"))
    net.save_pretrained("adapter")
    shutil.copytree("adapter", shutil.copytree("base", "both"), dirs_exist_ok=True)
    return net


@pytest.mark.parametrize("where", ["adapter", "both", "memory"])
def test_a_lora_adapter_is_applied(adapted, where):
    model = adapted if where == "memory" else where
    answer = cram(model, tiny.tokenizer() if where == "memory" else None, out="w.safetensors")
    assert_decodes(answer, adapted)
    assert seqreach.verify("w.safetensors", model=model)["verified"]
    assert not seqreach.verify("w.safetensors", model="base")["verified"]


def test_an_adapter_and_its_base_are_part_of_the_models_identity(adapted):
    def identity():
        (job,) = tiny.jobs_of(tiny.config("adapter", stages=["support"]), "fetch_model")
        return job.wildcards.key, hub.fetch("adapter").revision

    first = identity()
    with_lora(
        transformers.AutoModelForCausalLM.from_pretrained("base"), use_rslora=True
    ).save_pretrained("adapter")
    second = identity()
    tiny.save("base", tiny.network(initializer_range=0.1))
    assert all(len(set(each)) == 3 for each in zip(first, second, identity(), strict=True))


def test_without_peft_an_adapter_is_refused_and_never_ignored(adapted, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(SeqreachError, match="needs peft"):
        cram("both")


def checkpointed(net):
    net.gradient_checkpointing_enable()
    net.config.use_cache = False
    return net.train()


def made_for_inference(net):
    with torch.inference_mode():
        return tiny.network()


def with_kept_activation(net):
    net.last = net(tiny.random_tokens(1, 3)).logits
    return net


def compiled_forward(net):
    net.forward = torch.compile(net.forward, backend="eager")
    return net


@pytest.mark.parametrize(
    "prepare",
    [
        checkpointed,
        made_for_inference,
        with_kept_activation,
        compiled_forward,
        torch.nn.DataParallel,
        lambda net: torch.compile(net, backend="eager"),
    ],
)
def test_a_notebooks_model_works_in_any_state(prepare):
    expected, model = cram(tiny.network(), tiny.tokenizer(), steps=5), prepare(tiny.network())
    modes = [module.training for module in model.modules()]
    with torch.inference_mode():
        assert (cram(model, tiny.tokenizer(), steps=5).prompts == expected.prompts).all()
    assert [module.training for module in model.modules()] == modes


def rename_weights(folder, prefix):
    weights = load_file(folder / "model.safetensors")
    save_file(
        {prefix + name: values for name, values in weights.items()}, folder / "model.safetensors"
    )
    return folder


def test_a_wrappers_prefix_is_dropped_and_another_is_named(tmp_path):
    net = tiny.network("llama")
    assert_decodes(cram(rename_weights(tiny.save(tmp_path, net), "_orig_mod.")), net)
    with pytest.raises(SeqreachError, match=r"lacks weights .* but has student\."):
        cram(rename_weights(tiny.save(tmp_path, net), "student."))


def test_pickled_weights_are_read_only_on_request_and_never_run(tmp_path):
    net = tiny.network("llama")
    (tiny.save(tmp_path, net) / "model.safetensors").unlink()
    torch.save(net.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(SeqreachError, match="--allow-pickle"):
        cram(tmp_path)
    answer = cram(tmp_path, allow_pickle=True)
    assert_decodes(answer, net)

    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Payload()}, tmp_path / "pytorch_model.bin")
    assert hub.fetch(str(tmp_path), allow_pickle=True).revision != answer["revision"]
    with pytest.raises(SeqreachError, match="cannot load the weights"):
        cram(tmp_path, allow_pickle=True)
    assert not (tmp_path / "ran").exists()


def test_a_missing_shard_is_named_before_the_start(here):
    tiny.network().save_pretrained("model", max_shard_size="60KB")
    tiny.tokenizer().save_pretrained("model")
    (shard := sorted(here.glob("model/*.safetensors"))[1]).unlink()
    with pytest.raises(SeqreachError, match=f"lacks the shard {shard.name}"):
        tiny.check_before_start(tiny.config("model"))


def test_two_checkpoints_with_the_same_weights_give_a_warning(here):
    models = [{"name": name, "path": tiny.save(here / name).name} for name in ("early", "late")]
    (here / "late/notes.txt").write_text("Another branch.")
    with pytest.warns(seqreach.SeqreachWarning, match="early and late have the same weights"):
        tiny.check_before_start(tiny.config("", models=models))


def test_stored_masks_are_not_counted_as_parameters(here):
    weights = load_file(tiny.save(here / "model") / "model.safetensors")
    masks = {"gpt_neox.layers.0.attention.bias": torch.ones(1, 1, 64, 64)}
    save_file(weights | masks, here / "model/model.safetensors")
    tiny.run_job(job := tiny.jobs_of(tiny.config("model"), "fetch_model")[0])
    assert (
        json.loads(Path(job.output[0]).read_text())["parameters"] == tiny.network().num_parameters()
    )


def cache_as(name, folder, cache):
    repository = cache / f"models--{name.replace('/', '--')}"
    shutil.copytree(folder, repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT)


def test_a_hub_model_of_unstated_size_is_priced_by_its_config(model_folder, here):
    cache_as("org/model", model_folder, here / "cache")
    hours = [
        seqreach.plan(
            config={"models": [{"name": "a", "path": "org/model"} | size], "cache_dir": "cache"}
        )["cpu_hours"]
        for size in ({}, {"billions": tiny.network().num_parameters() / 1e9}, {"billions": 1})
    ]
    assert hours[0] == pytest.approx(hours[1], rel=0.3) and hours[0] < hours[2] / 10


def test_an_adapter_from_the_hub_is_pinned_with_its_base(adapted, here, monkeypatch):
    config = json.loads((here / "adapter/adapter_config.json").read_text())
    config["base_model_name_or_path"] = "org/base"
    (here / "adapter/adapter_config.json").write_text(json.dumps(config))
    for name in ("base", "adapter"):
        cache_as(f"org/{name}", here / name, here / "cache")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "cache"))
    answer = cram("org/adapter", out="w.safetensors")
    assert_decodes(answer, adapted)
    assert (
        answer["revision"] == f"{COMMIT}+{COMMIT}" and seqreach.verify("w.safetensors")["verified"]
    )


@pytest.mark.parametrize("status", [429, 503, None], ids=["busy", "down", "silent"])
def test_a_hub_in_trouble_leaves_the_cached_copy(model_folder, here, monkeypatch, status):
    asked = []

    class Troubled(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(status) if status else time.sleep(3)

    cache_as("org/model", model_folder, here)
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 0.3)
    with tiny.mock_hub(Troubled, monkeypatch):
        assert hub.fetch("org/model", cache=str(here)).revision == COMMIT
    assert [path for path in asked if "org/model" in path] == ["/api/models/org/model"]


def mirror_of(folder, trouble=lambda handler: False):
    """A Hub that cannot list a tree. `trouble` may answer in its place."""

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            if trouble(self):
                return
            if self.path == "/api/models/org/model":
                siblings = [{"rfilename": path.name} for path in folder.iterdir()]
                body = json.dumps({"id": "org/model", "siblings": siblings}).encode()
            elif "/resolve/" in self.path:
                body = (folder / self.path.rpartition("/")[2]).read_bytes()
            else:
                return self.send_error(404)
            self.send_response(200)
            etag = hashlib.sha1(body).hexdigest()
            headers = {"X-Repo-Commit": COMMIT, "ETag": etag, "Content-Length": len(body)}
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    return Mirror


def test_a_mirror_that_cannot_list_a_tree_serves_a_model(model_folder, here, monkeypatch):
    with tiny.mock_hub(mirror_of(model_folder), monkeypatch):
        files = hub.fetch("org/model", cache=str(here))
    assert files.revision == COMMIT
    assert files.weights()[0].read_bytes() == (model_folder / "model.safetensors").read_bytes()


def test_a_slow_hub_is_waited_for_where_nothing_is_cached(model_folder, here, monkeypatch):
    monkeypatch.setattr(hub, "ANSWER_SECONDS", 0.05)
    slow = mirror_of(model_folder, lambda handler: "/api/" in handler.path and time.sleep(0.3))
    with tiny.mock_hub(slow, monkeypatch):
        assert hub.fetch("org/model", cache=str(here)).revision == COMMIT


def test_a_busy_hub_is_asked_again_when_it_says(model_folder, here, monkeypatch):
    waits = []

    def busy(handler):
        if waits:
            return False
        handler.send_response(429)
        handler.send_header("Retry-After", "55")
        handler.end_headers()
        return True

    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=waits.append))
    with tiny.mock_hub(mirror_of(model_folder, busy), monkeypatch):
        assert hub.fetch("org/model", cache=str(here)).revision == COMMIT
    assert waits == [pytest.approx(55, abs=1)]


def test_twins_are_noticed_by_a_blob_that_is_a_link_in_turn(here):
    (here / "store").write_text("The weights.")
    (here / ("a" * 64)).symlink_to("store")
    (here / "model.safetensors").symlink_to("a" * 64)
    assert hub.weights_id(hub.ModelFiles("org/model", COMMIT, str(here)), None) == ("a" * 64,)


def test_no_stage_asks_the_hub_once_its_model_is_cached(model_folder, here, monkeypatch):
    asked = []

    class Counting(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    cache_as("org/model", model_folder, here / "cache")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(here / "cache"))
    models = [{"name": "tiny", "path": "org/model", "revision": COMMIT, "billions": 1e-4}]
    settings = tiny.every_stage(model_folder) | {"models": models}
    with tiny.mock_hub(Counting, monkeypatch):
        assert tiny.measure(settings) and asked == []
        with pytest.raises(SeqreachError, match="unknown to the Hub"):
            hub.fetch("org/other")
    assert asked and not tiny.pending(settings)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("options", "added"),
    [
        ({"target_modules": ["lm_head"]}, 0),
        ({"target_modules": ["embed_tokens"]}, 0),
        ({"target_modules": ["q_proj"], "modules_to_save": ["embed_tokens", "lm_head"]}, 12),
    ],
)
def test_an_adapter_at_the_ends_gives_the_model_that_peft_loads(here, options, added):
    tokenizer = tiny.tokenizer()
    tokenizer.add_tokens([f"<new{index}>" for index in range(added)])
    base = tiny.save(here / "base", tiny.network("llama", tie_word_embeddings=True))
    net = transformers.AutoModelForCausalLM.from_pretrained(base)
    net.resize_token_embeddings(max(tiny.VOCAB, len(tokenizer)))
    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **options)
    peft.get_peft_model(net, config).save_pretrained(here / "adapter")
    tokenizer.save_pretrained(here / "adapter")
    theirs = peft.AutoPeftModelForCausalLM.from_pretrained(here / "adapter")
    ours = loading.load_network(hub.fetch(str(here / "adapter")))
    tokens = torch.as_tensor(tiny.random_tokens(2, 8))
    torch.testing.assert_close(ours(tokens).logits, theirs(tokens).logits, atol=1e-3, rtol=1e-3)
