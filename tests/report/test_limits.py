import shutil

import pandas as pd
import pytest
import tiny

from seqreach.report.limits import binding, in_brief, predicted
from seqreach.stages.frame import stored
from seqreach.stages.frame.results import Results


@pytest.mark.parametrize(
    ("reach_by_bits", "expected"),
    [
        (
            {8: 98, 4: 90, 2: 50},
            ["A grid of 4 bits keeps 90%", "The grid binds on toy from 2 bits"],
        ),
        (
            {8: 50, 4: 45, 2: 20},
            ["The finest grid, of 8 bits", "The grid binds on toy from 2 bits"],
        ),
        ({8: 50, 4: 50}, ["The finest grid, of 8 bits, keeps only 50%"]),
    ],
)
def test_precision_is_blamed_only_for_what_a_finer_grid_keeps(tmp_path, reach_by_bits, expected):
    data = shutil.copytree(tiny.ROOT / "results/recorded/law/data", tmp_path / "data")
    like = pd.read_csv(data / "knobs.csv").iloc[0].to_dict()
    like |= {"model": "toy", "free": like["m"] * like["dim"]}
    rows = [
        like | {"bits": bits, "target": target, "reach": reach}
        for bits, reach in ({16: 100} | reach_by_bits).items()
        for target in range(4)
    ]
    pd.DataFrame(rows).to_csv(data / "knobs.csv", index=False)
    stored.StageRecord.read(data, "law").changed(rows={}).write(data, "law")
    sentences = binding(Results(data, stored.read(tmp_path)))
    assert all(map(str.startswith, sentences, expected)) and len(sentences) == len(expected)


def test_the_closest_count_is_given_with_its_own_grid():
    run = tiny.ROOT / "results/recorded/law"
    text = " ".join(binding(Results(run / "data", stored.read(run))))
    closest = pd.read_csv(run / "tables/limits.csv").query("model == 'pythia-14m' and bits == 1")
    assert "binds on pythia-14m from 4 bits down" in text
    assert f"at 1 bit, with {closest['gap'].item():.2f} times" in text


def test_the_brief_sets_half_the_coordinates_beside_half_the_bits():
    run = tiny.ROOT / "results/recorded/law"
    (sentence,) = in_brief(Results(run / "data", stored.read(run)))
    means = pd.read_csv(run / "data/knobs.csv").groupby(["bits", "free"])["reach"].mean()
    fewer = [means[16, whole // 2] / means[16, whole] for whole in (768, 256)]
    coarser = [means[8, whole] / means[16, whole] for whole in (768, 256)]
    assert "coordinates keep {:.0%} to {:.0%}".format(*fewer) in sentence
    assert "bits keep {:.0%} to {:.0%}".format(*coarser) in sentence


def test_the_model_with_the_most_targets_does_not_speak_for_the_predictions():
    run = tiny.ROOT / "results/recorded/main"
    reaches, predictions = (pd.read_csv(run / f"data/{n}.csv") for n in ("reaches", "predictions"))
    rows = reaches.merge(predictions)
    errors = (rows["predicted"] / rows["reach"] - 1).abs().groupby(rows["model"]).median()
    (sentence,) = predicted(Results(run / "data", stored.read(run)))
    assert len(rows) == len(reaches) and f"{errors.min():.0%} to {errors.max():.0%}" in sentence
