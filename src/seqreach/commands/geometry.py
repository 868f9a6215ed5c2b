"""`bound` on a model: the workflow's sampling, at a size that takes about a minute."""

from seqreach.commands.subject import Subject
from seqreach.settings import Json
from seqreach.stages.cells import Cells, SampleCells
from seqreach.stages.cells import measure as cells
from seqreach.stages.support import Prompts, SampleStates, states
from seqreach.texts import targets

# Short prompts are cheap, and they supply most of the extremes.
PROMPTS = [
    Prompts(length=n, count=count) for n, count in [(4, 6000), (16, 1500), (128, 80), (1024, 4)]
]


def sample(subject: Subject, with_cells: bool, seed: int, progress: bool) -> Json:
    tokenizer, model = subject.tokenizer, subject.load()
    pool = targets.ordinary_tokens(tokenizer, model.vocab)
    settings = SampleStates(prompts=PROMPTS, angle_states=10_000, seed=seed)
    arrays = states.measure(model, pool, settings, progress=progress)
    found = {name: values[-1] for name, values in arrays.items()}
    found |= {"dim": model.dim, "vocab": model.head.vocab, "box": (found["low"], found["high"])}
    if with_cells:
        sizes = SampleCells(rule=Cells().rule, seed=seed, sampled_tokens=700, points_per_token=128)
        found |= cells.volumes(model, arrays, sizes, progress)
    return found
