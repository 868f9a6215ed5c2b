from seqreach.stages.frame.bench import Bench
from seqreach.stages.support import SampleStates, states
from seqreach.texts import targets


def support(settings: SampleStates, bench: Bench) -> None:
    pool = targets.ordinary_tokens(bench.subject.tokenizer, bench.model.vocab)
    arrays = states.measure(bench.model, pool, settings, bench.batch_tokens, progress=True)
    bench.save(arrays, vocab=bench.model.head.vocab)
