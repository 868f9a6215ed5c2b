"""Prompts on a grid, with few free coordinates, or of a limited size."""

from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st

import seqreach
from seqreach.errors import SeqreachError
from seqreach.search.base import Setup
from seqreach.search.confinement import Confinement
from seqreach.store.witnesses import Witnesses


def limit(model, **options):
    options = {"random": 4, "m": 4, "steps": 40, "progress": False} | options
    return seqreach.limit(model, out="w.safetensors", **options)


def assert_decodes(answer):
    lengths = [reach["n"] for reach in answer["reaches"]]
    assert sum(lengths) > 0
    for prompt, tokens, n in zip(answer.prompts, answer.tokens, lengths, strict=True):
        assert tiny.plain_greedy(tiny.network(), torch.tensor(prompt), n) == tokens


@pytest.mark.parametrize("bits", [1, 3])
def test_all_targets_share_one_grid(model_folder, here, bits):
    answer = limit(model_folder, bits=bits)
    assert_decodes(answer)
    assert len(np.unique(answer.prompts)) <= 2**bits
    assert seqreach.verify("w.safetensors")["verified"]


def test_only_the_free_coordinates_move(model_folder, here):
    answer = limit(model_folder, free=40)
    assert_decodes(answer)
    assert answer.prompts.any(0).sum() == 40


@pytest.mark.parametrize("search", ["paper", "tuned"])
def test_a_search_of_one_length_keeps_to_the_grid(model_folder, search):
    options = {"random": 2, "n": 1, "m": 4, "steps": 20, "progress": False}
    answer = seqreach.cram(model_folder, bits=2, search=search, **options)
    assert len(np.unique(answer.prompts)) <= 4


@pytest.mark.parametrize("knob", [{"bits": 2}, {"free": 40}])
def test_verify_refuses_a_witness_that_decodes_but_lies_outside_its_space(model_folder, here, knob):
    limit(model_folder, **knob)
    witnesses = Witnesses.load(here / "w.safetensors")
    witnesses.prompts += 2**-20
    witnesses.save(here / "w.safetensors")
    report = seqreach.verify("w.safetensors")
    assert not report["verified"] and not report["files"][0]["failed"]
    assert "grid or set of free coordinates" in report["caveats"][0]


@pytest.mark.parametrize(
    ("knob", "cause"),
    [
        ({"bits": 0}, "bits"),
        ({"bits": 17}, "bits"),
        ({"free": 4 * tiny.DIM + 1}, "at most m·d = 128"),
        ({"bits": 2, "search": "typed"}, "typed has tokens"),
        ({"max_norm": 1, "search": "typed"}, "typed has tokens"),
        ({"max_norm": 1, "bits": 2}, "bits or max_norm, not both"),
        ({"max_norm": 0}, "max_norm must be greater than 0"),
        ({"max_norm": float("inf")}, "max_norm must be"),
    ],
)
def test_a_space_that_cannot_be_is_refused(model_folder, here, knob, cause):
    with pytest.raises(SeqreachError, match=cause):
        limit(model_folder, **knob)


def grid(bits, stream_scale):
    model = SimpleNamespace(stream_scale=stream_scale, device="cpu", dtype=torch.float32, dim=4)
    model.precision = model.dtype
    return Confinement(model, Setup(bits=bits))


def test_a_fine_grid_holds_a_prompt_as_large_as_those_of_distilgpt2():
    """Without a grid its witnesses have a spread of 18 times the residual stream's."""
    prompt = 18 * torch.randn(1, 1, 768, generator=torch.Generator().manual_seed(0))
    errors = [(grid(bits, 1).snapped(prompt) - prompt).norm() / prompt.norm() for bits in (8, 12)]
    assert errors[0] < 0.1 and errors[1] < 0.002


@pytest.mark.parametrize("stream_scale", [0.1, 2, 5000])
def test_each_bit_makes_a_grid_finer_and_its_levels_stay_finite(stream_scale):
    spaces = [grid(bits, stream_scale).space for bits in range(1, 17)]
    assert all(np.isfinite(space.levels()).all() for space in spaces)
    assert (np.diff([space.width / (2**space.bits - 1) for space in spaces]) < 0).all()


def in_token_norms(prompts, net=None):
    rows = (net or tiny.network()).get_input_embeddings().weight.detach()
    return np.linalg.norm(prompts, axis=2).max(1) / float(rows.norm(dim=1).median())


class Leaping(seqreach.Search):
    def update(self, model, state, gradient, step):
        return {"prompts": state["prompts"] - 1000 * gradient.sign()}


@pytest.mark.parametrize("search", ["grow", "tuned", "paper", Leaping])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_no_search_leaves_the_ball_and_each_row_shows_its_size(model_folder, search, dtype):
    options = {"random": 3, "n": 2, "m": 4, "steps": 30, "dtype": dtype, "progress": False}
    answer = seqreach.cram(model_folder, search=search, max_norm=0.5, **options)
    sizes = in_token_norms(answer.prompts)
    assert (sizes <= 0.5).all() and sizes.max() > 0.3
    np.testing.assert_allclose(answer.table["relative_norm"], sizes, rtol=1e-4)
    assert answer["max_norm"] == 0.5 and "max norm 0.5" in answer.title


def test_a_token_counts_as_long_as_the_vector_that_the_model_gets():
    net = tiny.network("gemma3_text")  # scales its embeddings by the root of d
    found = seqreach.limit(net, tiny.tokenizer(), random=2, steps=5, max_norm=1, progress=False)
    assert 0.3 < in_token_norms(found.prompts, net).max() / tiny.DIM**0.5 <= 1


def test_a_ball_that_never_binds_changes_nothing(model_folder, here):
    options = {"random": 2, "m": 2, "steps": 20, "progress": False}
    free, held = (seqreach.limit(model_folder, max_norm=r, **options) for r in (None, 1e6))
    assert np.array_equal(free.prompts, held.prompts)


def test_the_limit_is_inherited_and_tells_questions_apart(model_folder, here):
    first = limit(model_folder, max_norm=1, free=100)
    assert_decodes(first)
    again = seqreach.limit(model_folder, random=4, steps=10, start=first, progress=False)
    assert again["max_norm"] == 1 and (in_token_norms(again.prompts) <= 1).all()
    with pytest.raises(SeqreachError, match="differs in its max_norm"):
        limit(model_folder, max_norm=2, free=100)
    free = seqreach.limit(model_folder, random=4, m=4, steps=5, progress=False)
    with pytest.raises(SeqreachError, match="have no max norm"):
        seqreach.limit(model_folder, random=4, start=free, max_norm=1)


@pytest.mark.parametrize("edit", ["max_norm", "relative_norm"])
def test_verify_refuses_a_size_that_is_understated(model_folder, here, edit):
    limit(model_folder, max_norm=2)
    assert seqreach.verify("w.safetensors")["verified"]
    witnesses = Witnesses.load(here / "w.safetensors")
    if edit == "max_norm":
        for stated in (witnesses.details["space"], witnesses.details["question"]["setup"]):
            stated["max_norm"] = 1
    else:
        witnesses.statistics["relative_norm"] /= 2
    witnesses.save(here / "w.safetensors")
    assert seqreach.verify("w.safetensors")["files"][0]["misstated"] == [edit]


@given(
    st.floats(-9, 7),
    st.floats(-9, 7),
    st.sampled_from([torch.float32, torch.float16, torch.bfloat16]),
)
def test_rounding_never_lifts_a_prompt_out_of_its_ball(log_radius, log_size, precision):
    model = SimpleNamespace(token_norm=1, device="cpu", dtype=torch.float32, dim=4)
    model.precision = precision
    prompts = 10**log_size * torch.randn(200, 2, 4, generator=torch.Generator().manual_seed(0))
    snapped = Confinement(model, Setup(m=2, max_norm=10**log_radius)).snapped(prompts)
    assert snapped.double().norm(dim=2).max() <= 10**log_radius


def test_another_model_is_not_held_to_the_sizes_of_the_first(model_folder, here):
    limit(model_folder, max_norm=2)
    net = tiny.network()
    net.get_input_embeddings().weight.data *= 0.9
    report = seqreach.verify("w.safetensors", model=tiny.save(here / "other", net))
    assert report["files"][0]["misstated"] == []


def test_a_window_that_a_short_vector_cannot_learn_shrinks(model_folder):
    search = seqreach.Grow(steps=60, first_bits=8, restart=100)
    options = {"random": 2, "m": 2, "search": search, "progress": False}
    free, held = (seqreach.limit(model_folder, max_norm=r, **options) for r in (None, 1))
    assert (held.table["tokens_passed"] < 0.6 * free.table["tokens_passed"]).all()
