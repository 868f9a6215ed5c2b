"""`export`: each witness as a PEFT prompt-tuning adapter."""

import json
from pathlib import Path

from safetensors.numpy import save_file

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.store import formats, mixed
from seqreach.store.witnesses import Witnesses


def export(witness: Path, folder: Path) -> Json:
    witnesses = Witnesses.load(witness)
    claims = [
        (int(rows[at]), part, int(at))
        for rows, part in mixed.parts(witnesses)
        for at in part.success.nonzero()[0]
    ]
    if not claims:
        raise SeqreachError(f"{witness} claims no success, so there is nothing to export")
    if "+" in witnesses.revision:
        raise SeqreachError(
            f"PEFT cannot put a prompt on the LoRA adapter {witnesses.model}: merge it first"
        )
    for row, part, _ in claims:
        if part.frame.before:
            raise SeqreachError(
                f"target {row} has text before its prompt (`before`, a chat template or BOS), "
                "which PEFT cannot express: it always puts the prompt first"
            )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SeqreachError(f"{folder} is not an empty folder, so it is kept")
    formats.check_writable(folder / "0/adapter_config.json")
    claims.sort(key=lambda claim: claim[0])
    adapters = [{"target": row} | _write(folder / str(row), part, at) for row, part, at in claims]
    return {"model": witnesses.model, "revision": witnesses.revision, "adapters": adapters}


def _write(folder: Path, witnesses: Witnesses, row: int) -> Json:
    (m, dim), given = witnesses.prompts[row].shape, witnesses.given
    config = {
        "peft_type": "PROMPT_TUNING",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": witnesses.model,
        "num_virtual_tokens": m,
        "token_dim": dim,
        "inference_mode": True,
    }
    formats.write_text(folder / "adapter_config.json", json.dumps(config, indent=1))
    with formats.atomic(folder / "adapter_model.safetensors") as scratch:
        save_file({"prompt_embeddings": witnesses.prompts[row].copy()}, scratch, {"format": "pt"})
    tokens = witnesses.tokens[row, : witnesses.claimed_lengths[row]].tolist()
    use = {"input_ids": [*witnesses.frame.after, *tokens[:given]], "emits": tokens[given:]}
    about = {"revision": witnesses.revision, "dtype": witnesses.dtype}
    formats.write_json(folder / "witness.json", about | use)
    return {"folder": str(folder), "m": m} | use
