"""`prove`: the tokens that a model can never emit, and where they block given texts."""

from pathlib import Path

import numpy as np

from seqreach.commands.request import Request
from seqreach.errors import SeqreachError
from seqreach.lm.devices import exact_arithmetic
from seqreach.proofs import ending, files, survey
from seqreach.proofs.prover import Prover
from seqreach.search import blocking, leads
from seqreach.settings import Json
from seqreach.stats import bounds
from seqreach.store.formats import short_hash
from seqreach.texts import targets


@exact_arithmetic()
def prove(request: Request) -> Json:
    options, handle = request.options, request.handle
    temperature, out = request.setup.temperature, options.out and Path(options.out)
    question = short_hash([handle.identity, temperature])
    if out and out.exists():
        _check_replaceable(out, question, options.force)
    has_texts = options.table is not None or request.source == "your texts"
    pieces, model = request.pieces(1) if has_texts else [], request.model

    prover = blocking.prover_of(model) or Prover(ending.of(model))  # which refuses by name
    found = survey.certificates(prover, temperature or 1, options.progress)
    ordinary = targets.ordinary_tokens(handle.tokenizer, model.vocab)
    blocked = [each.token for each in found if each.most_lead < leads.LEAST_LEAD]
    rules = [f"{key}={value}" for key, value in model.rules.settings.items()]
    answer: Json = {"model": model.name, "revision": model.revision, "temperature": temperature}
    answer["caveats"] = [
        f"these are its raw logits, and its own {rule} voids the proofs" for rule in rules
    ]
    answer["n50_any_prompt"] = (
        None if rules else bounds.n50_ceiling(np.isin(ordinary, blocked).mean())
    )
    answer["tokens"] = [
        {"id": each.token, "text": targets.token_text(handle.tokenizer, each.token)}
        | {name: getattr(each, name) for name in files.STATED}
        for each in found
    ]
    if has_texts:
        answer["targets"], listed = [], {each.token for each in found}
        for names, wanted, _ in pieces:
            for name, tokens, length in zip(names, wanted.tokens, wanted.lengths, strict=True):
                at = blocking.first_blocked(model, tokens[:length])
                token = None if at is None else int(tokens[at])
                text = None if token is None else targets.token_text(handle.tokenizer, token)
                answer["targets"].append({"name": name, "blocked_at": at, "token": text})
                if token is not None and token not in listed:  # it can lead, but is never likely
                    listed.add(token)
                    found.append(prover.certificate(token, temperature or 1))
    if out:
        details = survey.about(prover.ending) | {"question": question}
        details |= {"weights": handle.identity} if handle.files is None else {}
        files.Proofs(found, model.name, model.revision, temperature or 1, details).save(out)
    return answer


def _check_replaceable(out: Path, question: str, force: bool) -> None:
    if not files.holds_proofs(out):
        raise SeqreachError(f"{out} exists and is not a file of proofs, so it is kept")
    if not force and files.Proofs.load(out).details.get("question") != question:
        raise SeqreachError(
            f"{out} holds the proofs of another question, so it is kept: "
            "name another file, or replace it with --force"
        )
