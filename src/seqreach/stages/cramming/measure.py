"""Run the searches. The commands call `engine_for` and `find` too."""

from pathlib import Path
from typing import Any

import numpy as np

from seqreach.lm import surprisal
from seqreach.lm.model import LanguageModel
from seqreach.search import lengths, witness
from seqreach.search.base import Search, Setup
from seqreach.search.engine import Engine
from seqreach.stages.cramming.jobs import Draw, Pilot, Point, Reach, Searching, stored_targets
from seqreach.stages.inputs import Bench
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets, check_fits, ordinary_tokens
from seqreach.texts.targets import typed as typed_texts


def engine_for(
    model: LanguageModel, tokenizer: Any, search: Search, setup: Setup, **options: Any
) -> Engine:
    frame = setup.context.frame(tokenizer, model.vocab, model.name, search.types)
    check_fits(setup.m, 1 + setup.given, model.window, 2, "", len(frame))
    engine = Engine.of(model.within(frame), search, setup, tokenizer=tokenizer, **options)
    engine.check_precision()
    return engine


def find(engine: Engine, wanted: Targets, checkpoint: Checkpoint | None = None) -> Witnesses:
    """Search. A growing search's witnesses come with their `censored` flags and their bits."""
    model, search, checkpoint = engine.model, engine.search, checkpoint or Checkpoint()
    wanted = wanted.cut(model.room(engine.setup.m))
    results = engine.run(wanted, checkpoint.restore(), checkpoint.offer)
    found = {name: values.numpy() for name, values in results.items()}
    claimed, typed = found.pop("lengths"), None
    if search.types:
        typed = typed_texts(engine.tokenizer, found["prompt_tokens"].tolist(), model.frame)
    witnesses = Witnesses(
        found.pop("prompts"),
        wanted.tokens,
        found.pop("success"),
        model.name,
        model.revision,
        model.dtype_name,
        engine.setup.first_token,
        claimed if search.grows or np.ptp(claimed) else None,
        model.frame,
        typed,
        statistics=found,
        details={"recipe": search.plain()},
    )
    if search.types:
        witnesses.details["prompt_choices"] = len(ordinary_tokens(engine.tokenizer, model.vocab))
    if engine.setup.context:
        witnesses.details["context"] = engine.setup.context.plain()
    if search.grows:
        # Only the tokens that were reached are kept, and one more: the first that was not.
        witnesses.tokens = wanted.tokens[:, : max(claimed.max(), engine.setup.given) + 1]
        found["censored"] = claimed == wanted.lengths
        found["surprisal_bits"], found["gain_bits"] = _bits(engine, witnesses)
    return witnesses


def _bits(engine: Engine, witnesses: Witnesses) -> np.ndarray:
    """[2, targets]: each reach's surprisal, and by how much its prompt lowers that."""
    claims, given, bits = witness.Claims.of(engine.model, witnesses), engine.setup.given, []
    for prompt, tokens, n in zip(claims.prompts, claims.tokens, claims.lengths, strict=True):
        before = surprisal.unprompted(engine.model, engine.tokenizer, tokens[:n])[given:].sum()
        after = surprisal.prompted(engine.model, prompt, tokens[:n])[given:].sum()
        bits.append((before, before - after))
    return np.transpose(bits).astype(np.float64)


def targets(draw: Draw, bench: Bench) -> None:
    drawn, choices = draw.sample(bench)
    ends = {"lengths": drawn.lengths} if draw.whole else {}
    bench.save({"tokens": drawn.tokens, **ends}, choices=choices)


def pilot(settings: Pilot, bench: Bench) -> None:
    scouts = stored_targets(bench.job.inputs["targets"]).part(0, settings.pilot_targets)
    centre, rates = lengths.pilot(_engine(settings, bench), scouts, bench.checkpoint)
    bench.save({"n": np.array([*rates]), "rate": np.array([*rates.values()])}, centre=centre)


def cram(point: Point, bench: Bench) -> None:
    engine, wanted = _engine(point, bench), stored_targets(bench.job.inputs["targets"])
    n = point.n
    if n is None:
        assert point.cells and point.spread and point.index is not None
        centre, limits = bench.read("pilot")[1]["centre"], lengths.limits(engine, wanted)
        n = lengths.place(centre, point.cells, point.spread, *limits)[point.index]
    available, context = int(wanted.lengths.min()), len(engine.model.frame)
    check_fits(point.setup.m, n, engine.model.window, available, "the shortest target", context)
    _save(bench, engine, find(engine, wanted.cut(n), bench.checkpoint))


def reach(settings: Reach, bench: Bench) -> None:
    wanted = stored_targets(bench.job.inputs["targets"]).part(settings.first, settings.stop)
    engine = _engine(settings, bench)
    _save(bench, engine, find(engine, wanted, bench.checkpoint))


def _engine(settings: Searching, bench: Bench) -> Engine:
    options = {"batch_tokens": bench.batch_tokens, "progress": True}
    return engine_for(bench.model, bench.tokenizer, settings.search(), settings.setup, **options)


def _save(bench: Bench, engine: Engine, witnesses: Witnesses) -> None:
    if not engine.search.types:  # a token has no grid to be rounded to
        witnesses.statistics["bits"] = witness.precisions(engine.model, witnesses)
    witnesses.details |= bench.details(choices=bench.read("targets")[1]["choices"])
    witnesses.save(Path(bench.job.path))
