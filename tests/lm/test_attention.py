"""Gradients must be right even where the fused attention kernel's are not."""

import os
import subprocess
import sys

import pytest
import tiny
import torch


def prompt_gradient(model):
    tokens = torch.as_tensor(tiny.random_tokens(2, 20))
    prompts = model.embed(tokens[:, :2]).requires_grad_()
    return torch.autograd.grad(model.forced_states(prompts, tokens)[..., 1].sum(), prompts)[0]


def test_a_search_gets_the_right_gradient_in_spite_of_the_fused_kernel(monkeypatch):
    trusting = tiny.language_model()
    expected = prompt_gradient(trusting)
    tiny.break_the_fused_kernel(monkeypatch)
    assert (prompt_gradient(trusting) - expected).norm() > 0.5 * expected.norm()
    assert (prompt_gradient(tiny.language_model()) - expected).norm() < 1e-4 * expected.norm()


ERROR_ON_PYTHIA = """
import torch, transformers
from seqreach.lm.model import LanguageModel

name = "EleutherAI/pythia-14m"
net = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
model = LanguageModel(net, torch.device("cpu"), "pythia", "")
tokens = torch.randint(50000, (8, 30), generator=torch.Generator().manual_seed(1))
prompts = model.embed(tokens[:, :2]).requires_grad_()
(ours,) = torch.autograd.grad(model.forced_states(prompts, tokens)[..., 1].sum(), prompts)
inputs = torch.cat([prompts, model.embed(tokens[:, :-1])], dim=1).double()
states = net.double().gpt_neox(inputs_embeds=inputs).last_hidden_state[:, 1:]
(exact,) = torch.autograd.grad(states[..., 1].sum(), prompts)
print(float((ours - exact).norm() / exact.norm()))
"""


@pytest.mark.slow
def test_pythias_gradient_is_that_of_plain_transformers_in_fp64():
    online = os.environ | {"HF_HUB_OFFLINE": "0"}
    assert float(subprocess.check_output([sys.executable, "-c", ERROR_ON_PYTHIA], env=online)) < 0.1
