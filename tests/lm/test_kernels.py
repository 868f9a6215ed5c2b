import platform

import pytest
import tiny
import torch

from seqreach.lm import kernels

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 packs weights")


@pytest.mark.parametrize("packer", [kernels.pack_for_mkl, kernels.pack_for_onednn])
@pytest.mark.parametrize("shape", [(5, 3), (300, 128), (128, 1100)])
def test_one_packed_copy_serves_any_number_of_rows(packer, shape, monkeypatch):
    monkeypatch.setattr(kernels, "packer", lambda: packer)
    torch.manual_seed(0)
    weight, bias = torch.randn(shape), torch.randn(shape[0])
    layer = kernels.FrozenLinear(weight, bias, pack=True)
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
    with kernels.rough_gradients(True):
        output = layer(x)
        (gradient,) = torch.autograd.grad(output, x, pull)
    assert torch.equal(output, layer(x))
    assert 1e-4 < (gradient - pull @ weight).norm() / gradient.norm() < 1e-2
