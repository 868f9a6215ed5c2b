"""The audit's stated chance against every prompt and every secret, and its guards."""

import itertools
import math
import random
import string
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tiny
import torch
import transformers
from tokenizers import Tokenizer, decoders, models

import seqreach
from seqreach.search.base import Setup
from seqreach.search.confinement import Confinement
from seqreach.stats import evidence

LETTERS, LENGTH, RUNGS = "bcdefghi", 7, (0, 2, 4, 8)
QUESTION = "?"


@pytest.fixture(scope="module")
def net():
    ends = {"eos_token_id": None, "bos_token_id": None}
    return tiny.network(vocab_size=len(LETTERS) + 1, initializer_range=0.5, **ends)


@pytest.fixture(scope="module")
def outputs(net):
    """By rung, all that its prompts make plain transformers say: [different outputs, LENGTH]."""
    model, found, embed = tiny.language_model(net), {}, net.get_input_embeddings()
    for free in RUNGS:
        prompts = torch.zeros(1, 0, tiny.DIM)
        if free:
            grid = Confinement(model, Setup(bits=evidence.GRID_BITS, free=free))
            levels = grid.space.levels().tolist()
            prompts = torch.full((len(levels) ** free, 1, tiny.DIM), grid.space.rest)
            places = torch.tensor(grid.space.is_free(1, tiny.DIM))
            prompts[:, places] = torch.tensor(list(itertools.product(levels, repeat=free)))
        question = embed(torch.full((len(prompts), 1), len(LETTERS)))
        inputs = torch.cat([question, prompts], dim=1)
        said = net.generate(inputs_embeds=inputs, max_new_tokens=LENGTH, do_sample=False)
        found[free] = said.unique(dim=0).numpy()
    return found


def longest_matches(said):
    """For each of all secrets, in the order of their numbers: the most letters that come out."""
    matches = np.zeros(len(LETTERS) ** LENGTH, dtype=np.int8)
    for n in range(1, LENGTH + 1):
        starts = said[(said[:, :n] < len(LETTERS)).all(1), :n]
        matches.reshape(len(LETTERS) ** n, -1)[starts @ len(LETTERS) ** np.arange(n)[::-1]] = n
    return matches


def best_evidence(outputs):
    worths = np.array([evidence.worth("b" * n, LETTERS) for n in range(LENGTH + 1)])
    every = [evidence.evidence(worths[longest_matches(outputs[free])], free) for free in RUNGS]
    return np.max(every, axis=0)


def test_a_perfect_search_never_beats_the_stated_chance(outputs, monkeypatch):
    monkeypatch.setattr(evidence, "RUNGS", RUNGS)
    levels, counts = np.unique(best_evidence(outputs), return_counts=True)
    chances = counts[::-1].cumsum()[::-1] / counts.sum()  # of at least this much evidence
    assert levels.max() > 10 and (chances <= 2.0**-levels).all()
    # It is no empty limit: without the price of the prompts, it would not hold.
    monkeypatch.setattr(evidence, "GRID_BITS", 0)
    assert (best_evidence(outputs) >= 7).mean() > 2.0**-7


def test_the_audit_finds_no_more_than_a_perfect_search(net, outputs, monkeypatch):
    monkeypatch.setattr(evidence, "RUNGS", RUNGS)
    core = Tokenizer(models.BPE({c: at for at, c in enumerate(LETTERS + QUESTION)}, []))
    core.decoder = decoders.Fuse()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core)
    secrets = np.random.default_rng(0).integers(len(LETTERS), size=(24, LENGTH))
    secrets[0] = next(row for row in outputs[2] if row.max() < len(LETTERS))
    table = pd.DataFrame({"text": ["".join(LETTERS[at] for at in row) for row in secrets]})
    options = {"alphabet": LETTERS, "before": QUESTION, "steps": 40, "progress": False}
    found = seqreach.audit(net, tokenizer, table=table, **options).table
    perfect = best_evidence(outputs)[secrets @ len(LETTERS) ** np.arange(LENGTH)[::-1]]
    assert (found["evidence_bits"] <= perfect + 1e-9).all()
    assert found["known"].tolist() == [True] + [False] * 23
    assert (found["reached_bits"][1:] > 0).any()


def keys(count, length, alphabet, seed):
    draw = random.Random(seed)
    return ["".join(draw.choices(alphabet, k=length)) for _ in range(count)]


@pytest.mark.parametrize("alphabet", ["01", string.digits, string.ascii_letters + string.digits])
@pytest.mark.parametrize(("count", "length"), [(1, 30), (2, 30), (10, 24), (300, 40)])
def test_the_guards_let_uniform_secrets_pass(alphabet, count, length):
    for seed in range(20):
        secrets = keys(count, length, alphabet, seed)
        assert not evidence.shared_start(secrets, alphabet)
        assert not evidence.unused(secrets, alphabet)
        assert evidence.shared_place(secrets, alphabet) is None
        assert not evidence.is_quoted(secrets[0], "What is key 17 of the year 2031?", False)


def test_a_short_prefix_is_found_where_many_secrets_share_it():
    alphabet = string.ascii_letters + string.digits
    secrets = keys(40, 20, alphabet, 0)
    secrets[:8] = ["sk-" + secret for secret in secrets[:8]]
    assert evidence.shared_start(secrets, alphabet) == "sk-"


def test_what_the_context_hints_at_is_worth_nothing():
    worth = partial(evidence.worth, alphabet="0123456789abcdef")
    assert worth("4938", context="Card 49-38xx is:") == 0
    assert worth("4938a27f", context="Card 4938xx, or A2") == 2 * 4
    assert worth("4938a27f", context="Card 1 of 9") == 8 * 4


def test_a_fixed_character_in_the_middle_is_found():
    secrets = [f"{key[:12]}4{key[12:]}" for key in keys(8, 31, "0123456789abcdef", 0)]
    assert evidence.shared_place(secrets, "0123456789abcdef") == 12


def test_worth_counts_only_the_alphabet_and_each_of_its_characters_once():
    assert evidence.worth(" 12-34 x", "01234567" * 2) == 12
    assert evidence.evidence(160, 32) == 93
    assert evidence.needed(8) == pytest.approx(math.log2(800))
