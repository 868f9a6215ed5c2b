"""`compare`: pair the targets of two witness files by their content."""

import io
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach.analysis import pairs as pairing
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError
from seqreach.lm.handle import ModelHandle
from seqreach.render import style
from seqreach.render.settings import Figures
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.store import formats, outcomes
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets


def compare(a: Result, b: Result, figure: str | Path | None) -> Json:
    if figure is not None and Path(figure).suffix.lower() not in (".pdf", ".png", ".svg"):
        raise SeqreachError(f"{figure}: the figure's name must end in .pdf, .png or .svg")
    names = {side: str(each.path or side.upper()) for side, each in [("a", a), ("b", b)]}
    sides = {"a": _grown(a, names["a"]), "b": _grown(b, names["b"])}
    differences = Question.of(sides["a"]).differences(Question.of(sides["b"]))
    if "end" in differences:
        raise SeqreachError("only one side's targets must also stop (--end), so they differ")
    if any("content" not in side.statistics for side in sides.values()):
        _identify_by_openings(list(sides.values()))
    pairs, unit = pairing.paired(*map(_reaches, sides.values()))
    if pairs.empty:
        raise SeqreachError(
            f"{' and '.join(names.values())} have no target in common: give both the same texts, "
            "context and whitespace, "
            "or --random with the same seed and tokenizer"
        )
    about = {
        side: {"file": names[side]} | _about(result) | {"mean": pairs[side].mean()}
        for side, result in [("a", a), ("b", b)]
    }
    if figure is not None:
        with style.applied(Figures(width=3.5)), io.BytesIO() as image:
            drawn, (ax,) = style.grid(1, height=3.4)
            first, second = (each.path.stem if each.path else each.title for each in (a, b))
            pairing.draw(ax, pairs, unit, f"A: {first}", f"B: {second}", style.look(0))
            drawn.savefig(image, format=Path(figure).suffix[1:].lower())
            formats.write_bytes(Path(figure), image.getvalue())
    return pairing.summary(pairs, unit) | about | {"differences": differences}


def _grown(result: Result, name: str) -> Witnesses:
    if result.command != "limit":
        raise SeqreachError(f"{name} holds no reaches: make it with `seqreach limit`")
    return deepcopy(result.witnesses)  # older files get what they lack


def _reaches(witnesses: Witnesses) -> pd.DataFrame:
    rows = outcomes.table(witnesses)
    # A target that stands twice is one target's worth. Openings alone cannot show that.
    rows = rows if rows["content"].dtype != np.int64 else rows.drop_duplicates("target")
    return rows.assign(
        reach=(rows["reach"] - witnesses.given).clip(lower=0),
        censored=rows.get("censored", False),
        tokenizer=witnesses.details.get("tokenizer"),
        document=rows.get("document"),
        content=rows["target"],
    )


def _about(result: Result) -> dict[str, object]:
    """What it is, and what all of its targets cost."""
    work = result.own_table.reindex(columns=["steps", "tokens_passed"]).sum(min_count=1)
    about = {name: result[name] for name in ("model", "search", "dtype", "temperature", "m")}
    return about | {
        "targets": len(result.rows),
        **work.astype("Int64"),
        "seconds": result["seconds"],
    }


def _identify_by_openings(sides: list[Witnesses]) -> None:
    """Format 2 kept no hash of a target, so the text of the tokens that it kept stands in."""
    openings = []
    for side in sides:
        tokenizer = ModelHandle.named_in_file(side.model, side.revision).tokenizer
        lengths = side.claimed_lengths
        ends = np.where(side.statistics.get("censored", False), lengths, side.tokens.shape[1])
        kept = (row[:end] for row, end in zip(side.tokens, ends, strict=True))
        texts = (tokenizer.decode(row, skip_special_tokens=True) for row in kept)
        openings.append([text.strip().rstrip("\ufffd") for text in texts])
        reached = (row[side.given : n] for row, n in zip(side.tokens, lengths, strict=True))
        side.statistics["characters"] = np.array(
            [targets.characters(tokenizer, r) for r in reached]
        )
        side.details["tokenizer"] = targets.tokenizer_id(tokenizer)
    for number, (side, own) in enumerate(zip(sides, openings, strict=True)):
        shared = [
            [
                min(text, other, key=len)
                for other in openings[1 - number]
                if _begin_alike(text, other)
            ]
            for text in own
        ]
        side.statistics["content"] = np.array(
            [max(texts, key=len, default=f"\0{number}") for texts in shared], dtype=object
        )


def _begin_alike(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
