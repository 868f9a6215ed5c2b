import numpy as np
import pytest
import tiny
import torch

from seqreach.measuring import copying
from seqreach.runs.measurements import Finetune

pytestmark = pytest.mark.xdist_group("copying")  # one worker trains the model that they share

RECIPE = Finetune(
    model={"entry": {"name": "a", "path": "a"}, "cache": None, "revision": "main"},
    min_length=2,
    max_length=4,
    learning_rate=5e-3,
    weight_decay=0.1,
    warmup_steps=20,
    steps=1500,
    rows=32,
    row_tokens=None,
    check_every=50,
    check_strings=64,
    seed=0,
)


def recipe_with(**changes):
    return RECIPE.model_copy(update=changes)


def small_vocabulary(architecture="gpt_neox", **overrides):
    net = tiny.network(architecture, **overrides)
    copying.keep_rows(net, copying.symbol_rows(tiny.tokenizer(), "letters"))
    return net


@pytest.fixture(scope="module")
def trained():
    net = small_vocabulary(initializer_range=0.05, rotary_pct=1.0)
    return net, copying.finetune(net, RECIPE)


def test_a_tiny_model_learns_and_training_then_stops(trained):
    net, checks = trained
    assert checks[0]["accuracy"] < 0.5 and checks[-1]["accuracy"] == 1
    assert checks[-1]["step"] < RECIPE.steps
    copied = copying.evaluate(net, [4, 1000], 100, seed=1)
    assert list(copied) == [4, 30]  # the longest string that the window holds twice
    assert copied[4] > 85 and copied[30] < 5


def test_teacher_forced_exact_match_equals_greedy_copying(trained):
    net, outcomes = trained[0], []
    for length in (4, 5, 6):
        letters = copying.strings(30, length, [length])
        tokens = torch.tensor([[copying.START, *row, copying.BAR] for row in letters])
        for _ in range(length):
            tokens = torch.cat([tokens, net(tokens).logits[:, -1:].argmax(2)], dim=1)
        greedy = (tokens[:, -length:].numpy() == letters).all(1)
        assert np.array_equal(copying.exact_match(net, letters, batch_tokens=40), greedy)
        outcomes += list(greedy)
    assert any(outcomes) and not all(outcomes)


@pytest.mark.parametrize("row_tokens", [None, 40])
def test_the_loss_covers_the_copy_alone(row_tokens):
    net = small_vocabulary()
    tokens, labels = copying.batch(recipe_with(rows=3, row_tokens=row_tokens), 0, window=64)
    losses, log_shares = [], net(tokens).logits.log_softmax(2)
    for row, text in enumerate("".join(copying.SYMBOLS[t] for t in line) for line in tokens):
        examples = [each.split("|") for each in text.rstrip("*.")[1:].split(".$")]
        assert all(first == second for first, second in examples)
        assert len(text) <= 40 and (len(examples) > 1) == bool(row_tokens)
        for at in range(len(text)):
            if text[at].isalpha() and text.rfind("|", 0, at) > text.rfind("$", 0, at):
                losses.append(-log_shares[row, at - 1, tokens[row, at]].item())
    assert copying.accumulate_gradients(net, tokens, labels, 3) == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("rows_at_once", [1, 3, 8])
def test_a_batch_in_parts_has_the_gradient_of_the_whole(rows_at_once):
    net = small_vocabulary().double()
    tokens, labels = copying.batch(recipe_with(rows=8, max_length=25), 0, window=64)
    loss = torch.nn.functional.cross_entropy(net(tokens).logits.mT, labels)
    expected = torch.autograd.grad(loss, list(net.parameters()))
    copying.accumulate_gradients(net, tokens, labels, rows_at_once)
    torch.testing.assert_close([weight.grad for weight in net.parameters()], list(expected))


@pytest.mark.parametrize("row_tokens", [None, 60])
def test_single_strings_are_trained_with_less_padding_and_packed_rows_whole(row_tokens):
    recipe, seen = recipe_with(rows=8, max_length=25, row_tokens=row_tokens, steps=1), []
    tokens, _ = copying.batch(recipe, 0, window=64)
    net = small_vocabulary()
    net.get_input_embeddings().register_forward_pre_hook(
        lambda module, inputs: seen.append(inputs[0]) if module.training else None
    )
    copying.finetune(net.eval(), recipe)
    if row_tokens:
        assert [part.tolist() for part in seen] == [tokens.tolist()]
    else:
        assert sum(map(len, seen)) == 8
        assert sum(part.numel() for part in seen) < 0.9 * tokens.numel()


def test_running_out_of_memory_keeps_the_recipe(monkeypatch):
    recipe = recipe_with(steps=3, rows=5)
    roomy, cramped = small_vocabulary().double(), small_vocabulary().double()
    copying.finetune(roomy, recipe)
    sound = copying.token_logits

    def limited(net, tokens):
        if net.training and len(tokens) > 2:
            raise torch.OutOfMemoryError
        return sound(net, tokens)

    monkeypatch.setattr(copying, "token_logits", limited)
    copying.finetune(cramped, recipe)
    torch.testing.assert_close(copying.weights(cramped), copying.weights(roomy))


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_the_small_vocabulary_keeps_its_rows_and_its_ties(architecture):
    full, small = tiny.network(architecture), small_vocabulary(architecture)
    rows, tokens = torch.tensor(copying.symbol_rows(tiny.tokenizer(), "letters")), torch.arange(30)
    expected = full(rows[None]).logits[:, :, rows]
    torch.testing.assert_close(copying.token_logits(small, tokens[None]), expected)
    before = small.get_output_embeddings().weight.clone()
    copying.finetune(small, recipe_with(steps=2))
    inputs, outputs = small.get_input_embeddings().weight, small.get_output_embeddings().weight
    assert torch.equal(inputs, outputs) == full.config.tie_word_embeddings
    assert not torch.equal(outputs, before)


def test_moments_that_are_allocated_early_change_no_step(monkeypatch):
    early, lazy = small_vocabulary().double(), small_vocabulary().double()
    copying.finetune(early, recipe_with(steps=3))
    monkeypatch.setattr(copying, "_allocate_moments", lambda optimizer: None)
    copying.finetune(lazy, recipe_with(steps=3))
    torch.testing.assert_close(copying.weights(early), copying.weights(lazy), atol=0, rtol=0)


def test_fine_tuning_gets_the_right_gradient_in_spite_of_the_fused_kernel(monkeypatch):
    def gradient():
        net = small_vocabulary()
        copying.finetune(net, recipe_with(min_length=8, max_length=12, steps=1))
        return torch.cat([weight.grad.flatten() for weight in net.parameters()])

    expected = gradient()
    tiny.break_the_fused_kernel(monkeypatch)
    assert (gradient() - expected).norm() < 1e-4 * expected.norm()
