import json
import tarfile

import numpy as np
import pytest
import simulation
import tiny
from scipy import stats

import seqreach
from seqreach.stats import paired
from seqreach.store.witnesses import Witnesses


def limit(model, out, tokenizer=None, **options):
    options = {"texts": tiny.PROSE[:5], "m": 3, "steps": 30, "progress": False} | options
    answer = seqreach.limit(model, tokenizer, out=f"{out}.safetensors", **options)
    return {reach["name"]: reach for reach in answer["reaches"]}


def test_targets_are_paired_by_content_and_the_interval_is_the_paired_t_tests(
    model_folder, here, command
):
    a, b = limit(model_folder, "a"), limit(model_folder, "b", m=6, texts=tiny.PROSE[6:0:-1])
    first, second = (np.array([side[name]["n"] for name in a if name in b]) for side in (a, b))
    files = ["a.safetensors", "b.safetensors"]
    answer = json.loads(command("compare", *files, "--json", "--figure", "pairs.PNG")[1])
    expected = stats.ttest_rel(second, first).confidence_interval()
    assert (answer["pairs"], answer["unit"], answer["b"]["steps"]) == (4, "tokens", 6 * 30)
    assert (answer["difference_low"], answer["difference_high"]) == pytest.approx(expected)
    assert answer["ratio"] == pytest.approx(second.mean() / first.mean())
    for end in (answer["ratio_low"], answer["ratio_high"]):
        assert stats.ttest_1samp(second - end * first, 0).pvalue == pytest.approx(0.05)
    assert (here / "pairs.PNG").read_bytes().startswith(b"\x89PNG")
    assert "On 4 targets that both have" in command("compare", *files)[1]


def test_different_tokenizers_are_compared_in_characters(here):
    net, other = tiny.network(), tiny.tokenizer().train_new_from_iterator(["aa bb"] * 9, 262)
    a, b = limit(net, "a", tiny.tokenizer()), limit(net, "b", other)
    answer = seqreach.compare("a.safetensors", "b.safetensors")
    differences = [len(b[name]["text"]) - len(a[name]["text"]) for name in a]
    assert (answer["pairs"], answer["unit"]) == (5, "characters")
    assert answer["difference"] == pytest.approx(np.mean(differences))


def test_what_cannot_be_paired_is_named(model_folder, here):
    limit(model_folder, "a", steps=2), limit(model_folder, "b", steps=2, texts=tiny.PROSE[5:7])
    seqreach.cram(model_folder, random=1, n=1, steps=1, out="c.safetensors", progress=False)
    for other, cause in [("b", "no target in common"), ("c", "holds no reaches")]:
        with pytest.raises(seqreach.SeqreachError, match=cause):
            seqreach.compare("a.safetensors", f"{other}.safetensors")


def test_a_file_of_format_2_is_paired_with_a_new_one(here):
    with tarfile.open(tiny.ROOT / "tests/store/written_by_1ca5a20.tar.xz") as archive:
        archive.extractall(here, filter="data")
    new = limit("model", "new", texts=tiny.PROSE[3:0:-1], m=5)
    old = Witnesses.load(here / "typed.safetensors").lengths[1:]
    answer = seqreach.compare("typed.safetensors", "new.safetensors")
    expected = np.mean([new[path.name]["n"] for path in tiny.PROSE[1:3]]) - old.mean()
    assert (answer["pairs"], answer["difference"]) == (2, pytest.approx(expected))


@pytest.mark.parametrize("a", [[15, 14, 16, 15], [0, 0, 0, 9]])
def test_the_interval_of_a_ratio_of_reaches_is_never_negative(a):
    found = paired.compare(np.array(a), np.array([0, 0, 0, 1]))
    assert 0 == found["ratio_low"] < found["ratio"] < found["ratio_high"]


@pytest.mark.parametrize("shape", simulation.SHAPES)
def test_equal_sides_are_seldom_called_different_and_a_small_gain_is_found(shape):
    rates = simulation.paired_rates(shape, runs=300)
    assert rates["equal, called different"] <= 0.08
    assert min(rates["difference covered"], rates["ratio covered"]) >= 0.9
    assert shape not in ("logistic", "skewed") or rates["5% gain found"] >= 0.9
