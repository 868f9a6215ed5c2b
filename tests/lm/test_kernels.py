import platform
from functools import partial
from operator import attrgetter

import pytest
import tiny
import torch

import seqreach
from seqreach import machine
from seqreach.lm import kernels
from seqreach.lm.model import LanguageModel
from seqreach.search import witness

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 packs weights")


@pytest.mark.parametrize("packer", [kernels.pack_for_mkl, kernels.pack_for_onednn])
@pytest.mark.parametrize("shape", [(5, 3), (300, 128), (128, 1100)])
@pytest.mark.parametrize("pack", [True, False])
def test_one_layer_serves_any_number_of_rows_packed_or_not(packer, shape, pack, monkeypatch):
    monkeypatch.setattr(kernels, "packer", lambda: packer)
    torch.manual_seed(0)
    weight, bias = torch.randn(shape), torch.randn(shape[0])
    layer = kernels.FrozenLinear(weight, bias, pack)
    for rows in (1, 2, 47, 49, 256, 1500):
        x = torch.randn(rows, 3, shape[1])[:, 1:].requires_grad_()  # not contiguous
        output, pull = layer(x), torch.randn(rows, 2, shape[0])
        (gradient,) = torch.autograd.grad(output, x, pull)
        exact = (x.double() @ weight.double().T + bias, pull.double() @ weight.double())
        torch.testing.assert_close((output.double(), gradient.double()), exact, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("forward_error", "backward_error", "kept"),
    [(0, 1e-3, True), (0, 0.1, False), (0.1, 0, False)],
)
def test_packing_survives_rounding_in_the_gradient_and_no_real_error(
    forward_error, backward_error, kept, monkeypatch
):
    calls = []

    def forward(layer, x):
        return torch.nn.functional.linear(x, layer.weight, layer.bias) * (1 + forward_error)

    def backward(layer, gradient):
        calls.append(layer)
        return gradient @ layer.weight * (1 + backward_error)

    monkeypatch.setattr(kernels.FrozenLinear, "forward", forward)
    monkeypatch.setattr(kernels.FrozenLinear, "backward", backward)
    model = tiny.language_model()
    calls.clear()
    prompts = model.embed(torch.tensor([[3, 4]])).requires_grad_()
    model.states(prompts)[..., 0].sum().backward()
    assert bool(calls) == kept


@pytest.mark.skipif(not torch.cpu._is_avx512_bf16_supported(), reason="the processor lacks bf16")
def test_a_rough_gradient_is_close_and_leaves_the_forward_pass_exact():
    torch.manual_seed(0)
    weight, x, pull = (
        torch.randn(300, 128),
        torch.randn(9, 128).requires_grad_(),
        torch.randn(9, 300),
    )
    layer = kernels.FrozenLinear(weight, None, pack=True)
    with kernels.rough_gradients(True, tiny.CPU):
        output = layer(x)
        (gradient,) = torch.autograd.grad(output, x, pull)
    assert torch.equal(output, layer(x))
    assert 1e-4 < (gradient - pull @ weight).norm() / gradient.norm() < 1e-2


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_with_little_memory_nothing_is_packed_and_the_result_says_so(monkeypatch, dtype):
    def limit():
        net = tiny.network().to(dtype)
        return seqreach.limit(net, tiny.tokenizer(), random=2, m=2, steps=1, progress=False)

    packed = limit()
    monkeypatch.setattr(machine, "memory_mb", lambda: 0)
    for name in ("mkldnn._reorder_linear_weight", "mkl._mkl_reorder_linear_weight"):
        real = attrgetter(name)(torch.ops)
        refusing = partial(only_bfloat16, real)
        monkeypatch.setattr(f"torch.ops.{name}", refusing)
    plain = limit()
    assert "packed" in packed.witnesses.details["products"]
    assert "packed" not in plain.witnesses.details["products"]
    torch.testing.assert_close(plain.prompts, packed.prompts, rtol=0.01, atol=0.01)


def only_bfloat16(pack, weight, rows):
    assert weight.dtype == torch.bfloat16
    return pack(weight, rows)


@pytest.fixture
def noisy(monkeypatch):
    """Stands in for a GPU's rough products, with far larger errors. Lists each pass's kind."""
    passes, forward, states = [], kernels.FrozenLinear.forward, LanguageModel.states

    def rounded(layer, x):
        output = forward(layer, x)
        return output + 0.3 * (1e4 * output).sin() if kernels._ROUGH_FORWARD.get() else output

    def noted(model, inputs, **options):
        passes.append((inputs.requires_grad, kernels._ROUGH_FORWARD.get()))
        return states(model, inputs, **options)

    def judge(*arguments, real=witness.judge):
        assert not kernels._ROUGH_FORWARD.get()
        return real(*arguments)

    model = tiny.language_model()
    monkeypatch.setattr(LanguageModel, "has_tensor_cores", True)
    monkeypatch.setattr(kernels.FrozenLinear, "forward", rounded)
    monkeypatch.setattr(LanguageModel, "states", noted)
    monkeypatch.setattr(witness, "judge", judge)
    return model, passes


def test_grow_is_rough_for_three_quarters_of_its_steps_unless_told_not_to_be(noisy):
    model, passes = noisy
    for wanted, count in [(True, 30), (False, 0)]:
        passes.clear()
        search = seqreach.Grow(steps=40, restart=100, rough_gradients=wanted)
        tiny.run_search(model, search, tiny.random_tokens(2, 40), m=2)
        steps = [is_rough for has_gradient, is_rough in passes if has_gradient]
        assert steps == [True] * count + [False] * (41 - count)


@pytest.mark.parametrize("search", [seqreach.Grow(steps=150), seqreach.Tuned(steps=150)])
def test_rough_steps_only_guess_and_what_is_claimed_decodes(noisy, search):
    (model, passes), tokens = noisy, tiny.random_tokens(6, 3)
    found = tiny.run_search(model, search, tokens, m=6)
    assert (True, True) in passes and (found["lengths"] * found["success"] == 3).sum() >= 4
    for row in found["success"].nonzero()[:, 0]:
        n = int(found["lengths"][row])
        assert tiny.plain_greedy(model.plain, found["prompts"][row], n) == tokens[row, :n].tolist()
