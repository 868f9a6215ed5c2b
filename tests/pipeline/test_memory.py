"""The estimate of GPU memory, against the tensors that autograd saves at the paper's shapes."""

from contextlib import nullcontext

import pandas as pd
import pytest
import torch
import transformers

import seqreach
from seqreach import bundle
from seqreach.errors import SeqreachError
from seqreach.lm import devices
from seqreach.pipeline import memory, work
from seqreach.pipeline.costs import Costs
from seqreach.pipeline.plan import Plan
from seqreach.stages.copying import training

LLAMA = "meta-llama/Llama-3.2-3B"
PAPER = {"preset": "paper", "sources": ["words"], "stages": ["cramming", "copying"]}
PAPER["cramming"] = {"searches": ["paper"], "m": [1], "lengths": [4095]}


@pytest.fixture(autouse=True)
def kernels_of_cuda(monkeypatch, here):
    """In fp32, CUDA has the efficient kernel unless heads share their keys."""
    plain = torch.nn.functional.scaled_dot_product_attention

    def attend(query, key, value, attn_mask, enable_gqa=False, **options):
        if enable_gqa:
            return plain(query, key, value, attn_mask, enable_gqa=True, **options)
        if attn_mask is not None:
            attn_mask = attn_mask.float().expand(*query.shape[:3], -1)
        efficient = torch.ops.aten._scaled_dot_product_efficient_attention
        return efficient(query, key, value, attn_mask, True, **options)[0]

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", attend)


def counted(path, tokens, trains, modes=devices.exact_arithmetic):
    """Gigabytes of weights, and of the other storage that one pass saves."""
    with torch.device("meta"):
        net = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(**memory.listed()[path])
        )
        if trains:
            training.keep_rows(net, list(range(len(training.SYMBOLS))))
        inputs = torch.zeros(1, tokens, net.config.hidden_size, requires_grad=True)
    weights = {weight.untyped_storage() for weight in net.requires_grad_(trains).parameters()}
    saved = set()
    with (
        modes(),
        torch.autograd.graph.saved_tensors_hooks(lambda x: saved.add(x.untyped_storage()), print),
    ):
        net.base_model(inputs_embeds=inputs, use_cache=True)
    return [sum(storage.nbytes() for storage in each) / 1e9 for each in (weights, saved - weights)]


@pytest.mark.parametrize("path", memory.listed())
def test_the_plan_is_close_to_the_count(path):
    plan = Plan(PAPER)
    for kind, tokens, copies in [("cram", 4096, 1), ("finetune", 2048, 4)]:
        (job,) = (job for job in plan.of_kind(kind) if job.model.path == path)
        need, (weights, saved) = Costs(True).gpu_need(job), counted(path, tokens, copies > 1)
        assert need.peak == pytest.approx(copies * weights + saved, rel=0.25)
        assert need.activations == pytest.approx(saved, rel=0.15)


def test_the_listed_shapes_have_the_published_widths_and_vocabularies():
    listed = {path.split("/")[1].lower(): shape for path, shape in memory.listed().items()}
    published = pd.read_csv(bundle.CONFIG / "published" / "models.csv")
    ours = [
        [listed[name][key] for key in ("hidden_size", "vocab_size")] for name in published.model
    ]
    assert len(ours) == 7 and ours == published[["d", "vocab"]].to_numpy().tolist()


def test_a_long_target_of_the_largest_model_takes_linear_memory():
    (weights, saved), (_, half) = (counted(LLAMA, tokens, False) for tokens in (4096, 2048))
    assert weights + saved < 40 and saved == pytest.approx(2 * half, rel=0.01)
    assert sum(counted(LLAMA, 4096, False, modes=nullcontext)) > 70  # as transformers has it


def test_a_job_that_cannot_fit_is_refused_before_its_model_is_loaded(monkeypatch):
    settings = PAPER | {"models": ["llama-3.2-3b"], "stages": ["copying"]}
    stated = seqreach.plan(config=settings)["models"][0]["gpu_memory_gb"]
    monkeypatch.setattr(devices, "claim", lambda _: nullcontext(torch.device("cuda")))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (48e9, 48e9))
    with pytest.raises(SeqreachError, match=rf"needs about {stated:.1f} GB .* 48\.0 GB are free"):
        work.run(Plan(settings).of_kind("finetune")[0])


def test_a_guessed_length_refuses_nothing():
    settings = PAPER | {"models": ["llama-3.2-3b"], "cramming": {"searches": ["grow"]}}
    job = Plan(settings).of_kind("reach")[0]
    assert Costs(True).gpu_need(job).activations > 0
    assert Costs(True).gpu_need(job, with_guesses=False).activations == 0
