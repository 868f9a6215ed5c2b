import numpy as np

from seqreach.search import budget
from seqreach.stages.cramming.jobs import stored_targets
from seqreach.stages.cramming.measure import reach as confined
from seqreach.stages.frame.bench import Bench
from seqreach.stages.law import Predict
from seqreach.stats.prediction import reach_within

__all__ = ["confined", "predict"]


def predict(settings: Predict, bench: Bench) -> None:
    bench.dtype = settings.decoding.dtype
    tokenizer, model = bench.subject.tokenizer, bench.model.at(settings.decoding.temperature)
    model = model.within(settings.context.frame(tokenizer, model.vocab, model.name))
    drawn, given = stored_targets(bench.job.inputs["targets"]), settings.first_token == "given"
    wanted, reaches = drawn.part(settings.first, len(drawn)).cut(model.room(1)), []
    for tokens, length in zip(wanted.tokens, wanted.lengths, strict=True):
        costs = budget.costs(model, tokenizer, tokens[:length], max(settings.m) * model.dim, given)
        reaches.append([min(reach_within(costs, m * model.dim), model.room(m)) for m in settings.m])
    bench.save({"reaches": np.array(reaches)})  # [targets, m]
