"""`bound` on a model: the workflow's sampling, at a size that takes about a minute."""

from seqreach.lm.devices import exact_arithmetic
from seqreach.lm.handle import ModelHandle
from seqreach.measuring import cells, support
from seqreach.runs.stages import Cells, Prompts, Support
from seqreach.settings import Json
from seqreach.stats import bounds
from seqreach.stats.volumes import MeanLogShare
from seqreach.texts import targets

# Short prompts are cheap, and they supply most of the extremes.
PROMPTS = [
    Prompts(length=n, count=count) for n, count in [(4, 6000), (16, 1500), (128, 80), (1024, 4)]
]
SAMPLED_TOKENS, POINTS_A_TOKEN = 700, 128


@exact_arithmetic()
def bound(
    handle: ModelHandle,
    device: str | None,
    epsilon: float,
    with_cells: bool,
    seed: int,
    progress: bool,
) -> Json:
    tokenizer, model = handle.tokenizer, handle.load(device)
    pool = targets.ordinary_tokens(tokenizer, model.vocab)
    settings = Support(prompts=PROMPTS, angle_states=10_000)
    arrays = support.measure(model, pool, settings, seed, progress=progress)
    found = {name: values[-1] for name, values in arrays.items()}
    angles, box = (found["angle"], found["enclosing_angle"]), (found["low"], found["high"])
    answer = bounds.summary(model.dim, model.head.vocab, found["radius"], epsilon, *angles, box)
    if with_cells:
        tokens = cells.draw_tokens(model.head.vocab, SAMPLED_TOKENS, seed)
        decoder = cells.decoder_of(model, arrays, Cells().rule)
        volumes = cells.sample(decoder, tokens, POINTS_A_TOKEN, seed, progress)
        mean = MeanLogShare.of(volumes["log_share"], volumes["error"], Cells().floor)
        packing = bounds.ellipsoid_packing(*box, epsilon)
        answer["slopes"]["ellipsoid_cells"] = mean.slopes(packing)[0]
        answer["log_cell_share"] = vars(mean)
    return answer | {name: found[name] for name in ("enclosing_angle", "states")}
