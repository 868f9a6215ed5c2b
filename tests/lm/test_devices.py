"""What would go wrong on a GPU, shown without one."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
import transformers
from transformers.integrations import sdpa_attention

import seqreach
from seqreach import machine
from seqreach.errors import SeqreachError
from seqreach.lm import attention, devices, hub, loading
from seqreach.lm.model import LanguageModel
from seqreach.measuring import census
from seqreach.search import finding, witness

FULL = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    torch.AcceleratorError("CUDA error: out of memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
]


def limit(net, **options):
    options = {"random": 2, "m": 2, "steps": 10, "progress": False} | options
    return [reach["n"] for reach in seqreach.limit(net, tiny.tokenizer(), **options)["reaches"]]


def test_no_model_asks_for_kernels_from_the_hub(model_folder, monkeypatch):
    asked = []
    monkeypatch.setattr(
        transformers.PreTrainedModel, "set_use_kernels", lambda _, use, *rest: asked.append(use)
    )
    net = loading.load_network(hub.fetch(str(model_folder)))
    assert asked == [False]
    net._use_kernels = True  # as in a notebook
    assert not loading.frozen_copy(net, tiny.CPU).use_kernels and net.use_kernels


@pytest.mark.parametrize(("device", "key_heads"), [("meta", 4), ("cpu", 2)])
def test_heads_share_their_keys_only_on_a_cpu(monkeypatch, device, key_heads):
    net = tiny.network("llama", num_attention_heads=4, num_key_value_heads=2).to(device)
    seen = set()

    def attend(query, key, value, **options):
        seen.add((key.shape[1], options["attn_mask"]))
        return query

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attend)
    tokens = torch.zeros(1, 8, dtype=torch.long, device=device)
    with attention.repeated_keys():
        net(tokens, use_cache=True)
    assert seen == {(key_heads, None)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_judge_decodes_with_nothing_of_transformers_patched(monkeypatch, dtype):
    stock, greedy, seen = sdpa_attention.use_gqa_in_sdpa, LanguageModel.greedy, []

    def watched(self, *arguments, **options):
        for logits in greedy(self, *arguments, **options):
            seen.append(sdpa_attention.use_gqa_in_sdpa)
            yield logits

    monkeypatch.setattr(LanguageModel, "greedy", watched)
    net = tiny.network("llama").to(dtype)
    seqreach.limit(net, tiny.tokenizer(), random=2, m=3, steps=20, progress=False)
    assert set(seen) == {stock}


@pytest.mark.parametrize("search", ["grow", "typed"])
def test_another_default_device_changes_nothing(search):
    net = tiny.network()
    expected = limit(net, search=search)
    with torch.device("meta"):
        assert limit(net, search=search) == expected
        assert torch.zeros(1).is_meta


def test_a_model_that_accelerate_has_spread_is_measured_and_left_alone():
    from accelerate import dispatch_model

    net = tiny.network().bfloat16()
    tokens, expected = torch.tensor([[1, 2, 3]]), limit(net)
    logits = net(tokens).logits
    dispatch_model(net, {"": "cpu"}, force_hooks=True)
    assert "to" in vars(net) and limit(net) == expected
    assert net.dtype == torch.bfloat16 and torch.equal(net(tokens).logits, logits)


def test_an_unsupported_device_or_platform_gets_one_line(monkeypatch):
    net = tiny.network()
    monkeypatch.setattr(type(net), "device", torch.device("mps"))
    with pytest.raises(SeqreachError, match="is on mps, and only cpu and cuda"):
        limit(net)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SeqreachError, match="needs Linux or macOS"):
        machine.require_supported()


def test_a_job_touches_only_the_gpu_that_it_holds(monkeypatch, tmp_path):
    touched = []

    def ones(size, device):
        touched.append(device.index or 0)
        if touched[-1] == 0:
            raise FULL[1]
        return torch.zeros(size)

    def properties(index):
        return SimpleNamespace(uuid=f"{tmp_path.parent.name}-{tmp_path.name}-{index}")

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    with devices.lock_one_of([properties(0).uuid]), devices.claim(wants_gpu=True) as device:
        assert touched == [1] == [device.index]
    with (
        pytest.raises(SeqreachError, match="memory of cuda:0 is full"),
        devices.claim(wants_gpu=True),
    ):
        pass


@pytest.mark.parametrize("error", FULL)
def test_decoding_and_the_census_halve_their_batches(monkeypatch, error):
    model, tokens = tiny.language_model(), torch.as_tensor(tiny.random_tokens(9, 4))
    claims = witness.Claims(model.embed(tokens[:, :2]), tokens, torch.full((9,), 4))

    def results():
        counted = census.count(model, np.arange(20), length=3, size=16)
        return witness.decode(model, claims).emitted.tolist(), counted

    expected, greedy = results(), LanguageModel.greedy

    def small_greedy(self, inputs, **options):
        if len(inputs) > 3:
            raise error
        return greedy(self, inputs, **options)

    monkeypatch.setattr(LanguageModel, "greedy", small_greedy)
    np.testing.assert_equal(results(), expected)


def test_the_precision_check_halves_its_batch(monkeypatch):
    engine = tiny.engine(tiny.language_model(), seqreach.Paper(), autocast="bf16")
    states, sizes = LanguageModel.states, []

    def small_states(self, inputs):
        if len(inputs) > 2:
            raise FULL[2]
        sizes.append(len(inputs))
        return states(self, inputs)

    monkeypatch.setattr(LanguageModel, "states", small_states)
    monkeypatch.setattr("seqreach.search.engine.warn", lambda _: None)
    engine.check_precision()
    assert sizes == [2] * 8  # eight prompts, at two precisions


def test_a_finished_search_is_saved_before_its_bits_are_counted(model_folder, here, monkeypatch):
    cramming = {"searches": ["grow"], "steps": {"grow": 10}, "targets": 2}
    *earlier, job = tiny.pending(tiny.config(model_folder, stages=["cramming"], cramming=cramming))
    for each in earlier:
        tiny.run_job(each)

    def fail(*_):
        raise FULL[0]

    with monkeypatch.context() as patch, pytest.raises(SeqreachError, match="OutOfMemory"):
        patch.setattr(finding, "bits", fail)
        tiny.run_job(job)
    monkeypatch.setattr(finding.GrowingEngine, "step", fail)
    tiny.run_job(job)
    assert (here / job.output[0]).is_file()
