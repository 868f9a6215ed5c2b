import platform
from functools import partial
from operator import attrgetter

import pytest
import tiny
import torch
from transformers.activations import NewGELUActivation

import seqreach
from seqreach import machine
from seqreach.lm import int8, kernels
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


@pytest.fixture
def with_bf16(monkeypatch):
    """A processor that lacks bf16 products gets what they compute: rounded inputs, fp32 sums."""
    if torch.cpu._is_avx512_bf16_supported():
        return
    real = kernels.pack_for_onednn

    def pack(weight, bias):
        product = real(weight.float(), None if bias is None else bias.float())
        return lambda x: product(x.float()).to(x.dtype)

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    for name in ("kernels", "head"):
        monkeypatch.setattr(f"seqreach.lm.{name}.pack_for_onednn", pack)


def error(rough, exact):
    return float((rough - exact).norm() / exact.norm())


@pytest.mark.parametrize(("kind", "most"), [("bf16", 0.01), ("int8", 0.03)])
@pytest.mark.parametrize("outputs", [192, 301])
def test_a_rough_gradient_is_close_and_leaves_the_forward_pass_exact(
    with_bf16, kind, most, outputs
):
    torch.manual_seed(0)
    weight, x = torch.randn(outputs, 128), torch.randn(2, 9, 128).requires_grad_()
    pull = torch.randn(2, 9, outputs) * torch.logspace(-12, 6, 9)[:, None]
    layer = kernels.FrozenLinear(weight, None, pack=True)
    with kernels.rough_gradients(kernels.Rough(backward=kind)):
        output = layer(x)
        (gradient,) = torch.autograd.grad(output, x, pull)
    assert torch.equal(output, layer(x))
    for row in range(9):
        assert 1e-4 < error(gradient[:, row], pull[:, row] @ weight) < most


def test_int8_sums_do_not_saturate_where_every_code_is_the_largest():
    weight, x = torch.ones(5, 63), torch.tensor([[1.0], [-1.0], [0.0]]).expand(3, 63)
    torch.testing.assert_close(int8.Int8Product(weight)(x), x @ weight.T)


def test_one_huge_coordinate_does_not_drown_the_others_in_int8():
    torch.manual_seed(0)
    weight, x = torch.randn(64, 256), torch.randn(7, 256)
    weight[:, 3], x[:, 3] = weight[:, 3] / 1e4, x[:, 3] * 1e4
    assert error(int8.Int8Product(weight)(x), x @ weight.T) < 0.03


def test_a_rough_forward_product_keeps_its_digits_beside_a_large_bias(with_bf16):
    torch.manual_seed(0)
    weight, x, bias = torch.randn(300, 128), torch.randn(9, 128), torch.full((300,), 1e4)
    with kernels.rough_forward(kernels.Rough("bf16")):
        output = kernels.FrozenLinear(weight, bias, pack=True)(x)
    assert 1e-4 < error(output - bias, x @ weight.T) < 1e-2


@pytest.mark.parametrize(
    ("has_bf16", "precision", "width", "expected"),
    [
        (True, torch.float32, 128, (None, "bf16")),
        (True, torch.float16, 768, ("bf16", "bf16")),
        (True, torch.bfloat16, 768, (None, "bf16")),
        (True, torch.float32, 2048, ("bf16", "int8")),
        (True, torch.float64, 2048, (None, None)),
        (False, torch.float32, 128, (None, None)),
        (False, torch.bfloat16, 768, (None, "int8")),
    ],
)
def test_rough_products_follow_the_processor(monkeypatch, has_bf16, precision, width, expected):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    monkeypatch.setattr(torch.cpu, "_is_amx_fp16_supported", lambda: False)
    assert kernels.fastest(tiny.CPU, precision, width) == expected


@pytest.mark.parametrize("architecture", ["gpt_neox", "gpt2"])
def test_a_search_with_every_rough_product_says_so_and_its_claims_decode(
    with_bf16, monkeypatch, architecture
):
    monkeypatch.setattr(kernels, "WIDE", tiny.DIM)
    monkeypatch.setattr(kernels, "WIDE_FOR_INT8_OVER_BF16", tiny.DIM)
    net = tiny.network(architecture)
    found = seqreach.limit(net, tiny.tokenizer(), random=3, m=4, steps=60, progress=False)
    assert found.witnesses.details["products"] == "float32, packed, bf16 at first, int8 gradients"
    assert all(found.tokens)
    for prompt, tokens in zip(found.prompts, found.tokens, strict=True):
        assert tiny.plain_greedy(net, torch.tensor(prompt), len(tokens)) == tokens


def test_the_judge_of_gpt2_keeps_its_stock_activation():
    model = tiny.language_model(tiny.network("gpt2"))
    for network, is_fused in [(model._body, True), (model.plain, False)]:
        layers = [each for each in network.modules() if type(each) is NewGELUActivation]
        assert {"forward" in vars(each) for each in layers} == {is_fused}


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


@pytest.mark.parametrize(("stored", "borrows"), [(torch.float16, True), (torch.float32, False)])
def test_half_precision_borrows_fp32_weights_only_if_they_are_its_own(monkeypatch, stored, borrows):
    monkeypatch.setattr(torch.cpu, "_is_amx_fp16_supported", lambda: False)
    weight, x = torch.randn(300, 64).to(stored).float(), torch.randn(5, 64).half()
    plain, borrowing = (kernels.FrozenLinear(weight.half(), None, pack=False) for _ in range(2))
    borrowing.borrow(kernels.FrozenLinear(weight, None, pack=False))
    assert (borrowing._source is weight) == borrows and torch.equal(borrowing(x), plain(x))


def only_bfloat16(pack, weight, rows):
    assert weight.dtype == torch.bfloat16
    return pack(weight, rows)


@pytest.fixture
def noisy(monkeypatch):
    """Stands in for a GPU's rough products, with far larger errors. Lists each pass's kind."""
    passes, forward, states = [], kernels.FrozenLinear.forward, LanguageModel.states

    def rounded(layer, x):
        output = forward(layer, x)
        return output + 0.3 * (1e4 * output).sin() if kernels._FORWARD.get() else output

    def noted(model, inputs, **options):
        passes.append((inputs.requires_grad, bool(kernels._FORWARD.get())))
        return states(model, inputs, **options)

    def judge(*arguments, real=witness.judge):
        assert not kernels._FORWARD.get()
        return real(*arguments)

    model = tiny.language_model()
    monkeypatch.setattr(LanguageModel, "rough", kernels.Rough("tf32"))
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
