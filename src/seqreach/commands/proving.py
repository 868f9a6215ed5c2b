"""`prove`: limits on the lead of tokens, whatever the prompt, and where they block given texts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from seqreach.commands.request import Request
from seqreach.errors import SeqreachError
from seqreach.libraries import Tokenizer
from seqreach.lm.devices import exact_arithmetic
from seqreach.lm.model import LanguageModel
from seqreach.proofs import ending, files, rounding, survey
from seqreach.proofs.certificates import Certificate
from seqreach.proofs.prover import Prover
from seqreach.search import blocking, leads
from seqreach.settings import Json
from seqreach.stats import bounds
from seqreach.texts import targets

# The arithmetic and the decoding under which each field of the answer is true.
HOLDS_FOR = {
    "never_wins": "exact arithmetic, greedy decoding",
    "never_wins_in": "those dtypes, greedy decoding",
    "most_lead": "exact arithmetic",
    "most_probability": "exact arithmetic, sampling from all tokens, with top_k=0 and no other cut",
    "n50_any_prompt": "exact arithmetic, wins by a lead of 0.001",
    "blocked_at": "exact arithmetic, wins by a lead of 0.001, the text's own token ids",
}


@exact_arithmetic()
def prove(request: Request) -> Json:
    output, handle, question = request.output, request.handle, request.question.key
    temperature, out = request.setup.temperature, output.out and Path(output.out)
    if out and out.exists():
        _check_replaceable(out, question, output.force)
    has_texts = request.source in ("your table", "your texts")
    groups, model = request.groups(1) if has_texts else [], request.model
    prover = blocking.prover_of(model) or Prover(ending.of(model))  # which refuses by name
    found = survey.certificates(model, prover, temperature or 1, output.progress)
    ordinary = targets.ordinary_tokens(handle.tokenizer, model.vocab)
    blocked = [each.token for each in found if each.most_lead < leads.LEAST_LEAD]
    answer: Json = {"model": model.name, "revision": model.revision, "temperature": temperature}
    answer["holds_for"] = HOLDS_FOR
    answer["caveats"] = [
        f"its own {key}={value} changes the logits, so nothing is proved"
        for key, value in model.generation.settings.items()
    ]
    answer["n50_any_prompt"] = bounds.n50_ceiling(np.isin(ordinary, blocked).mean())
    # In half precision an adapter stays unmerged, and rounds on its own.
    has_adapter = handle.adapted_layers or (handle.files and handle.files.adapter)
    dtypes = rounding.PRECISIONS[:1] if has_adapter else rounding.PRECISIONS
    answer["tokens"] = [_about(handle.tokenizer, prover.ending, dtypes, each) for each in found]
    if has_texts:
        answer["targets"] = [
            {"name": name} | _first_blocked(model, handle.tokenizer, tokens[:length])
            for names, wanted, _ in groups
            for name, tokens, length in zip(names, wanted.tokens, wanted.lengths, strict=True)
        ]
    if out:
        details = survey.about(model, prover.ending) | {"question": question}
        details |= {"weights": handle.identity} if handle.files is None else {}
        files.Proofs(found, model.name, model.revision, temperature or 1, details).save(out)
    return answer


def _about(
    tokenizer: Tokenizer,
    end: ending.Ending,
    dtypes: Sequence[torch.dtype],
    certificate: Certificate,
) -> Json:
    token, mixture = certificate.token, certificate.for_lead
    safe = (each for each in dtypes if rounding.never_wins(end, token, mixture, each))
    about = {"id": token, "text": targets.token_text(tokenizer, token)}
    stated = {name: getattr(certificate, name) for name in files.STATED}
    return about | stated | {"never_wins_in": [str(each).removeprefix("torch.") for each in safe]}


def _first_blocked(model: LanguageModel, tokenizer: Tokenizer, tokens: np.ndarray) -> Json:
    if (at := blocking.first_blocked(model, tokens)) is None:
        return dict.fromkeys(["blocked_at", "token", "token_id"])
    token = int(tokens[at])
    return {"blocked_at": at, "token": targets.token_text(tokenizer, token), "token_id": token}


def _check_replaceable(out: Path, question: str, force: bool) -> None:
    if not files.holds_proofs(out):
        raise SeqreachError(f"{out} exists and is not a file of proofs, so it is kept")
    if not force and files.Proofs.load(out).details.get("question") != question:
        raise SeqreachError(
            f"{out} holds the proofs of another question, so it is kept: "
            "name another file, or replace it with --force"
        )
