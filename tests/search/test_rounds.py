"""Going on from a result, automatic steps, the trace, and what stopped a reach."""

import json
import signal

import numpy as np
import pytest
import tiny
import torch

import seqreach
from seqreach import Grow, Typed
from seqreach.commands import answers
from seqreach.errors import SeqreachError
from seqreach.lm import seeds
from seqreach.search import budget, leads, rounds, windows
from seqreach.search.base import Setup
from seqreach.search.finding import engine_for, find
from seqreach.store.checkpoint import Checkpoint
from seqreach.texts.targets import Targets


def limit(net=None, **options):
    options = {"texts": tiny.PROSE[:6], "progress": False} | options
    return seqreach.limit(net or tiny.network(), tiny.tokenizer(), **options)


def reaches(answer):
    return np.array([reach["n"] for reach in answer["reaches"]])


def assert_decodes(answer):
    for prompt, tokens in zip(answer.prompts, answer.tokens, strict=True):
        assert tiny.plain_greedy(tiny.network(), torch.tensor(prompt), len(tokens)) == tokens


@pytest.mark.parametrize("search", ["grow", "typed"])
def test_no_target_ends_shorter_than_it_began_in_any_order(here, search):
    first = limit(m=4, steps=30, search=search, out="a.safetensors")
    onward = {"start": "a.safetensors", "texts": tiny.PROSE[5::-1], "search": search}
    brief, longer = (limit(steps=steps, **onward) for steps in (1, 60))
    for answer in (brief, longer):
        assert answer["m"] == 4 and (reaches(answer)[::-1] >= reaches(first)).all()
        assert_decodes(answer)
    assert search == "typed" or reaches(longer).sum() > reaches(first).sum()
    assert [reach["trace"][-1][0] for reach in longer["reaches"]] == [90] * 6
    assert longer["reaches"][-1]["trace"][:5] == first["reaches"][0]["trace"][:5]


def test_more_vectors_start_from_fewer_and_other_targets_afresh(model_folder, here, command):
    first = limit(m=2, steps=60, out="a.safetensors", texts=tiny.PROSE[:4])
    arguments = ["--from", "a.safetensors", "-m", 6, "--steps", 60, "--json"]
    _, out, err = command("limit", model_folder, "--text", *tiny.PROSE[:5], *arguments)
    assert reaches(json.loads(out))[:4].sum() > reaches(first).sum()
    assert "1 of 5 targets are not among the witnesses" in err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"m": 1}, "cannot start from m = 2"),
        ({"texts": tiny.PROSE[7:]}, "none of these targets"),
        ({"search": "tuned"}, "only grow and typed"),
        ({"search": "typed"}, "only from typed prompts"),
        ({"search": "paper", "steps": "auto", "start": None}, "cannot be auto"),
    ],
)
def test_what_cannot_go_on_is_named(here, options, cause):
    limit(m=2, steps=5, out="a.safetensors")
    with pytest.raises(SeqreachError, match=cause):
        limit(**{"start": "a.safetensors"} | options)


@pytest.mark.parametrize("kind", [Grow, Typed])
def test_automatic_steps_go_on_until_a_round_gains_nothing_or_the_cap(kind):
    answer = limit(m=4, search=kind(steps=6, steps_auto=True))
    assert_decodes(answer)
    ends = 6 * (2 ** np.arange(1, rounds.MOST_ROUNDS + 1) - 1)
    for reach in answer["reaches"]:
        steps, lengths = np.transpose(reach["trace"])
        assert (np.diff(steps) > 0).all() and (np.diff(lengths) >= 0).all()
        assert [steps[-1], lengths[-1]] == [reach["steps"], reach["n"]] and steps[-1] in ends[1:]
    fixed = reaches(limit(m=4, search=kind(steps=6)))
    early = np.array([reach["steps"] == ends[1] for reach in answer["reaches"]])
    assert (reaches(answer)[early] == fixed[early]).all()
    assert (reaches(answer)[~early] > fixed[~early]).all() and not early.all()


def test_a_search_that_is_stopped_in_a_later_round_resumes_to_the_same_result(tmp_path):
    model, wanted = tiny.language_model(), Targets.of(tiny.random_tokens(3, 30))
    engine = engine_for(model, tiny.tokenizer(), Grow(steps=10, steps_auto=True), Setup(m=4))
    unbroken, checkpoint = find(engine, wanted), Checkpoint(tmp_path / "progress", "key")
    offer, rounds_seen = checkpoint.offer, []

    def stop_in_round_two(snapshot):
        rounds_seen.append(int(snapshot()[0]["0/_rounds"].max()))
        if rounds_seen.count(1) == 8:
            signal.raise_signal(signal.SIGTERM)
        offer(snapshot)

    checkpoint.offer = stop_in_round_two
    with pytest.raises(SystemExit):
        find(engine, wanted, checkpoint)
    resumed = find(engine, wanted, Checkpoint(tmp_path / "progress", "key"))
    assert np.array_equal(resumed.prompts, unbroken.prompts)
    np.testing.assert_equal(resumed.statistics, unbroken.statistics)


def test_each_reach_says_what_stopped_it():
    net, tokens = tiny.network(max_position_embeddings=16), tiny.random_tokens(1, 30)[0].tolist()
    rows = net.get_output_embeddings().weight.data
    rows[7] = rows[5]  # and the first of equals wins
    texts = [tokens[:2], [tokens[3], 7, *tokens], tokens]
    answer = limit(net, texts=texts, m=13, steps=100)
    assert [reach["stopped_by"] for reach in answer["reaches"]] == ["text", "lead", "window"]
    names = [tiny.tokenizer().decode([token]) for token in (7, 5)]
    assert [answer["reaches"][1][key] for key in ("n", "token", "twin")] == [1, *names]
    assert "a near tie" in answers.limit(answer)
    alone = " ".join(answers.limit(limit(net, texts=texts[1:2], m=13, steps=100)).split())
    assert f"lets the next token ({json.dumps(names[0])}) win" in alone
    assert limit(texts=[tokens], steps=5)["reaches"][0]["stopped_by"] == "effort"


def test_the_report_names_a_blocking_token_and_fits_without_its_targets(here):
    net = tiny.network()
    net.get_output_embeddings().weight.data[3] = net.get_output_embeddings().weight.data[2]
    cramming = {"searches": ["grow"], "m": [6], "steps": {"grow": 40}, "targets": 12}
    source = {"name": "few", "kind": "random", "subset": 40}
    folder = tiny.save(here / "model", net)
    tiny.measure(tiny.config(folder, stages=["cramming"], sources=[source], cramming=cramming))
    run = seqreach.load("results/tiny")
    free = run.data["reaches"].query("token.isna()")
    assert run.tables["stops"][["token", "lead"]].sum(axis=1)[0] == 12 - len(free) > 0
    assert "a twin of" in run.tables["stops"]["tokens"][0]
    assert run.tables["n50"]["unblocked"][0] == seqreach.fit(free)["curves"][0]["n50"]
    line = run.figures["effort"].axes[1].lines[0]
    assert line.get_ydata()[-1] == pytest.approx(run.data["reaches"]["reach"].mean())


class Deaf(Grow):
    """Its gradient for the second token is tiny, as where a position ignores the prompt."""

    def score(self, model, states, targets, state, step):
        score, kept = super().score(model, states, targets, state, step)
        gradient = score.gradient.view_as(states).clone()
        gradient[:, 1:2] /= 1000
        return score._replace(gradient=gradient.flatten(0, 1)), kept


def test_an_early_token_with_a_tiny_gradient_is_not_outvoted():
    model, tokens = tiny.language_model(), tiny.random_tokens(48, 30)
    outvoted, insisted = (
        tiny.run_search(model, Deaf(steps=299, insistence=rate), tokens, m=6)["lengths"]
        for rate in (0, Grow().insistence)
    )
    # Which targets stall depends on the processor. On 128, the reach rose by three quarters.
    assert (outvoted <= 1).sum() >= 8 and insisted.sum() > 1.25 * outvoted.sum()


def test_only_an_early_token_forces_a_fresh_start():
    insistence = torch.zeros(3, 20).index_put_(
        (torch.arange(3), torch.tensor([2, 18, 2])), torch.tensor([5.0, 5.0, 1.0])
    )
    best, size = torch.tensor([2, 18, 2]), torch.full((3,), 20.0)
    assert Grow().is_stuck(insistence, best, size).tolist() == [True, False, False]


def test_no_fresh_start_is_made_without_time_for_it(monkeypatch):
    model, tokens = tiny.language_model(), tiny.random_tokens(1, 30)
    monkeypatch.setattr(Grow, "is_stuck", lambda self, weights, best, size: best >= 0)
    for share, starts_again in [(0.25, True), (1, False)]:
        monkeypatch.setattr(windows, "WORTH_A_START", share)
        assert (tiny.run_search(model, Grow(steps=8), tokens)["stuck_at"] >= 0) == starts_again


class Unlucky(Grow):
    """From its first start it never moves."""

    steps: int = 40

    def start(self, model, noise):
        state = super().start(model, noise)
        return state | {"is_stuck": torch.isin(noise[:, 0, 0], FIRST_NOISE)}

    def update(self, model, state, gradient, step):
        moved = super().update(model, state, gradient, step)
        is_stuck = state["is_stuck"][:, None, None]
        return moved | {"prompts": state["prompts"].where(is_stuck, moved["prompts"])}


FIRST_NOISE = torch.randn((4, tiny.DIM), generator=seeds.generator(0, 1))[0, :1]  # of target 1


def test_a_reach_far_below_its_prediction_is_tried_again_whatever_its_batch(monkeypatch):
    monkeypatch.setattr(budget, "worth", lambda model: 0.3)  # what this tiny model manages
    model, targets = (
        tiny.language_model(tiny.network().double()),
        Targets.of(tiny.random_tokens(3, 30)),
    )
    engine = tiny.engine(model, Unlucky(restart=100), m=4)
    together, alone = engine.run(targets), engine.run(targets.part(1, 2))
    assert together["steps"].tolist() == [40, 80, 40] and together["lengths"][1] >= 2
    assert torch.equal(alone["prompts"][0], together["prompts"][1])


def test_a_search_says_whether_more_work_gained_anything():
    levelled = limit(m=4, search=Grow(steps=30, steps_auto=True))["reaches"]
    for reach in levelled:
        early = max(n for steps, n in reach["trace"] if steps <= reach["steps"] / 2)
        assert (reach["stopped_by"] == "levelled") == (reach["n"] <= 1.03 * early)
    assert "levelled" in {reach["stopped_by"] for reach in levelled}
    assert {reach["stopped_by"] for reach in limit(m=1, search="typed")["reaches"]} == {"lead"}


def test_the_default_steps_grow_with_the_vectors_and_given_ones_stay():
    assert [Grow().sized(m).steps for m in (1, 5, 8, 20)] == [300, 300, 600, 1200]
    assert Grow(steps=300).sized(80).steps == 300
    cramming = {"searches": ["grow"], "m": [1, 8]}
    jobs = tiny.jobs_of({"preset": "survey", "sources": ["random"], "cramming": cramming}, "reach")
    assert [job.params.settings.search().steps for job in jobs] == [300, 600]


def test_a_prompt_that_the_judge_refuses_does_not_end_the_search_or_repeat_for_ever(monkeypatch):
    monkeypatch.setattr(leads, "wanted", lambda model, peaks: 0 * peaks)
    monkeypatch.setattr(leads, "SAFE_SHARE", 3)  # no lead is three times the largest logit
    found = tiny.run_search(tiny.language_model(), Grow(steps=30), tiny.random_tokens(2, 1), m=4)
    assert found["steps"].tolist() == [30, 30] and not found["success"].any()
