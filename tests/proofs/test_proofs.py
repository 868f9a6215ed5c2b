"""Proofs against brute force, an independent solver and plain transformers."""

import io
import re
import sys
from contextlib import redirect_stdout
from unittest import mock

import architectures
import numpy as np
import pytest
import tiny
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy import optimize, special

import seqreach
from seqreach.errors import SeqreachError
from seqreach.lm.head import Head
from seqreach.proofs import ending, prover
from seqreach.proofs.ending import Ending
from seqreach.proofs.prover import Prover

INNER, COPY, HARD = 40, 7, 50  # never wins; repeats row 5; wins only narrowly


def random_ending(seed, dim, vocab, cap=None):
    """Odd seeds centre, as a LayerNorm does. Every third has no shift and no bias."""
    generator = np.random.default_rng(seed)
    weight, shifts = torch.tensor(generator.normal(size=(vocab, dim))).float(), seed % 3 > 0
    bias = torch.tensor(generator.normal(size=vocab)).float() if shifts else None
    gain, shift = generator.uniform(0.5, 1.5, dim), shifts * generator.normal(size=dim)
    return Ending(Head(weight, bias, 0.5, cap, pack=False), gain, shift, bool(seed % 2))


def logits_at(end, u):
    """Straight from the norm's and the head's definitions."""
    weight, bias, scale = (
        np.asarray(0 if each is None else each, float) for each in end.head.stored
    )
    u = u - u.mean(-1, keepdims=True) * end.is_centred
    logits = scale * ((u * end.gain + end.shift) @ weight.T + bias)
    return logits if end.head.cap is None else end.head.cap * np.tanh(logits / end.head.cap)


def solved(end, objective, *constraints, extra=0):
    dim = len(end.gain)
    limits = [lambda x: dim - x[:dim] @ x[:dim], *constraints]
    limits = [{"type": "ineq", "fun": each} for each in limits]
    return -optimize.minimize(objective, np.zeros(dim + extra), constraints=limits, tol=1e-10).fun


@pytest.mark.parametrize("seed", range(6))
def test_the_limits_are_those_of_an_independent_solver(seed, monkeypatch):
    monkeypatch.setattr(prover, "ADDED", 3)  # so that the rivals take several rounds
    end, temperature, checked = random_ending(seed, 4, 40), 0.7, 0
    for token in range(0, 40, 3):

        def leads(x, token=token):
            logits = logits_at(end, x[:4])
            return logits[token] - np.delete(logits, token) - x[4]

        def surprise(u, token=token):
            return -special.log_softmax(logits_at(end, u) / temperature)[token]

        found = Prover(end).certificate(token, temperature)
        lead, probability = (
            solved(end, lambda x: -x[4], leads, extra=1),
            np.exp(solved(end, surprise)),
        )
        assert found.holds(end, temperature) and found.most_lead >= lead - 1e-6
        assert found.most_probability >= probability * (1 - 1e-6)
        if lead < 0.95:
            assert found.most_lead == pytest.approx(lead, rel=0.03, abs=1e-5)
            assert found.most_probability == pytest.approx(probability, rel=0.1)
            checked += 1
    assert checked >= 3


@pytest.mark.parametrize("cap", [None, 2.0])
@pytest.mark.parametrize("seed", range(6))
def test_no_state_of_a_dense_grid_contradicts_a_proof(seed, cap, monkeypatch):
    monkeypatch.setattr(prover, "NEAREST", 4)
    end = random_ending(seed, 3, 25, cap)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 41)] * 3), -1).reshape(-1, 3)
    logits = logits_at(end, 3**0.5 * grid / np.linalg.norm(grid, axis=1, keepdims=True).clip(min=1))
    logits = logits[np.ptp(logits, axis=1) > 1e-9]  # where all tie, rounding picks the winner
    found = [Prover(end).certificate(token) for token in range(25)]
    for each in found:
        lead = (logits[:, each.token] - np.delete(logits, each.token, 1).max(1)).max()
        assert lead <= each.most_lead + 1e-9
        assert special.softmax(logits, 1)[:, each.token].max() <= each.most_probability + 1e-9
        assert not (each.never_wins and each.token in logits.argmax(1))
        assert each.most_lead <= max(lead, 0) + 0.3 or each.most_lead >= 1 or cap
    assert any(each.never_wins for each in found)


def planted(architecture="gpt_neox", **overrides):
    net = tiny.network(architecture, tie_word_embeddings=False, **overrides)
    generator = torch.Generator().manual_seed(0)
    for name, weight in net.named_parameters():
        if weight.ndim == 1 and re.search("norm|ln_", name):
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    rows = net.get_output_embeddings().weight.data
    rows *= 3
    rows[COPY] = rows[5]
    rows[30:32] = rows[30:32].bfloat16().float()
    rows[INNER] = (rows[30] + rows[31]) / 2  # exactly
    rows[HARD] = rows[60] + 0.002 * torch.randn(tiny.DIM, generator=generator)
    return net


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_it_finds_what_was_planted_in_each_kind_of_model(architecture, here):
    folder = tiny.save(here / "model", planted(architecture))
    answer = seqreach.prove(folder, out="p.safetensors", progress=False)
    tokens = {each["id"]: each for each in answer["tokens"]}
    assert {token for token, each in tokens.items() if each["never_wins"]} == {COPY, INNER}
    assert tokens[5]["most_lead"] == 0 and 0.001 < tokens[HARD]["most_lead"] < 0.1
    assert (tokens[COPY]["most_probability"] <= 0.501) == (architecture != "gemma3_text")
    assert answer["n50_any_prompt"] == pytest.approx(np.log(0.5) / np.log(1 - 3 / 310))
    assert seqreach.verify("p.safetensors")["verified"]
    assert checked_by_the_manual("p.safetensors") == ["True"] * len(tokens)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_the_exact_support_holds_the_states_of_any_prompt(architecture):
    model = tiny.language_model(planted(architecture))
    low, high = ending.of(model).box()
    prompts = torch.randn(64, 9, tiny.DIM) ** 9 * torch.logspace(-3, 2, 64)[:, None, None]
    states = model.states(prompts).flatten(0, 1).numpy()
    assert (states >= low - 1e-4).all() and (states <= high + 1e-4).all()
    assert ((states - low) / (high - low)).max() > 0.98


def own_token(arrays):
    arrays["rivals_for_lead"][0] = arrays["tokens"][0]


def repeated_rival(arrays):
    arrays["rivals_for_probability"][0] = arrays["tokens"][0]


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a["tokens"].__setitem__(0, 100),
        lambda a: a["tokens"].__setitem__(0, 10**6),
        lambda a: a["most_lead"].__setitem__(-1, a["most_lead"][-1] / 2),
        lambda a: a["most_probability"].__setitem__(0, 0.01),
        lambda a: a["never_wins"].fill(True),
        lambda a: a["weights_for_lead"].__imul__(-1),
        lambda a: a["weights_for_lead"].fill(np.nan),
        own_token,
        repeated_rival,
    ],
)
def test_a_tampered_certificate_fails(here, command, change):
    tiny.save(here / "model", planted())
    assert command("prove", "model", "--out", "p.safetensors")[0] == 0
    arrays = load_file("p.safetensors")
    change(arrays)
    with safe_open("p.safetensors", "numpy") as file:
        save_file(arrays, "forged.safetensors", file.metadata())
    status, out, _ = command("verify", "p.safetensors", "forged.safetensors")
    assert status == 1 and "DOES NOT HOLD" in out.partition("forged")[2]
    assert "DOES NOT HOLD" not in out.partition("forged")[0]


def test_a_text_is_blocked_at_its_first_such_token_and_never_called_reachable(here, command):
    folder, tokenizer = tiny.save(here / "model", planted()), tiny.tokenizer()
    texts = [[9, 8, INNER, COPY], [9, HARD], [9]]
    greedy, sampled = (
        [row["blocked_at"] for row in seqreach.prove(folder, texts=texts, temperature=t)["targets"]]
        for t in (None, 100)
    )
    assert (greedy, sampled) == ([2, None, None],) * 2  # a limit on a probability blocks nothing
    (here / "a.txt").write_text("x")
    (here / "b.txt").write_text(f"x{tokenizer.decode([COPY])}")
    said = command("prove", folder, "--text", "a.txt", "b.txt")[1].splitlines()
    assert said[-2].endswith("not proved") and f"after 1 token, by id {COPY}" in said[-1]
    assert "In exact arithmetic" in said[0] and "Other ids may spell the same" in " ".join(said)


def test_the_certificates_of_one_text_outlast_those_of_the_next(here):
    folder, stored = tiny.save(here / "model", planted()), []
    for text in ([9], [8, 11]):
        seqreach.prove(folder, texts=[text], temperature=3, out="p.safetensors", progress=False)
        stored.append(set(load_file("p.safetensors")["tokens"]))
    assert stored[0] <= stored[1] and stored[0]
    with pytest.raises(SeqreachError, match="another question"):
        seqreach.prove(folder, temperature=2, out="p.safetensors")


def test_a_penalty_voids_the_proofs_for_prove_and_for_the_searches(here):
    net = planted()
    net.generation_config.repetition_penalty = 3.0
    answer = seqreach.prove(net, tiny.tokenizer(), texts=[[5, COPY]], progress=False)
    assert answer["n50_any_prompt"] is None is answer["targets"][0]["blocked_at"]
    assert "repetition_penalty" in answer["caveats"][0] and answer["tokens"] == []


def test_under_a_penalty_neither_prove_nor_verify_states_a_claim(here, command):
    net = planted()
    command("prove", tiny.save(here / "model", net), "--out", "p.safetensors")
    net.generation_config.repetition_penalty = 3.0
    tiny.save(here / "penalised", net)
    assert command("prove", "penalised")[1].startswith("Not proved: its own repetition_penalty")
    status, out, _ = command("verify", "p.safetensors", "--model", "penalised")
    assert status == 1 and "NOT verified" in out and "hold" not in out.replace("holds no", "")


def checked_by_the_manual(*arguments):
    script = re.search(
        r"```python\n(.*?)```", (tiny.ROOT / "docs/proofs.md").read_text(), re.DOTALL
    )
    said = io.StringIO()
    with mock.patch.object(sys, "argv", ["check.py", *arguments]), redirect_stdout(said):
        exec(script[1], {})
    return said.getvalue().split()


@pytest.mark.parametrize("name", ["minicpm3", "nemotron", "olmo", "cohere", "granite", "gemma3"])
def test_other_endings_are_proved_and_pass_the_manuals_checker(name, here):
    net = architectures.build(name, tie_word_embeddings=False)
    rows = net.get_output_embeddings().weight.data
    rows[COPY], rows[HARD] = rows[5], rows[60] + 0.002 * torch.randn(rows.shape[1])
    answer = seqreach.prove(tiny.save(here / "a/model", net), out="p.safetensors", progress=False)
    assert COPY in [each["id"] for each in answer["tokens"] if each["never_wins"]]
    assert checked_by_the_manual("p.safetensors", "a/model") == ["True"] * len(answer["tokens"])
    model = tiny.language_model(net)
    states, (low, high) = model.states(9 * torch.randn(64, 9, model.dim)), ending.of(model).box()
    assert 0.5 < ((states.numpy() - low) / (high - low)).max() <= 1.0001


class Squashed(torch.nn.LayerNorm):
    def forward(self, x):
        return super().forward(x) + 0.1 * x.sin()


@pytest.mark.parametrize("last", [torch.nn.Identity(), Squashed(tiny.DIM)], ids=["none", "other"])
def test_a_model_that_ends_otherwise_is_refused_by_name_and_can_still_be_searched(last):
    net = tiny.network()
    net.gpt_neox.final_layer_norm = last
    with pytest.raises(SeqreachError, match=f"ends in {type(last).__name__}"):
        seqreach.prove(net, tiny.tokenizer())
    assert seqreach.limit(net, tiny.tokenizer(), random=1, steps=2, progress=False).rows


def test_a_search_spends_no_step_past_a_blocked_token_and_names_a_hard_ones_twin():
    rest, tokenizer = tiny.random_tokens(1, 30)[0].tolist(), tiny.tokenizer()
    options = {"texts": [[9, 8, INNER, *rest], [9, HARD, *rest]], "m": 8, "steps": 100}
    result = seqreach.limit(planted().half(), tokenizer, progress=False, **options)
    blocked, hard = result.rows
    assert (blocked["n"], blocked["stopped_by"], blocked["censored"]) == (2, "lead", False)
    assert blocked["steps"] < 50 and blocked["tokens_passed"] <= (8 + 2) * (blocked["steps"] + 1)
    # In half precision a witness needs a lead of 0.5, so this token is blocked too.
    assert (hard["stopped_by"], hard["twin"]) == ("lead", tokenizer.decode([60]))
    options |= {"texts": [[HARD] * 30], "steps": 2, "m": 1}
    (row,) = seqreach.limit(planted(), tokenizer, progress=False, **options).rows
    assert (row["stopped_by"], row["twin"]) == ("token", tokenizer.decode([60]))


def test_the_stage_gives_its_tables_and_draws_the_ceiling(here):
    cramming = {"searches": ["grow"], "m": [1, 6], "steps": {"grow": 20}}
    stages, folder = ["cramming", "support", "proofs"], tiny.save(here / "model", planted())
    tiny.measure(tiny.config(folder, stages=stages, sources=["random"], cramming=cramming))
    run, answer = seqreach.load("results/tiny"), seqreach.prove(folder, progress=False)
    (row,), (exact,) = (run.tables[name].to_dict("records") for name in ("blocked", "exact_bounds"))
    assert (row["never_wins"], row["n50_fp32"]) == (2, pytest.approx(answer["n50_any_prompt"]))
    assert list(run.tables["blocked_tokens"]["token"]) == [each["id"] for each in answer["tokens"]]
    assert (
        exact["exact_ball"] > exact["sampled_ball"]
        and exact["exact_ellipsoid"] > exact["sampled_ellipsoid"]
    )
    left, right = run.figures["ceiling"].axes
    assert left.get_yscale() == "log" and right.lines[-1].get_ydata()[0] == row["n50_fp32"]
    (stored,) = here.glob("results/tiny/measurements/prove/*")
    assert seqreach.verify(stored)["verified"]


def test_the_stage_alone_makes_a_report_and_proves_nothing_under_a_penalty(here):
    net = planted()
    net.generation_config.repetition_penalty = 1.3
    tiny.make_everything(tiny.config(tiny.save(here / "model", net), stages=["proofs"]))
    run = seqreach.load("results/tiny")
    assert run.data["blocked"].empty and run.tables["blocked"]["hard"].item() == 0
    assert "Tokens that no witness can hold" in tiny.pdf_text("results/tiny/paper.pdf")
