"""`verify`: decode every claim again, and say all that weakens what this proves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from seqreach.commands.emitted import wrong_token
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError
from seqreach.libraries import Network, Tokenizer
from seqreach.lm import hub, seeds
from seqreach.lm.decoding import Decoding
from seqreach.lm.devices import exact_arithmetic
from seqreach.lm.handle import ModelHandle
from seqreach.lm.model import LanguageModel
from seqreach.proofs import ending
from seqreach.proofs.files import Proofs, holds_proofs
from seqreach.search import leads, witness
from seqreach.search.witness import Claims
from seqreach.settings import Json
from seqreach.stats.bounds import check_positive
from seqreach.store import mixed
from seqreach.store.spaces import Space
from seqreach.store.witnesses import Witnesses
from seqreach.texts import context, targets
from seqreach.texts.context import Context


@dataclass
class Verifier:
    replacement: str | Path | Network | None  # for the model that the files name
    tokenizer: Tokenizer | None
    epsilon: float
    dtype: str | None  # these two replace what the files state
    temperature: float | None
    device: str | None
    allow_pickle: bool
    _handles: dict[tuple, ModelHandle] = field(default_factory=dict)
    # The last model that was loaded, since files mostly share one.
    _loaded: dict[tuple, LanguageModel] = field(default_factory=dict)

    @exact_arithmetic()
    def check(self, sources: list[str | Path | Result]) -> Json:
        check_positive("epsilon", self.epsilon)
        Decoding(dtype=self.dtype or "auto", temperature=self.temperature)
        reports = [
            self._report(each) if isinstance(each, Result) else self._report_on_proofs(*each)
            for each in list(map(_opened, sources))
        ]
        verified = any(report["claimed"] for report in reports)
        for report in reports:
            is_impostor = self.replacement is None and report["model_matches"] is False
            verified &= not (report["failed"] or report["misstated"] or is_impostor)
        caveats = [f"{r['file']}: {caveat}" for r in reports for caveat in r["caveats"]]
        stated = ({report[key] for report in reports} for key in ("dtype", "temperature"))
        dtype, temperature = (values.pop() if len(values) == 1 else None for values in stated)
        heading = {"verified": verified, "dtype": dtype, "temperature": temperature}
        return heading | {"epsilon": self.epsilon, "caveats": caveats, "files": reports}

    def _report(self, result: Result) -> Json:
        witnesses = result.witnesses
        handle = self._handle(witnesses, result.handle)
        model = self._load(handle, self.dtype or witnesses.dtype)
        tokenizer = handle.tokenizer if handle.files else handle.given_tokenizer
        model, ignored = model.at(self.temperature or witnesses.temperature), []
        if "rules" not in witnesses.details:  # before format 4, a claim was about the raw logits
            ignored = [f"{key}={value}" for key, value in model.rules.settings.items()]
            model = model.without_rules()
        model.rules.check()
        texts, misstated = [], set[str]()
        for numbers, part in mixed.parts(witnesses):
            _check_fit(model, part)
            framed, rows = model.within(part.frame), _distinct_claims(part)
            misstated.update(_misstated(framed, tokenizer, part))
            own = {"m": part.prompts.shape[1], "context": _context(tokenizer, part)}
            for text in self._decode(framed, tokenizer, part, rows) if rows else []:
                texts.append(text | own | {"targets": numbers[text["targets"]].tolist()})
        texts.sort(key=lambda text: text["targets"])
        lengths = witnesses.claimed_lengths
        claimed = (witnesses.tokens[row, : lengths[row]] for row in witnesses.success.nonzero()[0])
        report = {
            "file": str(result.path or "the result"),
            "m": witnesses.prompts.shape[1],
            "n": witnesses.tokens.shape[1],
            "claimed": int(witnesses.success.sum()),
            "distinct": len({tokens.tobytes() for tokens in claimed}),
            "failed": sorted(row for t in texts if not t["decodes"] for row in t["targets"]),
            "misstated": sorted(misstated),
            "model": model.name,
            "revision": model.revision,
            "named_model": witnesses.model,
            "named_revision": witnesses.revision,
            "dtype": model.dtype_name,
            "temperature": model.temperature,
            "model_matches": _matches(handle, witnesses),
            "first_token": witnesses.first_token,
            "context": _context(tokenizer, witnesses),
            "space": witnesses.details.get("space"),
            "texts": texts,
        }
        caveats = list(_caveats(report, witnesses))
        caveats += [f"its claims ignore the model's own {rule}" for rule in ignored]
        return report | {"caveats": caveats}

    def _report_on_proofs(self, path: Path, proofs: Proofs) -> Json:
        handle = self._handle(proofs, None)
        model, matches = self._load(handle, "float32"), _matches(handle, proofs)
        end = ending.of(model)
        failed = [c.token for c in proofs.certificates if not c.holds(end, proofs.temperature)]
        caveats = [f"the model's own {key} voids its proofs" for key in model.rules.settings]
        caveats += ["nothing shows that this is the file's model"] * (not matches)
        caveats += ["it holds no certificate"] * (not proofs.certificates)
        report = {"file": str(path), "claimed": len(proofs.certificates), "failed": failed}
        report |= {"model": model.name, "revision": model.revision, "model_matches": matches}
        report |= {"dtype": "float64", "temperature": proofs.temperature, "kind": "proofs"}
        return report | {"misstated": [], "caveats": caveats}

    def _handle(self, witnesses: Witnesses | Proofs, own: ModelHandle | None) -> ModelHandle:
        model, revision = self.replacement, None
        if model is None and own is not None:  # its weights may have been trained on since
            return replace(own)
        if model is None or (isinstance(model, str) and model == witnesses.model):
            model, base = witnesses.model, witnesses.revision.rpartition("+")[2]
            if base != hub.IN_MEMORY and not base.startswith("local-"):
                revision = witnesses.revision
        key = (model if isinstance(model, str | Path) else None, revision)
        if key not in self._handles:
            try:
                self._handles[key] = ModelHandle.of(
                    model, self.tokenizer, revision, self.allow_pickle
                )
            except SeqreachError as error:
                if self.replacement is not None:
                    raise
                message = f"{error}. --model, or model=, puts another in its place"
                raise SeqreachError(message) from error
        return self._handles[key]

    def _load(self, handle: ModelHandle, dtype: str) -> LanguageModel:
        if (key := (handle.identity, dtype)) not in self._loaded:
            self._loaded = {key: handle.load(self.device, dtype)}
        return self._loaded[key]

    def _decode(
        self,
        model: LanguageModel,
        tokenizer: Tokenizer | None,
        witnesses: Witnesses,
        rows: dict[int, list[int]],
    ) -> list[Json]:
        claims = Claims.of(model, witnesses).select(torch.tensor(list(rows)))
        decoded, typed = witness.decode(model, claims), witnesses.typed
        survives = [None] * len(rows)
        # A token cannot be moved a little, and neither can a point of a grid.
        if typed is None and not _is_on_grid(witnesses):
            signs = 2 * torch.randint(2, claims.prompts.shape, generator=seeds.generator(0)) - 1
            moved = replace(
                claims, prompts=claims.prompts + self.epsilon * signs.to(claims.prompts)
            )
            survives = (witness.forced(model, moved).lengths == claims.lengths).tolist()
        texts = []
        for at, (row, same) in enumerate(rows.items()):
            n, right = int(claims.lengths[at]), int(decoded.lengths[at])
            tokens, prompt = witnesses.tokens[row, :n], claims.prompts[at]
            text = {
                "targets": same,
                "n": n,
                "text": tokenizer and targets.decode(tokenizer, tokens),
                "decodes": right == n,
                "wrong": None,
                "margin": float(decoded.margins[at]),
                "margin_share": float(decoded.shares[at]),
                "log10_probability": float(decoded.log10_probabilities[at]) if right == n else None,
                "survives_epsilon": survives[at],
                "fp16": typed is not None or torch.equal(witness.round_to_fp16(prompt), prompt),
            }
            if right < n and (other := int(decoded.emitted[at])) >= 0:
                text["wrong"] = wrong_token(tokenizer, right, tokens[right], other)
            if typed is not None:
                sound = _types_back(model, tokenizer, witnesses, row)
                text |= {"prompt": typed[row], "types_back": sound, "decodes": right == n and sound}
            texts.append(text)
        return texts


def _opened(source: str | Path | Result) -> Result | tuple[Path, Proofs]:
    if isinstance(source, str | Path) and holds_proofs(Path(source)):
        return Path(source), Proofs.load(Path(source))
    return Result.of(source)


def _misstated(
    model: LanguageModel, tokenizer: Tokenizer | None, witnesses: Witnesses
) -> Iterator[str]:
    """What the file says beside its vectors and tokens, where that is not what they hold."""
    if (ids := witnesses.statistics.get("prompt_tokens")) is not None:
        fits = ids.dtype.kind in "iu" and ids.min() >= 0 and ids.max() < model.vocab
        if not fits or not np.array_equal(_vectors(model, ids.tolist()), witnesses.prompts):
            yield "prompt_tokens"
    if (stated := witnesses.details.get("space")) is not None:
        space = Space(**stated) if isinstance(stated, dict) else None
        if space is None or not space.holds(witnesses.prompts)[witnesses.success].all():
            yield "grid or set of free coordinates"
    if tokenizer is not None:
        frame, opening = witnesses.frame, tuple(targets.opening(tokenizer))
        before, after = context.tokens_round(tokenizer, frame.before_text, frame.after_text)
        if frame.before not in (before, opening + before):
            yield "before_text"
        if frame.after != after:
            yield "after_text"


def _is_on_grid(witnesses: Witnesses) -> bool:
    space = witnesses.details.get("space")
    return isinstance(space, dict) and bool(space.get("bits"))


def _vectors(model: LanguageModel, ids: list) -> np.ndarray:
    return model.exact.embed(torch.tensor(ids, device=model.device)).float().cpu().numpy()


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
        typed = witnesses.typed and witnesses.typed[row]
        alike.setdefault((witnesses.prompts[row].tobytes(), tokens.tobytes(), typed), []).append(
            row
        )
    return {rows[0]: rows for rows in alike.values()}


def _matches(handle: ModelHandle, witnesses: Witnesses | Proofs) -> bool | None:
    """None where nothing identifies one of the two. A commit or a hash does, whatever the name."""
    if handle.files is None and "weights" in witnesses.details:
        return bool(handle.identity == witnesses.details["weights"])
    if hub.IN_MEMORY in (handle.revision, witnesses.revision):
        return None
    return handle.revision == witnesses.revision


def _context(tokenizer: Tokenizer, witnesses: Witnesses) -> Json | None:
    """Read from the tokens that were really used, not from what the file says of them."""
    if not witnesses.frame:
        return None
    sides = {"before": witnesses.frame.before, "after": witnesses.frame.after}
    shown = {
        s: targets.decode(tokenizer, ids) if tokenizer else list(ids) for s, ids in sides.items()
    }
    return shown | {"tokens": len(witnesses.frame)}


def _types_back(model: LanguageModel, tokenizer: Tokenizer, witnesses: Witnesses, row: int) -> bool:
    """Whether the text, typed into its context, gives exactly the vectors that were decoded."""
    if tokenizer is None or witnesses.typed is None:
        raise SeqreachError("typed prompts are checked with the tokenizer: give it with the model")
    stated, frame = witnesses.details.get("context", {}), witnesses.frame
    if not isinstance(stated, dict):
        return False
    asked, prompt = Context(**stated), witnesses.typed[row]
    (ids,) = asked.tokenize(tokenizer, [prompt])
    if asked.chat is not False and asked.frame(tokenizer, model.vocab, model.name) != frame:
        # A template may print the day's date, so the text that it gave then is typed.
        text = frame.before_text + prompt + frame.after_text
        ids = tokenizer(text, add_special_tokens=False).input_ids
    own = ids[len(frame.before) : len(ids) - len(frame.after)]
    if ids != [*frame.before, *own, *frame.after] or not own or max(own) >= model.vocab:
        return False
    return np.array_equal(_vectors(model, own), witnesses.prompts[row])


def _caveats(report: Json, witnesses: Witnesses) -> Iterator[str]:
    named = f"{witnesses.model} at {witnesses.revision}"
    if report["model_matches"] is False:
        yield f"the model differs from the one that the file names, {named}"
    elif report["model_matches"] is None:
        yield "a model in memory has no revision, so nothing shows that this is the file's model"
    for name in report["misstated"]:
        yield f"its {name} is not what was decoded, so the file has been edited"
    if "unfinished" in witnesses.details:
        yield "it holds only some targets of an unfinished command"
    if not report["claimed"]:
        yield "the file claims no success, so nothing was proved"
    if report["distinct"] < report["claimed"]:
        yield f"its {report['claimed']} claims hold only {report['distinct']} different texts"
    good = [text for text in report["texts"] if text["decodes"]]
    weaknesses = {
        "win by a tie": lambda text: text["margin"] == 0,
        "win by so little that another machine may decode otherwise": lambda text: (
            0 < text["margin_share"] < leads.SAFE_SHARE / 2
        ),
        "are not fp16 values, so the bounds do not count them": lambda text: not text["fp16"],
        "fail when every coordinate moves by ε, so they use more precision than the bounds allow": (
            lambda text: text["survives_epsilon"] is False
        ),
    }
    for weakness, applies in weaknesses.items():
        if count := sum(map(applies, good)):
            yield f"{count} of {len(good)} prompts {weakness}"
