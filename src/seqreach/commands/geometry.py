"""`bound` on a model: the workflow's sampling, at a size that takes about a minute."""

from seqreach.lm.devices import exact_arithmetic
from seqreach.lm.subject import Subject
from seqreach.settings import Json
from seqreach.stages.cells import Cells, SampleCells
from seqreach.stages.cells import measure as cells
from seqreach.stages.support import Prompts, SampleStates, states
from seqreach.stats import bounds
from seqreach.stats.volumes import MeanLogShare
from seqreach.texts import targets

# Short prompts are cheap, and they supply most of the extremes.
PROMPTS = [
    Prompts(length=n, count=count) for n, count in [(4, 6000), (16, 1500), (128, 80), (1024, 4)]
]


@exact_arithmetic()
def bound(
    subject: Subject,
    device: str | None,
    epsilon: float,
    with_cells: bool,
    seed: int,
    progress: bool,
) -> Json:
    tokenizer, model = subject.tokenizer, subject.load(device)
    pool = targets.ordinary_tokens(tokenizer, model.vocab)
    settings = SampleStates(prompts=PROMPTS, angle_states=10_000, seed=seed)
    arrays = states.measure(model, pool, settings, progress=progress)
    found = {name: values[-1] for name, values in arrays.items()}
    angles, box = (found["angle"], found["enclosing_angle"]), (found["low"], found["high"])
    answer = bounds.summary(model.dim, model.head.vocab, found["radius"], epsilon, *angles, box)
    if with_cells:
        sizes = SampleCells(rule=Cells().rule, seed=seed, sampled_tokens=700, points_per_token=128)
        volumes = cells.volumes(model, arrays, sizes, progress)
        mean = MeanLogShare.of(volumes["log_share"], volumes["error"], Cells().floor)
        answer["slopes"]["ellipsoid_cells"] = mean.slopes(bounds.ellipsoid_packing(*box, epsilon))[
            0
        ]
        answer["log_cell_share"] = vars(mean)
    return answer | {name: found[name] for name in ("enclosing_angle", "states")}
