"""`export`: each witness as a PEFT prompt-tuning adapter."""

import json
import re
from collections import Counter
from pathlib import Path

from safetensors.numpy import save

from seqreach.commands.results import Result
from seqreach.errors import SeqreachError, warn
from seqreach.lm import hub
from seqreach.settings import Json
from seqreach.store import formats, mixed
from seqreach.store.witnesses import Witnesses

# The keys of a generation config that do not count from the end of the input.
ANYWHERE = {"repetition_penalty", "no_repeat_ngram_size", "suppress_tokens", "bad_words_ids"}


def export(result: Result, folder: Path) -> Json:
    witnesses = result.witnesses
    if result.command == "audit":
        raise SeqreachError("an audit's prompts are evidence, and cannot be exported as adapters")
    claims = [
        (int(rows[at]), part, int(at))
        for rows, part in mixed.parts(witnesses)
        for at in part.success.nonzero()[0]
    ]
    if not claims:
        raise SeqreachError(
            f"{result.path or 'the result'} claims no success, so there is nothing to export"
        )
    if "+" in witnesses.revision or witnesses.details.get("has_adapter"):
        raise SeqreachError(
            f"PEFT cannot put a prompt on the LoRA adapter {witnesses.model}: merge it first"
        )
    keys = set(witnesses.details.get("rules") or ())
    for row, part, _ in claims:
        # PEFT hides a typed prompt's ids from a penalty, and a first token as input shifts them.
        if unsafe := keys if part.typed else set() if part.frame.after else keys - ANYWHERE:
            raise SeqreachError(
                f"the model's own {min(unsafe)} would act otherwise on target {row} in PEFT: "
                "search for vectors, with some text after them (--after)"
            )
        if part.frame.before:
            raise SeqreachError(
                f"target {row} has text before its prompt (`before`, a chat template or BOS), "
                "and PEFT always puts the prompt first: search with --prompt-first"
            )
    short = {row for row, part, at in claims if part.claimed_lengths[at] <= _given(part)}
    cause = "PEFT needs the first token as its input: search with some text after it (--after)"
    if len(short) == len(claims):
        raise SeqreachError(f"no prompt reaches more than one token, and {cause}")
    if short:
        warn(f"{len(short)} prompts are left out. They reach one token, and {cause}")
    claims = [claim for claim in claims if claim[0] not in short]
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SeqreachError(f"{folder} is not an empty folder, so it is kept")
    formats.check_writable(folder / "0/adapter_config.json")
    claims.sort(key=lambda claim: claim[0])
    names = _folder_names(witnesses)
    with formats.atomic_folder(folder) as scratch:
        adapters = [
            {"target": row, "folder": str(folder / names[row])}
            | _write(scratch / names[row], part, at)
            for row, part, at in claims
        ]
    stated = ("model", "revision", "dtype", "temperature")
    return {name: getattr(witnesses, name) for name in stated} | {"adapters": adapters}


def _given(witnesses: Witnesses) -> int:
    """`generate` needs an input. With no context, that is the text's first token."""
    return witnesses.given if witnesses.frame.after else 1


def _folder_names(witnesses: Witnesses) -> list[str]:
    """Each row's own name, as far as a folder can have it, or else its number."""
    numbers = list(map(str, range(len(witnesses.success))))
    names = [
        re.sub(r"[^\w-]+", "_", name).strip("_-")[:60]
        for name in witnesses.details.get("labels", numbers)
    ]
    counts = Counter(name.casefold() for name in names)
    return [
        name if name and counts[name.casefold()] == 1 else f"{name or 'row'}.{number}"
        for name, number in zip(names, numbers, strict=True)
    ]


def _write(folder: Path, witnesses: Witnesses, row: int) -> Json:
    (m, dim), given = witnesses.prompts[row].shape, _given(witnesses)
    config = {
        "peft_type": "PROMPT_TUNING",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": hub.shared_name(witnesses.model, witnesses.revision),
        "num_virtual_tokens": m,
        "token_dim": dim,
        "inference_mode": True,
    }
    if re.fullmatch("[0-9a-f]{40}", witnesses.revision):
        config["revision"] = witnesses.revision
    formats.write_text(folder / "adapter_config.json", json.dumps(config, indent=1))
    weights = save({"prompt_embeddings": witnesses.prompts[row].copy()}, {"format": "pt"})
    formats.write_bytes(folder / "adapter_model.safetensors", weights)
    tokens = witnesses.tokens[row, : witnesses.claimed_lengths[row]].tolist()
    use = {"input_ids": [*witnesses.frame.after, *tokens[:given]], "emits": tokens[given:]}
    about = {name: getattr(witnesses, name) for name in ("revision", "dtype", "temperature")}
    formats.write_json(folder / "witness.json", about | use)
    return {"m": m} | use
