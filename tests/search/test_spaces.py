"""Prompts on a grid, and prompts with few free coordinates."""

from types import SimpleNamespace

import numpy as np
import pytest
import tiny
import torch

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
