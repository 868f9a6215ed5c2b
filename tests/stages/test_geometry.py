import math

import numpy as np
import pytest
import tiny
import torch

from seqreach.lm.head import Head
from seqreach.measuring import cells, census, support
from seqreach.runs.stages import Support

SETTINGS = Support(prompts=[{"length": 12, "count": 25}], angle_states=1000)


@pytest.mark.parametrize("architecture", ["gpt_neox", "gemma3_text"])
def test_one_pass_gives_what_separate_prompts_give(architecture, monkeypatch):
    monkeypatch.setattr(support, "BLOCK", 16)
    net, pool = tiny.network(architecture), np.arange(2, 300)
    found = support.measure(tiny.language_model(net), pool, SETTINGS, 5, batch_tokens=50)
    assert found["length"].tolist() == [4, 8, 12]

    tokens = torch.tensor(np.random.default_rng([5, 0]).choice(pool, (25, 12)))
    seen = []
    net.get_output_embeddings().register_forward_pre_hook(lambda _, x: seen.append(x[0][:, -1]))
    for row, length in enumerate([4, 8, 12]):
        with torch.no_grad():
            net(tokens[:, :length])
        states = torch.cat(seen).numpy()
        unit = states / np.linalg.norm(states, axis=1, keepdims=True)
        assert found["radius"][row] == pytest.approx(abs(states).max(), rel=1e-4)
        assert found["layer_radius"][row, -1] == found["radius"][row]
        assert found["low"][row] == pytest.approx(states.min(0), abs=1e-4)
        assert found["high"][row] == pytest.approx(states.max(0), abs=1e-4)
        assert found["angle"][row] == pytest.approx(np.arccos((unit @ unit.T).min()), abs=1e-3)
        assert found["enclosing_angle"][row] >= found["angle"][row]


def test_the_cone_around_three_axes_is_wider_than_their_angle():
    directions = torch.eye(3)[[0, 0, 0, 0, 1, 2]]
    assert support.largest_angle(directions) == pytest.approx(math.pi / 2)
    half_opening = (directions @ support.cone_axis(directions)).min().arccos()
    assert half_opening == pytest.approx(math.acos(3**-0.5), abs=0.02)


def test_counting_finds_cells_that_are_known_exactly():
    # On [0, 4] the logits 0, x - 1 and 2x - 2.5 change places at 1 and at 1.5.
    head = Head(torch.tensor([[0.0], [1], [2], [0]]), torch.tensor([0, -1, -2.5, -9]))
    decoder = cells.cube_decoder(head, torch.tensor([0.0]), torch.tensor([4.0]))
    counts = cells.count(decoder, 100_001, seed=0)
    assert counts.sum() == 100_001 and counts[3] == 0
    assert counts / counts.sum() == pytest.approx([0.25, 0.125, 0.625, 0], abs=0.005)
    assert not np.array_equal(counts, cells.count(decoder, 100_001, seed=0, shard=1))


def test_the_nearest_rule_splits_at_midpoints():
    head, box = Head(torch.tensor([[0.0], [1], [4]])), torch.tensor([[0.0], [4.0]])
    counts = cells.count(cells.cube_decoder(head, *box, "nearest"), 100_000, seed=0)
    assert counts / 100_000 == pytest.approx([0.125, 0.5, 0.375], abs=0.005)


def test_importance_sampling_resolves_a_tiny_corner_and_censors_an_empty_cell():
    # Token 1 wins where the sum of 20 coordinates exceeds 18: a simplex of volume 2^20 / 20!.
    weight = torch.stack([torch.zeros(20), torch.ones(20), torch.zeros(20)])
    decoder = Head(weight, torch.tensor([0.0, -18, -1]))
    found = cells.sample(decoder, torch.arange(3), 2048, seed=0)
    assert found["log_share"][:2] == pytest.approx([0, -math.lgamma(21)], abs=0.2)
    assert (found["log_share"][2], found["hits"][2]) == (-np.inf, 0)


def test_importance_sampling_agrees_with_counting_token_by_token():
    torch.manual_seed(0)
    low = torch.randn(48) / 4 - 1
    decoder = cells.cube_decoder(Head(torch.randn(300, 48)), low, low + 1 + 2 * torch.rand(48))
    counts = cells.count(decoder, 400_000, seed=0)
    large = (counts > 200).nonzero()[0][:64]
    found = cells.sample(decoder, torch.tensor(large), 1024, seed=0)
    differences = found["log_share"] - np.log(counts[large] / 400_000)
    assert len(large) == 64 and abs(differences.mean()) < 0.05 and abs(differences).max() < 0.6
    assert np.mean(abs(differences) < 2 * np.hypot(found["error"], counts[large] ** -0.5)) > 0.8


def test_the_plane_shows_each_prompts_own_next_token():
    net, prompts = tiny.network(), tiny.random_tokens(3, 5)
    found = cells.plane(tiny.language_model(net), prompts.tolist())
    at_anchors = [
        found["winners"][abs(found["y"] - y).argmin(), abs(found["x"] - x).argmin()]
        for x, y in found["anchors"]
    ]
    assert at_anchors == net(prompts).logits[:, -1].argmax(1).tolist()


def test_a_lack_of_memory_shrinks_the_supports_batches_and_changes_nothing(monkeypatch):
    model, pool = tiny.language_model(tiny.network().double()), np.arange(2, 300)
    expected, roomy = support.measure(model, pool, SETTINGS, 5), model.layer_states

    def cramped(inputs):
        if len(inputs) > 4:
            raise torch.OutOfMemoryError
        return roomy(inputs)

    monkeypatch.setattr(model, "layer_states", cramped)
    for name, values in support.measure(model, pool, SETTINGS, 5).items():
        np.testing.assert_allclose(values, expected[name], atol=1e-9)


def test_the_census_counts_what_plain_decoding_of_every_token_gives():
    net, pool = tiny.network(), np.arange(2, 150)
    found = census.count(tiny.language_model(net), pool, 3, size=64)
    prompts = net.get_input_embeddings()(torch.tensor(pool)[:, None])
    outputs = [tuple(tiny.plain_greedy(net, prompt, 3)) for prompt in prompts]
    assert found["outputs"].tolist() == [len({each[:n] for each in outputs}) for n in (1, 2, 3)]
    assert found["outputs"][0] < found["outputs"][2] <= len(pool)
