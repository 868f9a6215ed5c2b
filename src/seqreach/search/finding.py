"""One run of an engine on some targets, and the witnesses that it leaves."""

import numpy as np

from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.lm import surprisal
from seqreach.lm.model import LanguageModel
from seqreach.search import confinement, starts, witness
from seqreach.search.base import Search, Setup
from seqreach.search.engine import Engine
from seqreach.search.fixed import FixedEngine
from seqreach.search.growing import GrowingEngine
from seqreach.search.stops import stops
from seqreach.search.swapping import SwappingEngine
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.witnesses import Witnesses
from seqreach.texts import spelling, targets
from seqreach.texts.targets import Targets


def engine_class(search: Search) -> type[Engine]:
    if search.types:
        return SwappingEngine
    return GrowingEngine if search.grows else FixedEngine


def engine_for(
    model: LanguageModel,
    tokenizer: Tokenizer,
    search: Search,
    setup: Setup,
    batch_tokens: int | None = None,
    progress: bool = False,
) -> Engine:
    model.generation.check(setup.temperature)
    if model.is_half and setup.autocast != "none":
        raise SeqreachError(f"autocast is for float32, not {model.dtype_name}: add --dtype float32")
    frame = spelling.checked_frame(setup.context, tokenizer, model.vocab, model.name, search.types)
    targets.check_fits(setup.m, 1 + setup.given, model.window, len(frame))
    confinement.check(setup, model.dim, search.types)
    kind = engine_class(search)
    engine = kind(model.within(frame), tokenizer, search, setup, batch_tokens, progress)
    engine.check_precision()
    return engine


def find(
    engine: Engine,
    wanted: Targets,
    checkpoint: Checkpoint | None = None,
    start: Witnesses | None = None,
) -> Witnesses:
    """Search. A growing search's witnesses come with their `censored` flags and their bits."""
    model, search, checkpoint = engine.model, engine.search, checkpoint or Checkpoint()
    if not search.grows:
        targets.check_fits(engine.setup.m, wanted.lengths.max(), model.window, len(model.frame))
    whole, wanted = wanted, wanted.cut(model.room(engine.setup.m))
    start = start and starts.aligned(engine, start, wanted)
    results = engine.run(wanted, checkpoint.restore(), checkpoint.offer, start)
    checkpoint.save()  # what follows can still run out of memory
    found = {name: values.numpy() for name, values in results.items()}
    claimed = found.pop("lengths")
    found["relative_norm"] = model.relative_norms(found["prompts"])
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
        temperature=model.temperature,
        statistics=found,
        details={
            "command": "limit" if search.grows else "cram",
            "recipe": search.plain() | {"steps": search.effort},
            "search_version": search.version,
            "attention": model.attention,
            "products": engine.products,
            "rules": model.generation.settings,
        },
    )
    if search.types:
        ids = found["prompt_tokens"].tolist()
        witnesses.typed = targets.typed(engine.tokenizer, ids, model.frame)
        choices = targets.ordinary_tokens(engine.tokenizer, model.vocab)
        witnesses.details["prompt_choices"] = len(choices)
    if space := engine.confinement.space:
        witnesses.details["space"] = space.plain()
    if radius := engine.confinement.radius:
        witnesses.details["radius"] = radius
    if engine.setup.context:
        witnesses.details["context"] = engine.setup.context.plain()
    if search.grows:
        # Only the tokens that were reached are kept, and one more: the first that was not.
        witnesses.tokens = wanted.tokens[:, : max(claimed.max(), engine.setup.given) + 1]
        found["length"], found["censored"] = whole.lengths, claimed == wanted.lengths
        found["surprisal_bits"], found["gain_bits"] = bits(model, engine.tokenizer, witnesses)
        stuck_at = found.pop("stuck_at", np.full(len(wanted), -1))
        witnesses.details["stops"] = stops(engine, witnesses, whole, stuck_at)
        identify(engine.tokenizer, witnesses, whole)
    return witnesses


def identify(tokenizer: Tokenizer, witnesses: Witnesses, wanted: Targets) -> None:
    """Add what pairs these reaches with those of another model."""
    contents, characters, given = [], [], witnesses.given
    rows = zip(wanted.tokens, wanted.lengths, witnesses.claimed_lengths, strict=True)
    for tokens, length, reach in rows:
        contents.append(targets.content(tokenizer, tokens[:length]))
        characters.append(targets.characters(tokenizer, tokens[given:reach]))
    witnesses.statistics |= {"content": np.array(contents), "characters": np.array(characters)}
    witnesses.details["tokenizer"] = targets.tokenizer_id(tokenizer)


def bits(model: LanguageModel, tokenizer: Tokenizer, witnesses: Witnesses) -> np.ndarray:
    """[2, targets]: each reach's surprisal, and by how much its prompt lowers that."""
    claims, given, found = witness.Claims.of(model, witnesses), witnesses.given, []
    for prompt, tokens, n in zip(claims.prompts, claims.tokens, claims.lengths, strict=True):
        before = surprisal.unprompted(model.exact, tokenizer, tokens[:n])[given:].sum()
        after = surprisal.prompted(model.exact, prompt, tokens[:n])[given:].sum()
        found.append((before, before - after))
    return np.transpose(found).astype(np.float64)
