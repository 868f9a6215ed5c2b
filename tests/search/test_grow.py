import pytest
import tiny
import torch

from seqreach import Grow, Tuned
from seqreach.store.witnesses import Frame
from seqreach.texts.targets import Targets


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("given", [0, 1])
def test_plain_transformers_decodes_each_reach_and_not_a_token_more(architecture, given):
    net, tokens = tiny.network(architecture), tiny.random_tokens(5, 30)
    first_token = ["predicted", "given"][given]
    found = tiny.run_search(
        tiny.language_model(net), Grow(steps=50), tokens, m=3, first_token=first_token
    )
    assert found["lengths"].max() >= given + 2
    assert torch.equal(found["prompts"], found["prompts"].half().float())
    assert torch.equal(found["success"], found["lengths"] > given)
    for prompt, n, row in zip(found["prompts"], found["lengths"], tokens.tolist(), strict=True):
        *reached, wrong = tiny.plain_greedy(net, prompt, n + 1, row[:given])
        assert reached == row[:n] and wrong != row[n]


def test_a_target_ends_where_its_text_does():
    rows = [row[:n] for row, n in zip(tiny.random_tokens(3, 40).tolist(), (1, 2, 40), strict=True)]
    found = tiny.run_search(tiny.language_model(), Grow(steps=80), rows, m=4)
    assert found["lengths"][:2].tolist() == [1, 2] and 2 < found["lengths"][2] < 40
    assert found["steps"][:2].max() < found["steps"][2] == 80


def test_neither_its_batch_nor_its_job_changes_a_reach():
    model, targets = (
        tiny.language_model(tiny.network().double()),
        Targets.of(tiny.random_tokens(6, 30)),
    )
    engine = tiny.engine(model, Grow(steps=30), m=3)
    together = engine.run(targets)
    engine.batch_tokens = 14
    for name, values in engine.run(targets.part(2, 6)).items():
        torch.testing.assert_close(values, together[name][2:])


def test_one_run_reaches_about_as_far_as_tuned_does_at_a_fixed_length():
    model, tokens = tiny.language_model(), tiny.random_tokens(16, 30)
    median = int(tiny.run_search(model, Grow(steps=100), tokens, m=4)["lengths"].median())
    further = tiny.run_search(model, Tuned(steps=100), tokens[:, : median + 2], m=4)
    assert median >= 3 and further["success"].float().mean() < 0.5


def test_the_step_follows_the_size_of_the_models_states():
    small, large = tiny.network("llama"), tiny.network("llama")
    for name, weight in large.named_parameters():  # the same function, on a larger stream
        if name.endswith(("embed_tokens.weight", "o_proj.weight", "down_proj.weight")):
            weight.data *= 16
    units = [Grow().unit(tiny.language_model(net)) for net in (small, large)]
    assert units[1] / units[0] == pytest.approx(16, rel=1e-3)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_context_is_computed_once_and_its_witnesses_decode_in_it(architecture):
    net, tokens, frame = (
        tiny.network(architecture),
        tiny.random_tokens(4, 12),
        Frame((9, 8, 7, 6, 5), (4,)),
    )
    model, widths = tiny.language_model(net).within(frame), []
    with model._body.register_forward_pre_hook(
        lambda _, __, options: widths.append(options["inputs_embeds"].shape[1]), with_kwargs=True
    ):
        model.forced_states(torch.zeros(4, 3, tiny.DIM), tokens)
    assert widths == [3 + 1 + 11]
    engine = tiny.engine(model, Grow(steps=60), m=3)
    found = engine.run(Targets.of(tokens))
    assert found["success"].any()
    for prompt, n, row in zip(found["prompts"], found["lengths"], tokens.tolist(), strict=True):
        assert tiny.plain_greedy(net, prompt, n, (), frame.before, frame.after) == row[:n]
