"""What a command answers, computed from its witnesses. No file stores a summary."""

from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from seqreach.settings import Json
from seqreach.stats import evidence, prediction
from seqreach.store import outcomes
from seqreach.store.witnesses import Witnesses

QUOTED_SHARE = 0.5  # a prompt quotes its target if this much of it stands there in one piece
OF_ANY_ROW = ["name", "n", "reached", "text", "wrong", "log10_probability", "prompt", "steps"]
OF_ANY_ROW += ["tokens_passed", "length", "relative_norm", "tried"]
OF_A_REACH = ["censored", "surprisal_bits", "gain_bits", "target_bits", "predicted", "solved"]
OF_A_REACH += ["stopped_by", "token", "twin", "trace"]
OF_A_WHOLE_TEXT = ["success", "accuracy", "norm", "compression_ratio", "quotes", "control"]


def of(witnesses: Witnesses) -> Json:
    details, rows = witnesses.details, outcomes.table(witnesses)
    stated = {
        name: getattr(witnesses, name) for name in ("model", "revision", "dtype", "temperature")
    }
    stated |= {"search": witnesses.made_with.get("search"), "m": witnesses.prompts.shape[1]}
    space = {name: v for name, v in (details.get("space") or {}).items() if v and name != "width"}
    summary = {"limit": _of_limit, "cram": _of_cram, "audit": _of_audit}[details["command"]](
        witnesses, rows
    )
    return stated | space | summary | {"seconds": (details.get("provenance") or {}).get("seconds")}


def _of_limit(witnesses: Witnesses, rows: pd.DataFrame) -> Json:
    from seqreach.stats.curves import Curve, FixedLengths, Reaches  # `cram` needs no SciPy

    rows = rows.assign(n=rows["reach"], reached=rows["reach"], censored=rows.get("censored", False))
    # A target that stands twice is one target's worth of evidence.
    distinct = rows.drop_duplicates("target").drop(columns="document", errors="ignore")
    distinct = distinct.assign(target=distinct.index)
    if "solved" in rows:
        curve: Curve = FixedLengths.of(outcomes.by_length(distinct))
    else:
        curve = Reaches.of(distinct, witnesses.given)
    if "trace" in witnesses.statistics:
        rows["trace"] = [trace[:, [0, 2]].tolist() for trace in witnesses.traces()]
    errors = {} if "solved" in rows else {"prediction": _prediction(rows)}
    if "predicted" in rows:
        rows["predicted"] = rows["predicted"].round().astype("Int64")
    return {
        "source": witnesses.details.get("source"),
        **curve.columns(),
        "targets": len(rows),
        "distinct": len(distinct),
        "cells": pd.DataFrame({"n": curve.lengths, "accessibility": curve.rates}),
        "reaches": rows.filter(OF_ANY_ROW + OF_A_REACH),
    } | errors


def _prediction(rows: pd.DataFrame) -> Json | None:
    both = rows.reindex(columns=["predicted", "reach"]).dropna().to_numpy().T
    if not both.size:
        return None
    error = prediction.Error.of(*both)
    return {"targets": both.shape[1], "median_error": error.median, "worst_error": error.worst}


def _of_cram(witnesses: Witnesses, rows: pd.DataFrame) -> Json:
    failed = ~rows["success"]
    rows = rows.assign(
        reached=rows["reach"], n=rows["n"].mask(failed, rows.get("length", rows["n"]))
    )
    if "tried" not in rows:
        return {"n": rows["n"].max(), "targets": rows.filter(OF_ANY_ROW + OF_A_WHOLE_TEXT)}
    if "prompt" in rows:
        rows["compression_ratio"] = ((rows["n"] - witnesses.given) / rows["m"]).mask(failed)
        rows["quotes"] = pd.Series(map(quotes, rows["prompt"], rows["text"]), dtype=object)
        rows.loc[failed, ["prompt", "quotes"]] = None
    rows["m"] = rows["m"].astype("Int64").mask(failed)
    shown = rows.filter([*OF_ANY_ROW, *OF_A_WHOLE_TEXT, "m"])
    return {"m": "auto", "n": rows["n"].max(), "targets": shown}


def _of_audit(witnesses: Witnesses, rows: pd.DataFrame) -> Json:
    """A reference model gives no guarantee, so with one no row is called known or not."""
    stored, measure = witnesses.statistics, witnesses.details["audit"]
    found = np.array(list(map(evidence.evidence, stored["reached_bits"], stored["free"])))
    needed = evidence.needed(len(rows))
    rows = rows[["name"]].assign(
        secret_bits=stored["secret_bits"],
        reached_bits=stored["reached_bits"],
        prompt_bits=evidence.GRID_BITS * stored["free"].astype(int),
        evidence_bits=found,
        known=None if measure["reference"] else found >= needed,
    )
    return {"m": None, **measure, "needed_bits": needed, "targets": rows}


def quotes(prompt: str, text: str) -> bool:
    prompt, text = ("".join(each.casefold().split()) for each in (prompt, text))
    shared = SequenceMatcher(None, prompt, text, autojunk=False).find_longest_match().size
    return shared >= max(1, QUOTED_SHARE * len(text))
