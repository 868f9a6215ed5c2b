import pytest
import tiny
import torch
from torch.nn.functional import cross_entropy
from torch.utils._python_dispatch import TorchDispatchMode

import seqreach
from seqreach import Grow, Paper, Tuned, Typed
from seqreach.errors import SeqreachError
from seqreach.lm import head as heads
from seqreach.search import leads, lengths, witness
from seqreach.search.finding import engine_class
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets


def plain_paper_loop(net, prompt, tokens, steps):
    prompt = prompt.clone().requires_grad_()
    optimizer = torch.optim.AdamW([prompt], lr=0.01, betas=(0.9, 0.9), weight_decay=0.01)
    for _ in range(steps):
        inputs = torch.cat([prompt, net.get_input_embeddings()(tokens[:-1])])
        logits = net(inputs_embeds=inputs[None]).logits[0, len(prompt) - 1 :]
        optimizer.zero_grad()
        cross_entropy(logits, tokens).backward()
        optimizer.step()
    return prompt.detach()


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("sharing", [range(2, 3), range(4)])
def test_paper_steps_match_a_plain_loop(architecture, sharing, monkeypatch):
    monkeypatch.setattr(heads, "TILE", 100)
    net, tokens = tiny.network(architecture).double(), tiny.random_tokens(4, 9)
    engine = tiny.engine(tiny.language_model(net), Paper(), m=2)
    start = tiny.first_batch(engine, tokens, [2])[1].state["prompts"][0]
    work, batch = tiny.first_batch(engine, tokens, list(sharing))
    for _ in range(6):
        (batch,) = engine.step(work, batch)
    ours = batch.state["prompts"][sharing.index(2)]
    # Some architectures compute their norms in fp32 whatever the model's dtype.
    tolerance = 1e-10 if architecture in ("gpt_neox", "gpt2") else 1e-6
    assert (ours - start).abs().max() > 0.03
    torch.testing.assert_close(
        ours, plain_paper_loop(net, start, tokens[2], 6), atol=tolerance, rtol=0
    )


def test_packed_fp32_kernels_follow_the_plain_loop():
    net, tokens = tiny.network(), tiny.random_tokens(1, 9)
    engine = tiny.engine(tiny.language_model(net), Paper())
    work, first = tiny.first_batch(engine, tokens, [0])
    batch = first
    for _ in range(4):
        (batch,) = engine.step(work, batch)
    expected = plain_paper_loop(net, first.state["prompts"][0], tokens[0], 4)
    torch.testing.assert_close(batch.state["prompts"][0], expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("search", "scale"), [(Paper(), 1), (Tuned(), tiny.DIM**0.5)])
def test_on_gemma_paper_starts_from_the_raw_weights_and_tuned_as_released(search, scale):
    net = tiny.network("gemma3_text")
    engine = tiny.engine(tiny.language_model(net), search, m=4)
    prompts = tiny.first_batch(engine, tiny.random_tokens(30, 2), list(range(30)))[1].state[
        "prompts"
    ]
    expected = net.get_input_embeddings().weight.std().item() * scale
    assert prompts.std().item() == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("search", [Paper(steps=300), Tuned(steps=150)], ids=["paper", "tuned"])
def test_witnesses_decode_under_plain_transformers(architecture, search):
    net, tokens = tiny.network(architecture), tiny.random_tokens(6, 2)
    results = tiny.run_search(tiny.language_model(net), search, tokens, m=3)
    assert results["success"].any()
    assert torch.equal(results["prompts"], results["prompts"].half().float())
    for row in results["success"].nonzero()[:, 0]:
        assert tiny.plain_greedy(net, results["prompts"][row], 2) == tokens[row].tolist()


def test_a_given_first_token_is_a_cue_and_is_not_scored():
    net, tokens = tiny.network(), tiny.random_tokens(4, 3)
    results = tiny.run_search(
        tiny.language_model(net), Tuned(steps=150), tokens, m=3, first_token="given"
    )
    solved = [
        (results["prompts"][i], tokens[i].tolist()) for i in results["success"].nonzero()[:, 0]
    ]
    assert solved
    assert all(tiny.plain_greedy(net, prompt, 3, row[:1]) == row for prompt, row in solved)
    assert any(tiny.plain_greedy(net, prompt, 1) != row[:1] for prompt, row in solved)


def test_a_nominee_that_does_not_decode_is_searched_on(monkeypatch):
    monkeypatch.setattr(leads, "SAFE_SHARE", 3)  # no lead is three times the largest logit
    results = tiny.run_search(tiny.language_model(), Tuned(steps=60), tiny.random_tokens(2, 1), m=2)
    assert results["accuracy"].tolist() == [1, 1]
    assert results["steps"].tolist() == [60, 60]
    assert not results["success"].any()


def test_a_stalled_target_is_given_up_after_its_patience():
    frozen = Paper(steps=100, patience=7, learning_rate=0)
    results = tiny.run_search(tiny.language_model(), frozen, tiny.random_tokens(2, 20), m=1)
    assert results["steps"].tolist() == [7, 7]


@pytest.mark.parametrize(
    "search", [Paper(steps=25), Tuned(steps=25), Grow(steps=25)], ids=["paper", "tuned", "grow"]
)
def test_running_out_of_memory_halves_the_batch_and_changes_nothing(search, monkeypatch):
    model, tokens = tiny.language_model(tiny.network().double()), tiny.random_tokens(7, 3)
    expected = tiny.run_search(model, search, tokens, m=2)
    roomy, calls = model.forced_states, []

    def cramped(prompts, some):
        calls.append(len(prompts))
        if len(calls) > 3 and len(prompts) > 2:
            raise torch.OutOfMemoryError
        return roomy(prompts, some)

    monkeypatch.setattr(model, "forced_states", cramped)
    torch.testing.assert_close(tiny.run_search(model, search, tokens, m=2), expected)
    assert calls[0] == 7 and calls[-1] <= 2


@pytest.mark.parametrize("search", [Grow(steps=3), Typed(steps=3)], ids=["grow", "typed"])
def test_a_lack_of_memory_at_a_targets_start_is_retried_and_then_named(search, monkeypatch):
    net, engine = tiny.network(), engine_class(search)
    options = {"random": 3, "m": 2, "search": search, "progress": False}
    expected, roomy, room = seqreach.limit(net, tiny.tokenizer(), **options), engine.start, 1

    def cramped(self, work, index):
        if len(index) > room:
            raise torch.OutOfMemoryError
        return roomy(self, work, index)

    monkeypatch.setattr(engine, "start", cramped)
    assert seqreach.limit(net, tiny.tokenizer(), **options).texts == expected.texts
    room = 0
    with pytest.raises(SeqreachError, match="out of memory with a single target"):
        seqreach.limit(net, tiny.tokenizer(), **options)


def test_a_non_finite_loss_is_an_error(monkeypatch):
    model = tiny.language_model()
    sound = model.forced_states
    monkeypatch.setattr(model, "forced_states", lambda *inputs: sound(*inputs) * torch.nan)
    with pytest.raises(SeqreachError, match="not finite"):
        tiny.run_search(model, Paper(), tiny.random_tokens(1, 4), m=1)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_witnesses_found_under_autocast_decode_in_fp32(precision):
    net, tokens = tiny.network(), tiny.random_tokens(3, 2)
    results = tiny.run_search(
        tiny.language_model(net), Tuned(steps=100), tokens, m=3, autocast=precision
    )
    assert results["success"].any()
    for row in results["success"].nonzero()[:, 0]:
        assert tiny.plain_greedy(net, results["prompts"][row], 2) == tokens[row].tolist()


def test_precision_is_the_fewest_bits_from_which_on_it_decodes():
    net, tokens = tiny.network(), tiny.random_tokens(1, 3)
    model = tiny.language_model(net)
    results = tiny.run_search(model, Tuned(steps=200), tokens, m=3)
    assert results["success"].all()
    prompt = results["prompts"][0]

    def survives(bits):
        levels = torch.linspace(-prompt.abs().max(), prompt.abs().max(), 2**bits)
        nearest = levels[(prompt[..., None] - levels).abs().argmin(-1)]
        return tiny.plain_greedy(net, nearest, 3) == tokens[0].tolist()

    expected = 1 + max(bits for bits in range(1, 17) if not survives(bits))
    found = Witnesses(prompt[None].numpy(), tokens.numpy(), results["success"].numpy(), "", "")
    assert witness.precisions(model, found).tolist() == [expected]


@pytest.mark.parametrize("cap", [None, 2.0])
def test_the_tiled_head_matches_full_logits(cap, monkeypatch):
    monkeypatch.setattr(heads, "TILE", 37)
    torch.manual_seed(1)
    weight, bias, states = torch.randn(100, 8), torch.randn(100), torch.randn(50, 8)
    head = heads.Head(weight, bias, scale=0.2, cap=cap)
    logits = 0.2 * (states.requires_grad_() @ weight.T + bias)
    logits = logits if cap is None else cap * torch.tanh(logits / cap)
    targets = torch.cat([logits[:25].argmax(1), torch.randint(100, (25,))])
    loss = cross_entropy(logits, targets, reduction="none")
    (gradient,) = torch.autograd.grad(loss.sum(), states)

    states = states.detach()
    expected = (loss.detach(), gradient, logits.argmax(1) == targets)
    torch.testing.assert_close(tuple(head.cross_entropy(states, targets)), expected)
    others = logits.detach().scatter(1, targets[:, None], -torch.inf)
    assert torch.equal(head.winners(states), logits.argmax(1))
    assert torch.equal(head.winners(states, excluded=targets), others.argmax(1))
    assert torch.equal(head.contest(states, targets, 5)[0], others.topk(5).indices)


@pytest.mark.slow
@pytest.mark.parametrize("search", [Paper(), Tuned()], ids=["paper", "tuned"])
def test_memory_is_bounded_for_a_huge_vocabulary_and_a_long_target(search):
    vocab, n = 262_144, 2000
    net = tiny.network(vocab_size=vocab, max_position_embeddings=2048, num_hidden_layers=1)
    engine = tiny.engine(tiny.language_model(net), search)
    work, batch = tiny.first_batch(engine, tiny.random_tokens(1, n), [0])
    with torch.profiler.profile(profile_memory=True) as profile:
        engine.step(work, batch)
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert 0 < largest < 4 * n * vocab / 50


@pytest.mark.parametrize("count", [2, 64])
def test_the_grouped_top_is_the_plain_one(count):
    logits = torch.randn(7, 20_011, generator=torch.Generator().manual_seed(0))
    logits[0, -1] = logits[1, 0] = 9
    assert torch.equal(heads.strongest(logits, count), logits.topk(count).indices)


@pytest.mark.parametrize("seed", range(5))
def test_the_grouped_top_takes_each_of_equal_logits_once(seed):
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randint(3000, (5, 20_000 + seed), generator=generator).float()
    found = heads.strongest(logits, 64)
    assert torch.equal(logits.gather(1, found), logits.topk(64).values)
    assert all(len(row.unique()) == 64 for row in found)


def test_the_damping_is_the_inverse_of_the_gradients_square_matrix():
    model, search = tiny.language_model(tiny.network().double()), Tuned(history=5, weight_decay=0)
    torch.manual_seed(0)
    state = search.start(model, torch.randn(1, 2, tiny.DIM, dtype=torch.float64))
    for step in range(8):
        before = state["prompts"]
        state = search.update(model, state, torch.randn_like(before) + 1, step)
    history, mean = state["history"][0], state["mean"][0]
    expected = torch.linalg.solve(history.T @ history + search.damping * torch.eye(len(mean)), mean)
    move = (before - state["prompts"]).flatten()
    torch.testing.assert_close(move / move.norm(), expected / expected.norm())


def test_tuned_solves_more_than_paper_in_the_same_steps():
    model, tokens = tiny.language_model(), tiny.random_tokens(16, 4)
    paper, tuned = (
        tiny.run_search(model, s(steps=80), tokens, m=3)["success"] for s in (Paper, Tuned)
    )
    assert tuned.sum() >= paper.sum() + 4


def test_targets_of_different_lengths_end_as_they_do_alone():
    model, rows = tiny.language_model(tiny.network().double()), tiny.random_tokens(3, 4).tolist()
    mixed = tiny.run_search(model, Tuned(steps=40), [rows[0], rows[1][:2], rows[2]], m=3)
    short = tiny.run_search(model, Tuned(steps=40), [row[:2] for row in rows], m=3)
    assert mixed["lengths"].tolist() == [4, 2, 4] and mixed["success"][1]
    assert torch.equal(mixed["prompts"][1], short["prompts"][1])


class HostReads(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.count += any(name in str(operation) for name in ("_local_scalar_dense", "nonzero"))
        return operation(*arguments, **(options or {}))


@pytest.mark.parametrize("architecture", ["gpt_neox", "llama"])
@pytest.mark.parametrize(("search", "reads"), [(Paper(), 1), (Tuned(), 2)], ids=["paper", "tuned"])
def test_a_step_reads_from_the_device_as_often_as_the_docs_say(architecture, search, reads):
    engine = tiny.engine(tiny.language_model(tiny.network(architecture)), search)
    work, batch = tiny.first_batch(engine, tiny.random_tokens(8, 30), list(range(8)))
    (batch,) = engine.step(work, batch)
    with HostReads() as seen:
        engine.step(work, batch)
    assert seen.count == reads


def test_a_pilot_skips_lengths_far_below_the_prediction_and_finds_the_same_centre():
    model = tiny.language_model(tiny.network(hidden_size=512, initializer_range=0.02))
    engine, wanted = tiny.engine(model, Tuned(steps=40)), Targets.of(tiny.random_tokens(1, 60))
    centre, rates = lengths.pilot(engine, wanted, Checkpoint())

    def rate_at(n):
        return float(engine.run(wanted.cut(n))["success"].float().mean())

    assert next(iter(rates)) == 8
    assert centre == lengths.bracket(rate_at, 4, *lengths.limits(engine, wanted))
