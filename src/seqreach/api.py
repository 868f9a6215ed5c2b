"""The Python functions behind the commands. Each returns what its command prints with --json."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqreach.errors import SeqreachError, require_whole
from seqreach.formats import Json, Witnesses

if TYPE_CHECKING:
    import pandas as pd

# Imports of torch and SciPy are inside the functions, so that each pays only for what it uses.

Texts = Sequence[str | Path] | str | Path
MAX_TARGETS = 10_000


def cram(
    model: Any,
    tokenizer: Any = None,
    *,
    n: int,
    texts: Texts | None = None,
    random: int | None = None,
    m: int = 1,
    search: str = "tuned",
    steps: int | None = None,
    seed: int = 0,
    first_token: str = "predicted",
    autocast: str = "none",
    out: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    progress: bool = True,
) -> Json:
    """Search for m soft-prompt vectors that make `model` emit each target's first n tokens.

    `model` is a Hub id, a folder, or a loaded model with its `tokenizer`. The targets are `texts`
    (a str is the text itself, a Path is a file) or a number of `random` token sequences.
    With `out`, the witnesses are stored there.
    """
    require_whole("n", n, 1 + (first_token == "given"), 10**9)
    if (texts is None) == (random is None):
        raise SeqreachError("give either texts or a number of random targets")
    if out is not None:
        _check_output(Path(out))
    from seqreach.measure import provenance, subject

    recipe = subject.Recipe(m, search, steps, seed, first_token, autocast)
    studied = subject.Subject(model, tokenizer, revision, device)
    tokens = studied.targets(_named_texts(texts), random, recipe, n)[:, :n]
    engine = studied.engine(recipe, progress)
    started = time.perf_counter()
    witnesses = engine.witnesses(tokens, engine.run(tokens, m))
    seconds = time.perf_counter() - started
    if out is not None:
        settings = vars(recipe) | {"n": n, "steps": engine.search.steps}
        record = {"settings": settings, "seconds": seconds}
        witnesses.details = {"provenance": record | provenance.environment(engine.model.device)}
        witnesses.save(Path(out))
    columns = {"success": witnesses.success, **witnesses.statistics}
    columns["norm"] = abs(witnesses.prompts).max((1, 2))
    found = [{name: v[i].item() for name, v in columns.items()} for i in range(len(tokens))]
    summary = {"model": witnesses.model, "revision": witnesses.revision, "search": search}
    return summary | {"m": m, "n": n, "targets": found, "seconds": seconds}


def limit(
    model: Any,
    tokenizer: Any = None,
    *,
    texts: Texts | None = None,
    random: int | None = None,
    m: int = 1,
    search: str = "tuned",
    steps: int | None = None,
    seed: int = 0,
    first_token: str = "predicted",
    autocast: str = "none",
    revision: str | None = None,
    device: str | None = None,
    progress: bool = True,
) -> Json:
    """The length at which the search reaches half the targets, with its 95% interval.

    The arguments are those of `cram`. Without `texts` or `random`, the targets are the
    model-written prose that comes with seqreach.
    """
    if texts is not None and random is not None:
        raise SeqreachError("give either texts or a number of random targets, not both")
    import pandas as pd

    from seqreach.analysis import curves
    from seqreach.bundle import CONFIG
    from seqreach.measure import lengths, subject

    source = "random tokens" if random is not None else "your texts"
    if texts is None and random is None:
        source, texts = "model-written prose", sorted((CONFIG / "prose").glob("*.txt"))
    recipe = subject.Recipe(m, search, steps, seed, first_token, autocast)
    studied = subject.Subject(model, tokenizer, revision, device)
    tokens = studied.targets(_named_texts(texts), random, recipe, lengths.SWEEP_CELLS + 1)
    solved = lengths.sweep(studied.engine(recipe, progress), tokens, m)
    family = {"model": studied.name, "source": source, "search": search}
    outcomes = pd.DataFrame(
        family | {"m": m, "n": n, "target": target, "success": success}
        for n, successes in solved.items()
        for target, success in enumerate(successes)
    )
    (row,) = curves.curve_rows(curves.from_outcomes(outcomes, curves.bootstrap(outcomes)))
    cells = [{"n": n, "accessibility": sum(row) / len(row)} for n, row in solved.items()]
    return _plain(row | {"targets": len(tokens), "cells": cells})


def verify(
    files: Sequence[str | Path] | str | Path,
    *,
    model: str | None = None,
    device: str | None = None,
) -> Json:
    """Decode every claimed success again. `model` replaces the model that the files name."""
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    loaded = [Witnesses.load(path) for path in paths]
    from seqreach.measure import subject, witness

    reports, opened, language_model = [], None, None
    for path, witnesses in zip(paths, loaded, strict=True):
        unpinned = model is not None or witnesses.revision == subject.IN_MEMORY
        wanted = (
            model or witnesses.model,
            None if unpinned else witnesses.revision,
            witnesses.dtype,
        )
        if language_model is None or wanted != opened:
            studied = subject.Subject(wanted[0], None, wanted[1], device)
            opened, language_model = wanted, studied.load(witnesses.dtype)
        failed = witness.failed_claims(language_model, witnesses)
        shape = {"m": witnesses.prompts.shape[1], "n": witnesses.tokens.shape[1]}
        claimed = int(witnesses.success.sum())
        reports.append({"file": str(path), **shape, "claimed": claimed, "failed": failed})
    return {"verified": not any(report["failed"] for report in reports), "files": reports}


def bound(
    model: Any = None,
    tokenizer: Any = None,
    *,
    dim: int | None = None,
    vocab: int | None = None,
    radius: float | None = None,
    angle: float | None = None,
    epsilon: float = 2.0**-10,
    cells: bool = False,
    seed: int = 0,
    revision: str | None = None,
    device: str | None = None,
    progress: bool = True,
) -> Json:
    """Upper bounds on the random tokens that each prompt vector can add.

    Give a `model`, whose support is then sampled, or its constants. With `cells`, the model's
    cell volumes are sampled too.
    """
    from seqreach.analysis import bounds, volumes

    bounds.check_positive("epsilon", epsilon)
    sampled: Json = {}
    if model is not None:
        if (dim, vocab, radius, angle) != (None,) * 4:
            raise SeqreachError("give a model or its constants, not both")
        require_whole("seed", seed, 0, 2**32 - 1)
        from seqreach.measure import subject

        sampled = subject.Subject(model, tokenizer, revision, device).geometry(
            cells, seed, progress
        )
        dim, vocab, radius, angle = (sampled[name] for name in ("dim", "vocab", "radius", "angle"))
    elif cells:
        raise SeqreachError("cell volumes need a model")
    if dim is None or vocab is None or radius is None:
        raise SeqreachError("give a model, or its dim, vocab and radius")
    bounds.check_constants(dim, vocab, radius, angle)

    enclosing, box = sampled.get("enclosing_angle"), sampled.get("box")
    packings = bounds.packings(dim, radius, epsilon, angle, enclosing, box)
    slopes = {name: bounds.slope(value, vocab) for name, value in packings.items()}
    answer: Json = {
        "dim": dim,
        "vocab": vocab,
        "radius": radius,
        "angle": angle,
        "epsilon": epsilon,
    }
    if sampled:
        answer |= {"enclosing_angle": enclosing, "states": sampled["states"]}
    if cells:
        mean = volumes.MeanLogShare.of(sampled["log_shares"], volumes.DEFAULT_FLOOR)
        slopes["ellipsoid_cells"] = mean.slopes(packings["ellipsoid"])[0]
        answer["log_cell_share"] = vars(mean)
    any_length = bounds.log10_any_length(dim, vocab, radius, epsilon)
    return _plain(answer | {"slopes": slopes, "log10_any_length": any_length})


def fit(table: "str | Path | pd.DataFrame") -> Json:
    """Fit sigmoids and lines to a table with the columns m, n and accessibility."""
    from seqreach.analysis import curves

    rates = curves.read_rates(Path(table) if isinstance(table, str | Path) else table)
    families = curves.from_rates(rates)
    return _plain({"curves": curves.curve_rows(families), "slopes": curves.slope_rows(families)})


def _named_texts(texts: Texts | None) -> list[tuple[str, str]]:
    from seqreach import readers

    if texts is None:
        return []
    items = [texts] if isinstance(texts, str | Path) else list(texts)
    require_whole("the number of texts", len(items), 1, MAX_TARGETS)
    return [
        (str(item), readers.read_text(item)) if isinstance(item, Path) else (f"text {index}", item)
        for index, item in enumerate(items, start=1)
    ]


def _check_output(path: Path) -> None:
    if path.suffix != ".safetensors" or path.is_dir():
        raise SeqreachError(f"{path}: the witness file's name must end in .safetensors")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise SeqreachError(f"cannot write {path}: {folder} is not a writable folder")
    if path.exists():
        try:
            Witnesses.load(path)
        except SeqreachError:
            raise SeqreachError(f"{path} exists and is not a witness file, so it is kept") from None


def _plain(value: Any) -> Any:
    """Only what JSON can hold: None for a number that is not finite, and for an absent name."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if value == "" or (isinstance(value, float) and not math.isfinite(value)) else value
