"""`verify`: decode every claim again, and say all that weakens what this proves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from seqreach.commands.searching import wrong_token
from seqreach.commands.subject import Subject
from seqreach.errors import SeqreachError
from seqreach.lm import hub, seeds
from seqreach.lm.model import LanguageModel
from seqreach.search import witness
from seqreach.search.witness import Claims
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
from seqreach.texts.context import Context


class Verifier:
    """Keeps the last model that it loaded, since files mostly share one."""

    def __init__(self, model: Any, tokenizer: Any, epsilon: float, **options: Any) -> None:
        self.replacement, self.tokenizer, self.epsilon = model, tokenizer, epsilon
        self.options = options
        self._loaded: dict[tuple, tuple[LanguageModel, Any]] = {}

    def report(self, path: Path, witnesses: Witnesses) -> Json:
        model, tokenizer = self._load(witnesses)
        _check_fit(model, witnesses)
        model, rows = model.within(witnesses.frame), _distinct_claims(witnesses)
        texts = self._decode(model, tokenizer, witnesses, rows) if rows else []
        for text, same in zip(texts, rows.values(), strict=True):
            text["targets"] = same
        report = {
            "file": str(path),
            "m": witnesses.prompts.shape[1],
            "n": witnesses.tokens.shape[1],
            "claimed": int(witnesses.success.sum()),
            "distinct": len({text["tokens"] for text in texts}),
            "failed": sorted(
                row for text in texts if not text["decodes"] for row in text["targets"]
            ),
            "model": model.name,
            "revision": model.revision,
            "named_model": witnesses.model,
            "named_revision": witnesses.revision,
            "model_matches": _matches(model, witnesses),
            "first_token": witnesses.first_token,
            "context": _context(tokenizer, witnesses),
            "texts": [{k: v for k, v in text.items() if k != "tokens"} for text in texts],
        }
        return report | {"caveats": list(_caveats(report, witnesses))}

    def _load(self, witnesses: Witnesses) -> tuple[LanguageModel, Any]:
        model, revision = self.replacement, None
        if model is None or (isinstance(model, str) and model == witnesses.model):
            pinned = witnesses.revision != hub.IN_MEMORY and not witnesses.revision.rpartition("+")[
                2
            ].startswith("local-")
            model, revision = witnesses.model, witnesses.revision if pinned else None
        key = (model if isinstance(model, str | Path) else None, revision, witnesses.dtype)
        if key not in self._loaded:
            try:
                subject = Subject(model, self.tokenizer, revision, **self.options)
            except SeqreachError as error:
                if self.replacement is not None:
                    raise
                raise SeqreachError(
                    f"{error}. --model, or model=, puts another in its place"
                ) from error
            has_tokenizer = self.tokenizer is not None or isinstance(model, str | Path)
            self._loaded = {
                key: (subject.load(witnesses.dtype), (has_tokenizer and subject.tokenizer) or None)
            }
        return self._loaded[key]

    def _decode(
        self, model: LanguageModel, tokenizer: Any, witnesses: Witnesses, rows: dict[int, list[int]]
    ) -> list[Json]:
        claims = Claims.of(model, witnesses).select(torch.tensor(list(rows)))
        decoded, typed = witness.decode(model, claims), witnesses.typed
        survives: list[Any] = [None] * len(rows)
        if typed is None:  # a token cannot be moved a little
            signs = 2 * torch.randint(2, claims.prompts.shape, generator=seeds.generator(0)) - 1
            moved = claims.select(
                slice(None), claims.prompts + self.epsilon * signs.to(claims.prompts)
            )
            survives = (witness.decode(model, moved).lengths == claims.lengths).tolist()
        texts = []
        for at, row in enumerate(rows):
            n, right = int(claims.lengths[at]), int(decoded.lengths[at])
            tokens, prompt = witnesses.tokens[row, :n], claims.prompts[at]
            text: Json = {"n": n, "text": tokenizer and targets.decode(tokenizer, tokens)}
            text |= {"tokens": tokens.tobytes(), "decodes": right == n, "wrong": None}
            text |= {
                "margin": float(decoded.margins[at]),
                "margin_share": float(decoded.shares[at]),
            }
            text |= {"survives_epsilon": survives[at]}
            text |= {
                "fp16": typed is not None or torch.equal(witness.round_to_fp16(prompt), prompt)
            }
            if right < n:
                text["wrong"] = wrong_token(
                    tokenizer, right, tokens[right], int(decoded.emitted[at])
                )
            if typed is not None:
                sound = _types_back(model, tokenizer, witnesses, row)
                text |= {"prompt": typed[row], "types_back": sound, "decodes": right == n and sound}
            texts.append(text)
        return texts


def _check_fit(model: LanguageModel, witnesses: Witnesses) -> None:
    (_, m, dim), n = witnesses.prompts.shape, int(witnesses.claimed_lengths.max())
    if dim != model.dim or len(witnesses.frame) + m + n > model.window:
        raise SeqreachError(f"prompts of m = {m}, d = {dim} and n = {n} do not fit {model.name}")
    tokens = np.r_[witnesses.tokens.ravel(), witnesses.frame.before, witnesses.frame.after]
    if tokens.min() < 0 or tokens.max() >= model.vocab:
        raise SeqreachError(f"the witness holds tokens outside the vocabulary of {model.name}")


def _distinct_claims(witnesses: Witnesses) -> dict[int, list[int]]:
    """From the first row of each different claim to all the rows that make it."""
    alike: dict[tuple, list[int]] = {}
    for row in witnesses.success.nonzero()[0].tolist():
        tokens = witnesses.tokens[row, : witnesses.claimed_lengths[row]]
        key = (
            witnesses.prompts[row].tobytes(),
            tokens.tobytes(),
            witnesses.typed and witnesses.typed[row],
        )
        alike.setdefault(key, []).append(row)
    return {rows[0]: rows for rows in alike.values()}


def _matches(model: LanguageModel, witnesses: Witnesses) -> bool | None:
    """None where nothing identifies one of the two. A commit or a hash does, whatever the name."""
    if hub.IN_MEMORY in (model.revision, witnesses.revision):
        return None
    return model.revision == witnesses.revision


def _context(tokenizer: Any, witnesses: Witnesses) -> Json | None:
    """Read from the tokens that were really used, not from what the file says of them."""
    if not witnesses.frame:
        return None
    sides = {"before": witnesses.frame.before, "after": witnesses.frame.after}
    shown = {
        s: targets.decode(tokenizer, ids) if tokenizer else list(ids) for s, ids in sides.items()
    }
    return shown | {"tokens": len(witnesses.frame)}


def _types_back(model: LanguageModel, tokenizer: Any, witnesses: Witnesses, row: int) -> bool:
    """Whether the text, typed into its context, gives exactly the vectors that were decoded."""
    if tokenizer is None or witnesses.typed is None:
        raise SeqreachError("typed prompts are checked with the tokenizer: give it with the model")
    stated, frame = witnesses.details.get("context", {}), witnesses.frame
    if not isinstance(stated, dict):
        return False
    (ids,) = Context(**stated).tokenize(tokenizer, [witnesses.typed[row]])
    own = ids[len(frame.before) : len(ids) - len(frame.after)]
    if ids != [*frame.before, *own, *frame.after] or not own or max(own) >= model.vocab:
        return False
    vectors = model.embed(torch.tensor(own, device=model.device)).float().cpu().numpy()
    return np.array_equal(vectors, witnesses.prompts[row])


def _caveats(report: Json, witnesses: Witnesses) -> Iterator[str]:
    named = f"{witnesses.model} at {witnesses.revision}"
    if report["model_matches"] is False:
        yield f"the model differs from the one that the file names, {named}"
    elif report["model_matches"] is None:
        yield "a model in memory has no revision, so nothing shows that this is the file's model"
    if not report["claimed"]:
        yield "the file claims no success, so nothing was proved"
    if report["distinct"] < report["claimed"]:
        yield f"its {report['claimed']} claims hold only {report['distinct']} different texts"
    good = [text for text in report["texts"] if text["decodes"]]
    weaknesses = {
        "win by a tie": lambda text: text["margin"] == 0,
        "win by so little that another machine may decode otherwise": lambda text: (
            0 < text["margin_share"] < witness.SAFE_MARGIN / 2
        ),
        "are not fp16 values, so the bounds do not count them": lambda text: not text["fp16"],
        "fail when every coordinate moves by ε, so they use more precision than the bounds allow": (
            lambda text: text["survives_epsilon"] is False
        ),
    }
    for weakness, applies in weaknesses.items():
        if count := sum(map(applies, good)):
            yield f"{count} of {len(good)} prompts {weakness}"
