"""`compare`: pair the targets of two witness files by their content."""

from pathlib import Path

import numpy as np
import pandas as pd

from seqreach.errors import SeqreachError
from seqreach.render import style
from seqreach.render.settings import Figures
from seqreach.settings import Json
from seqreach.stages.cramming import pairs as pairing
from seqreach.stages.frame import migrations
from seqreach.store import formats
from seqreach.store.witnesses import Witnesses


def compare(a: Path, b: Path, figure: str | Path | None) -> Json:
    if figure is not None and Path(figure).suffix.lower() not in (".pdf", ".png", ".svg"):
        raise SeqreachError(f"{figure}: the figure's name must end in .pdf, .png or .svg")
    sides = {"a": _load(a), "b": _load(b)}
    if any("content" not in side.statistics for side in sides.values()):
        migrations.identify_by_openings(list(sides.values()))
    pairs, unit = pairing.paired(*map(_reaches, sides.values()))
    if pairs.empty:
        raise SeqreachError(
            f"{a} and {b} have no target in common: give both the same texts and whitespace, "
            "or --random with the same seed and tokenizer"
        )
    about = {
        name: {"file": str(path)} | _about(sides[name]) | {"mean": pairs[name].mean()}
        for name, path in zip(sides, (a, b), strict=True)
    }
    if figure is not None:
        with style.applied(Figures(width=3.5)), formats.atomic(Path(figure)) as scratch:
            drawn, (ax,) = style.grid(1, height=3.4)
            pairing.draw(ax, pairs, unit, f"A: {a.stem}", f"B: {b.stem}", style.look(0))
            drawn.savefig(scratch, format=Path(figure).suffix[1:].lower())
    return pairing.summary(pairs, unit) | about


def _load(path: Path) -> Witnesses:
    witnesses = Witnesses.load(path)
    is_of_cram = "accuracy" in witnesses.statistics and "censored" not in witnesses.statistics
    if witnesses.lengths is None or is_of_cram:
        raise SeqreachError(f"{path} holds no reaches: make it with `seqreach limit --out`")
    return witnesses


def _reaches(witnesses: Witnesses) -> pd.DataFrame:
    known = witnesses.statistics
    return pd.DataFrame(
        {
            "reach": np.maximum(witnesses.claimed_lengths - witnesses.given, 0),
            "censored": known.get("censored", False),
            "tokenizer": witnesses.details["tokenizer"],
            "document": witnesses.details.get("documents"),
        }
        | {name: known[name] for name in ("content", "characters")}
    )


def _about(witnesses: Witnesses) -> dict[str, object]:
    """What it is, and what all of its targets cost."""
    made, known = witnesses.details.get("provenance", {}), witnesses.statistics
    return {
        "model": witnesses.model,
        "search": made.get("settings", {}).get("search"),
        "m": witnesses.prompts.shape[1],
        "targets": len(witnesses.success),
        "steps": known["steps"].sum() if "steps" in known else None,
        "tokens_passed": known["passed"].sum() if "passed" in known else None,
        "seconds": made.get("seconds"),
    }
