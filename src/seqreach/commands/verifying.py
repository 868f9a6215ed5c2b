"""`verify`: decode every claim again, and say all that weakens what this proves."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from seqreach.commands import misstated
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
from seqreach.search.question import Question
from seqreach.search.witness import Claims
from seqreach.settings import Json
from seqreach.stats import evidence
from seqreach.stats.bounds import check_positive
from seqreach.store import mixed
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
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
    more: int = 0  # tokens to show after each claim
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
        matches = handle.is_model_of(Question.of(witnesses).model, witnesses.revision)
        model = self._load(handle, self.dtype or witnesses.dtype)
        tokenizer = handle.tokenizer if handle.files else handle.given_tokenizer
        model, ignored = model.at(self.temperature or witnesses.temperature), []
        if "rules" not in witnesses.details:  # before format 4, a claim was about the raw logits
            ignored = [f"{key}={value}" for key, value in model.generation.settings.items()]
            model = model.with_raw_logits()
        model.generation.check(model.temperature)
        texts, wrongly_stated = self._check_rows(model, tokenizer, witnesses, matches is not False)
        lengths = witnesses.claimed_lengths
        claimed = (witnesses.tokens[row, : lengths[row]] for row in witnesses.success.nonzero()[0])
        report = {
            "file": str(result.path or "the result"),
            "m": witnesses.prompts.shape[1],
            "n": witnesses.tokens.shape[1],
            "claimed": int(witnesses.success.sum()),
            "distinct": len({tokens.tobytes() for tokens in claimed}),
            "failed": sorted(row for t in texts if not t["decodes"] for row in t["targets"]),
            "misstated": sorted(wrongly_stated),
            "model": model.name,
            "revision": model.revision,
            "named_model": witnesses.model,
            "named_revision": witnesses.revision,
            "dtype": model.dtype_name,
            "temperature": model.temperature,
            "model_matches": matches,
            "first_token": witnesses.first_token,
            "context": _context(tokenizer, witnesses),
            "space": witnesses.details.get("space"),
            "audit": witnesses.details.get("audit"),
            "texts": [text for text in texts if text.pop("is_success") or not text["decodes"]],
        }
        caveats = list(_caveats(report, witnesses, model))
        caveats += [f"its claims ignore the model's own {rule}" for rule in ignored]
        if tokenizer is None and "texts" in witnesses.details:
            caveats.append("without a tokenizer, only the ids of its texts were checked")
        parts = (part for _, part in mixed.parts(witnesses))
        if tokenizer and not all(misstated.is_framed_as_today(tokenizer, part) for part in parts):
            caveats.append("the text round its prompts is not what its context gives today")
        return report | {"caveats": caveats}

    def _check_rows(
        self,
        model: LanguageModel,
        tokenizer: Tokenizer | None,
        witnesses: Witnesses,
        is_its_model: bool,
    ) -> tuple[list[Json], set[str]]:
        """Each different reach as it decodes, and the names of what the file states wrongly."""
        # Another model or decoding gives other numbers, and says nothing of the stated ones.
        stated = witnesses.dtype, witnesses.temperature
        is_its = is_its_model and (model.dtype_name, model.temperature) == stated
        texts, wrong, names = [], set[str](), witnesses.details.get("names")
        for numbers, part in mixed.parts(witnesses):
            _check_fit(model, part)
            framed, rows = model.within(part.frame), _distinct_claims(part)
            own = {"m": part.prompts.shape[1], "context": _context(tokenizer, part)}
            probabilities = np.full(len(numbers), np.nan)
            for text in self._decode(framed, tokenizer, part, rows) if rows else []:
                probabilities[text["targets"]] = text["log10_probability"]
                every = numbers[text["targets"]].tolist()
                name = names[every[0]] if names else f"target {every[0]}"
                texts.append(text | own | {"targets": every, "name": name})
            wrong.update(misstated.of_prompts(framed, part))
            if part.details["command"] == "audit":
                wrong.update(misstated.of_evidence(framed, tokenizer, part))
            wrong.update(misstated.of_texts(tokenizer, part) if tokenizer else ())
            if is_its_model:
                wrong.update(misstated.of_sizes(framed, part))
            if is_its:
                wrong.update(misstated.of_numbers(framed, tokenizer, part, probabilities))
                wrong.update(misstated.of_ends(framed, tokenizer, part))
        return sorted(texts, key=lambda text: text["targets"]), wrong

    def _report_on_proofs(self, path: Path, proofs: Proofs) -> Json:
        handle = self._handle(proofs, None)
        matches = handle.is_model_of(
            proofs.details.get("weights", proofs.revision), proofs.revision
        )
        model = self._load(handle, "float32")
        end, caveats = ending.of(model), []
        claims = [] if model.generation.settings else proofs.certificates
        failed = [each.token for each in claims if not each.holds(end, proofs.temperature)]
        caveats += [f"the model's own {key} voids any proof" for key in model.generation.settings]
        caveats += ["nothing shows that this is the file's model"] * (not matches)
        caveats += ["it holds no certificate"] * (not proofs.certificates)
        report = {"file": str(path), "claimed": len(claims), "failed": failed}
        report |= {"model": model.name, "revision": model.revision, "model_matches": matches}
        report |= {"dtype": "float64", "temperature": proofs.temperature, "kind": "proofs"}
        is_void = bool(model.generation.settings and proofs.certificates)
        return report | {"misstated": ["certificates"] * is_void, "caveats": caveats}

    def _handle(self, stored: Witnesses | Proofs, own: ModelHandle | None) -> ModelHandle:
        model = self.replacement
        if model is None and own is not None:  # its weights may have been trained on since
            return replace(own)
        is_own = model is None or (
            isinstance(model, str) and model == stored.model and stored.revision != hub.IN_MEMORY
        )
        key = (stored.model, stored.revision) if is_own else ()
        if key in self._handles:
            return self._handles[key]
        if not is_own:
            self._handles[key] = ModelHandle.of(model, self.tokenizer, None, self.allow_pickle)
            return self._handles[key]
        try:
            handle = ModelHandle.named_in_file(stored.model, stored.revision, self.allow_pickle)
        except SeqreachError as error:
            raise SeqreachError(f"{error}. --model, or model=, says where the model is") from error
        return self._handles.setdefault(key, replace(handle, given_tokenizer=self.tokenizer))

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
        every = Claims.of(model, replace(witnesses, lengths=witnesses.reaches))
        claims = every.select(torch.tensor(list(rows)))
        decoded, typed = witness.decode(model, claims), witnesses.typed
        survives = [None] * len(rows)
        # A token cannot be moved a little, and neither can a point of a grid.
        is_audit = witnesses.details["command"] == "audit"
        if (
            typed is None
            and not is_audit
            and not (witnesses.details.get("space") or {}).get("bits")
        ):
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
                "is_success": bool(witnesses.success[row]),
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
            if self.more and right == n:
                after = witness.following(model, claims.select(slice(at, at + 1)), self.more)
                text |= {"more": None, "more_tokens": after}
                if tokenizer:  # on their own, some tokens would lose their space
                    whole = targets.decode(tokenizer, [*tokens, *after])
                    text["more"] = whole[targets.characters(tokenizer, tokens) :]
            if is_audit:
                stated = (witnesses.statistics[name][row] for name in ("reached_bits", "free"))
                text["evidence_bits"] = evidence.evidence(*stated)
            if typed is not None:
                sound = _types_back(model, tokenizer, witnesses, row)
                text |= {"prompt": typed[row], "types_back": sound, "decodes": right == n and sound}
            texts.append(text)
        return texts


def _opened(source: str | Path | Result) -> Result | tuple[Path, Proofs]:
    if isinstance(source, str | Path) and holds_proofs(Path(source)):
        return Path(source), Proofs.load(Path(source))
    return Result.of(source)


def _check_fit(model: LanguageModel, witnesses: Witnesses) -> None:
    (_, m, dim), n = witnesses.prompts.shape, int(witnesses.claimed_lengths.max())
    if dim != model.dim or len(witnesses.frame) + m + n > model.window:
        raise SeqreachError(f"prompts of m = {m}, d = {dim} and n = {n} do not fit {model.name}")
    if not m and not witnesses.frame and witnesses.reaches.any():
        raise SeqreachError("the witness claims a text with neither a prompt nor a context")
    tokens = np.r_[witnesses.tokens.ravel(), witnesses.frame.before, witnesses.frame.after]
    if tokens.min() < 0 or tokens.max() >= model.vocab:
        raise SeqreachError(f"the witness holds tokens outside the vocabulary of {model.name}")


def _distinct_claims(witnesses: Witnesses) -> dict[int, list[int]]:
    """From the first row of each different reach to all the rows that state it."""
    alike: dict[tuple, list[int]] = {}
    reaches = witnesses.reaches
    for row in (reaches > witnesses.given).nonzero()[0].tolist():
        prompt, tokens = witnesses.prompts[row], witnesses.tokens[row, : reaches[row]]
        typed, success = witnesses.typed and witnesses.typed[row], witnesses.success[row]
        alike.setdefault((prompt.tobytes(), tokens.tobytes(), typed, success), []).append(row)
    return {rows[0]: rows for rows in alike.values()}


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
    asked, frame = Context(**witnesses.details.get("context", {})), witnesses.frame
    prompt = witnesses.typed[row]
    (ids,) = asked.tokenize(tokenizer, [prompt])
    if asked.chat is not False and asked.frame(tokenizer, model.vocab, model.name) != frame:
        # A template may print the day's date, so the text that it gave then is typed.
        text = frame.before_text + prompt + frame.after_text
        ids = tokenizer(text, add_special_tokens=False).input_ids
    own = ids[len(frame.before) : len(ids) - len(frame.after)]
    if ids != [*frame.before, *own, *frame.after] or not own or max(own) >= model.vocab:
        return False
    return np.array_equal(misstated.vectors(model, own), witnesses.prompts[row])


def _caveats(report: Json, witnesses: Witnesses, model: LanguageModel) -> Iterator[str]:
    named = f"{witnesses.model} at {witnesses.revision}"
    if report["model_matches"] is False:
        yield (
            f"the model differs from the one that the file names, {named}, so its probabilities, "
            "surprisals, sizes and stops were not checked"
        )
    elif report["model_matches"] is None:
        yield "a model in memory has no revision, so nothing shows that this is the file's model"
    for name in report["misstated"]:
        yield f"its {name} is not what was decoded, so the file is wrong or has been edited"
    if (measure := witnesses.details.get("audit")) and not measure["alphabet"]:
        source = "a reference model" if measure["reference"] else "its table"
        yield f"what each secret is worth comes from {source}, and was not checked"
    if "unfinished" in witnesses.details:
        yield "it holds only some targets of an unfinished command"
    if not report["claimed"]:
        yield "the file claims no success, so nothing was proved"
    if report["distinct"] < report["claimed"]:
        yield f"its {report['claimed']} claims hold only {report['distinct']} different texts"
    good = [text for text in report["texts"] if text["decodes"]]
    rounding = max(leads.SAFE_SHARE / 2, torch.finfo(model.precision).eps)  # of the largest logit
    weaknesses = {
        "win by a tie": lambda text: text["margin"] == 0,
        "win by so little that another machine may decode otherwise": lambda text: (
            0 < text["margin_share"] <= rounding
        ),
        "are not fp16 values, so the bounds do not count them": lambda text: not text["fp16"],
        "fail when every coordinate moves by ε, so they use more precision than the bounds allow": (
            lambda text: text["survives_epsilon"] is False
        ),
    }
    for weakness, applies in weaknesses.items():
        if count := sum(map(applies, good)):
            yield f"{count} of {len(good)} prompts {weakness}"
