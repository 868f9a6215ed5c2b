"""What a witness file says beside its vectors and tokens, checked against those and the model.

docs/verify.md lists what cannot be checked: the names, the effort, and the text past a reach.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
import torch

from seqreach.commands import emitted
from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.lm import head
from seqreach.lm.model import LanguageModel
from seqreach.search import blocking, finding, leads
from seqreach.search.base import Setup
from seqreach.search.confinement import Confinement
from seqreach.search.question import Question
from seqreach.search.recipes.typed import Typed
from seqreach.search.swapping import SwappingEngine
from seqreach.search.witness import Claims
from seqreach.stats import evidence
from seqreach.store.spaces import Space
from seqreach.store.witnesses import Stop, Witnesses
from seqreach.texts import context, targets
from seqreach.texts.context import Context
from seqreach.texts.targets import MAX_TOKENS, Targets

# Another machine rounds otherwise. Each pair is for fp32, and for half precision.
SHARE_OF_A_SUM, LOGITS_BEHIND = (0.02, 0.2), (0.1, 5.0)
SHARE_OF_A_NORM = 0.01
ROUNDING_STEPS = 4  # of the largest logit, which in bf16 can be many logits each


def of_prompts(model: LanguageModel, witnesses: Witnesses) -> Iterator[str]:
    if (ids := witnesses.statistics.get("prompt_tokens")) is not None:
        fits = ids.dtype.kind in "iu" and ids.min() >= 0 and ids.max() < model.vocab
        if not fits or not np.array_equal(vectors(model, ids.tolist()), witnesses.prompts):
            yield "prompt_tokens"
    space, setup = Space(**witnesses.details.get("space") or {}), Question.of(witnesses).setup
    if not space.holds(witnesses.prompts)[witnesses.reaches > witnesses.given].all():
        yield "grid or set of free coordinates"
    is_alike = setup.dtype == witnesses.dtype or (setup.dtype, witnesses.dtype) == (
        "auto",
        "float64",
    )
    is_alike &= (setup.temperature, setup.given) == (witnesses.temperature, witnesses.given)
    is_alike &= witnesses.typed is not None or witnesses.made_with.get("search") != "typed"
    if not is_alike or setup.space_options != space.space_options:
        yield "question"
    if "solved" in witnesses.details and not _is_a_sweep(witnesses):
        yield "list of lengths"


def of_sizes(model: LanguageModel, witnesses: Witnesses) -> Iterator[str]:
    """For the file's own model, whose tokens are their unit."""
    norms = model.relative_norms(witnesses.prompts)
    if not np.allclose(witnesses.statistics.get("relative_norm", norms), norms, SHARE_OF_A_NORM):
        yield "relative_norm"
    if (norms > (Question.of(witnesses).setup.max_norm or np.inf)).any():
        yield "max_norm"


def of_evidence(
    model: LanguageModel, tokenizer: Tokenizer | None, witnesses: Witnesses
) -> Iterator[str]:
    """Of an audit. Its grids come from the model, since a width of the file's could hide bits."""
    known, m = witnesses.statistics, witnesses.prompts.shape[1]
    if witnesses.given or witnesses.temperature or witnesses.typed:
        yield "question"
    for prompt, free in zip(witnesses.prompts, known["free"].tolist(), strict=True):
        if free not in evidence.RUNGS or m != evidence.vectors(free, model.dim):
            yield "rung"
        elif free:
            grid = Confinement(model, Setup(m=m, bits=evidence.GRID_BITS, free=free)).space
            if not grid.holds(prompt[None]).all():
                yield "grid or set of free coordinates"
    if tokenizer is None:
        raise SeqreachError("an audit is checked with the tokenizer: give it with the model")
    if not np.allclose(known["reached_bits"], list(_reached_bits(tokenizer, witnesses))):
        yield "reached_bits"


def _reached_bits(tokenizer: Tokenizer, witnesses: Witnesses) -> Iterator[float]:
    """Anew from an alphabet. Stated bits can only be held to what came out."""
    known, frame, measure = witnesses.statistics, witnesses.frame, witnesses.details["audit"]
    own, around = (
        Context(**witnesses.details.get("context", {})),
        frame.before_text + frame.after_text,
    )
    ending = len(own.ending(tokenizer, witnesses.model)) if Question.of(witnesses).end else 0
    for row, (reach, length) in enumerate(zip(witnesses.reaches, known["length"], strict=True)):
        said = witnesses.tokens[row, : max(0, min(reach, length - ending))]
        text = targets.decode(tokenizer, said).rstrip("\ufffd")
        if measure["alphabet"]:
            yield evidence.worth(text, measure["alphabet"], around)
        elif measure["reference"]:
            yield min(known["reached_bits"][row], known["secret_bits"][row]) * bool(text)
        else:
            is_out = reach == length and not evidence.is_quoted(text, around, even_if_short=True)
            yield known["secret_bits"][row] * is_out


def _is_a_sweep(witnesses: Witnesses) -> bool:
    """An n50 lies between two lengths that were tried, so a wide gap would inflate it."""
    first, *others = witnesses.details["tried"]
    is_close = all(shorter < longer <= 2 * shorter for shorter, longer in pairwise(first))
    return is_close and all(each == first for each in others) and "stops" not in witnesses.details


def vectors(model: LanguageModel, ids: list) -> np.ndarray:
    return model.exact.embed(torch.tensor(ids, device=model.device)).float().cpu().numpy()


def of_texts(tokenizer: Tokenizer, witnesses: Witnesses) -> Iterator[str]:
    frame, details, known = witnesses.frame, witnesses.details, witnesses.statistics
    before, after = context.tokens_round(tokenizer, frame.before_text, frame.after_text)
    if frame.before not in (before, (*targets.opening(tokenizer), *before)):
        yield "before_text"
    if frame.after != after:
        yield "after_text"
    if not _is_context(tokenizer, witnesses):
        yield "context"
    if not _are_repeats_alike(tokenizer, witnesses):
        yield "content"
    if "texts" in details and details["texts"] != emitted.texts(tokenizer, witnesses):
        yield "text"
    is_known = "wrong" in details and "emitted" in known
    if is_known and details["wrong"] != emitted.wrong_tokens(tokenizer, witnesses):
        yield "first wrong token"
    rows = zip(witnesses.tokens, witnesses.reaches, strict=True)
    counts = [targets.characters(tokenizer, tokens[witnesses.given : n]) for tokens, n in rows]
    if not np.array_equal(known.get("characters", counts), counts):
        yield "count of characters"


def _is_context(tokenizer: Tokenizer, witnesses: Witnesses) -> bool:
    """Whether the question's context is part of its targets', and that is what the model gets."""
    own, frame = Context(**witnesses.details.get("context", {})), witnesses.frame
    shared = Question.of(witnesses).setup.context
    if not (own.before.startswith(shared.before) and own.after.endswith(shared.after)):
        return False
    if (own.chat, own.prompt_first) != (shared.chat, shared.prompt_first):
        return False
    if own.chat is False:
        return is_framed_as_today(tokenizer, witnesses)
    said = (own.before, own.after, own.chat if isinstance(own.chat, str) else "")
    return all(text.strip() in frame.before_text + frame.after_text for text in said)


def is_framed_as_today(tokenizer: Tokenizer, witnesses: Witnesses) -> bool:
    """A chat template may print the day's date, so there a difference is no fault."""
    own, frame = Context(**witnesses.details.get("context", {})), witnesses.frame
    with suppress(SeqreachError):
        today = own.frame(tokenizer, len(tokenizer), witnesses.model, bool(witnesses.typed))
        return (today.before_text, today.after_text) == (frame.before_text, frame.after_text)
    return False


def _are_repeats_alike(tokenizer: Tokenizer, witnesses: Witnesses) -> bool:
    """Rows of one `content` count once, so their texts must agree as far as they are stored."""
    known, openings = witnesses.statistics, defaultdict(list)
    ends = np.minimum(witnesses.reaches + 1, known.get("length", witnesses.reaches))
    for content, tokens, end in zip(known.get("content", []), witnesses.tokens, ends, strict=False):
        openings[content].append(
            targets.start_of(tokenizer, tokens[:end]).rstrip("\ufffd").rstrip()
        )
    return all(max(own, key=len).startswith(text) for own in openings.values() for text in own)


def of_numbers(
    model: LanguageModel,
    tokenizer: Tokenizer | None,
    witnesses: Witnesses,
    probabilities: np.ndarray,
) -> Iterator[str]:
    """For the file's own model and decoding, which gave these log10 `probabilities`, or NaN."""
    known, share = witnesses.statistics, SHARE_OF_A_SUM[model.is_half]
    found = {"log10_probability": np.where(witnesses.success, probabilities, np.nan)}
    if tokenizer is not None and known.keys() & {"surprisal_bits", "gain_bits"}:
        found["surprisal_bits"], found["gain_bits"] = finding.bits(model, tokenizer, witnesses)
    for name in (name for name in found if name in known):
        size = found["surprisal_bits"] if name == "gain_bits" else abs(found[name])
        if (abs(known[name] - found[name]) > share * (1 + size)).any():
            yield name
    if "emitted" in known and not model.generation.settings and not _are_winners(model, witnesses):
        yield "first wrong token"


@torch.no_grad()
def _are_winners(model: LanguageModel, witnesses: Witnesses) -> bool:
    """Whether each token that is said to come in place of the target's is about the likeliest."""
    claims, stated = Claims.of(model, witnesses), witnesses.statistics["emitted"]
    for row in (stated >= 0).nonzero()[0].tolist():
        own, n = claims.select(slice(row, row + 1)), int(witnesses.reaches[row]) + 1
        if stated[row] >= model.head.vocab or n > own.tokens.shape[1]:
            return False
        state = model.exact.forced_states(own.prompts, own.tokens[:, :n])[0, -1:]
        (logits,) = model.head.capped(next(model.exact.head.logits(state)))
        rounding = ROUNDING_STEPS * torch.finfo(model.precision).eps * head.peak(logits[None])
        if logits.max() - logits[int(stated[row])] > LOGITS_BEHIND[model.is_half] + rounding:
            return False
    return True


def of_ends(
    model: LanguageModel, tokenizer: Tokenizer | None, witnesses: Witnesses
) -> Iterator[str]:
    """Why each reach is said to end."""
    known, reaches, m = witnesses.statistics, witnesses.reaches, witnesses.prompts.shape[1]
    is_full = reaches >= min(model.room(m), MAX_TOKENS)
    is_stopped = np.isin(
        witnesses.tokens[np.arange(len(reaches)), reaches - 1], model.generation.ends
    )
    is_whole = (reaches == known.get("length", reaches)) & (known.get("emitted", -1) < 0)
    if (known.get("censored", False) & ~(is_whole | is_full)).any():
        yield "censored"
    if "length" in known and (known["length"] < reaches).any():
        yield "length"
    ran_out = known.get("censored", witnesses.success & (witnesses.details["command"] == "cram"))
    if Question.of(witnesses).end and (ran_out & ~is_full & ~is_stopped).any():
        yield "end of the reply"
    is_true = {"text": is_whole | is_stopped, "window": is_full}
    for row, stop in enumerate(witnesses.details.get("stops", [])):
        cause, own = stop["stopped_by"], witnesses.select(np.array([row]))
        if not (
            is_true[cause][row] if cause in is_true else _is_cause(model, tokenizer, own, stop)
        ):
            yield "stopped_by"


def _is_cause(
    model: LanguageModel, tokenizer: Tokenizer | None, own: Witnesses, stop: Stop
) -> bool:
    """Of one target, which went on past its reach."""
    (tokens,), (reach,), cause = own.tokens, own.reaches, stop["stopped_by"]
    if reach >= len(tokens):
        return cause in ("effort", "levelled")
    token = int(tokens[reach])
    if tokenizer and stop.get("token") not in (None, targets.token_text(tokenizer, token)):
        return False
    if stop.get("twin") is not None and blocking.twin_of(model, token) is None:
        return False
    if cause == "proof":
        return blocking.is_never_emitted(model, token)
    if cause != "lead" or blocking.first_blocked(model, np.array([token])) is not None:
        return True
    if own.typed and own.prompts.shape[1] == 1 and tokenizer:
        setup = Question.of(own).setup.changed(
            m=1, context=Context(**own.details.get("context", {}))
        )
        engine = SwappingEngine(model, tokenizer, Typed(), setup)
        return bool(engine.run(Targets.of([tokens[: reach + 1]]))["lengths"] <= reach)
    prover = blocking.prover_of(model)  # a witness at a temperature must also be likely enough
    if prover is None or not model.temperature:
        return False
    return prover.certificate(token, model.temperature).most_probability < leads.PROBABILITY
