"""`fit`: curves and slopes, from a table or from results. Other questions get other curves."""

from pathlib import Path

import pandas as pd

from seqreach.commands.results import Result, decoding
from seqreach.errors import SeqreachError
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.stats import families, observations
from seqreach.store.formats import short_hash

SAID_ANYWAY = {"m", "model", "search", "dtype", "temperature"}


def of_table(table: str | Path | pd.DataFrame, encoding: str | None) -> Json:
    return _answer(families.of_table(observations.read(table, encoding)))


def of_results(results: list[Result]) -> Json:
    questions = [r.question for r in results if r.question and r["m"] not in ("auto", None)]
    if not 0 < len(questions) == len(results):
        raise SeqreachError("only results with targets and one m can be fitted")
    tables: dict[tuple[str, ...], list[pd.DataFrame]] = {}
    cued = set()
    for result, question in zip(results, questions, strict=True):
        family = _family(result, question, list(zip(results, questions, strict=True)))
        named = dict(zip(families.FAMILY, family, strict=True))
        tables.setdefault(family, []).append(result.own_table.assign(**named))
        cued |= {family[2]} if question.setup.given else set()
    found: families.Families = {}
    for own in tables.values():
        found |= families.of_table(observations.read(pd.concat(own, ignore_index=True)), cued)
    return _answer(found)


def _family(
    result: Result, question: Question, every: list[tuple[Result, Question]]
) -> tuple[str, str, str]:
    """Its model, source and search, each named so that it differs wherever the questions do."""
    model, search = result["model"], [result.get("search") or "predicted"]
    if any(r["model"] == model and q.model != question.model for r, q in every):
        model += f" at {question.model[:16]}"
    if len({decoding(each) for each, _ in every}) > 1:
        search.append(decoding(result))
    rivals = [q for r, q in every if r.get("search") == result.get("search")]
    names = dict.fromkeys(name for other in rivals for name in rivals[0].differences(other))
    search += question.told([name for name in names if name not in SAID_ANYWAY])
    if len({each.command for each, _ in every if each.get("search") == result.get("search")}) > 1:
        search.append(result.command)
    is_mixed = len({_source(*each) for each in every}) > 1
    return model, _source(result, question) * is_mixed, ", ".join(search)


def _source(result: Result, question: Question) -> str:
    """The contexts that a table gave its rows belong to the targets, and not to the question."""
    shared, name = question.setup.context, result.get("source") or "other targets"
    own = {
        (
            each.get("before", "").removeprefix(shared.before),
            each.get("after", "").removesuffix(shared.after),
        )
        for each in result.contexts
    }
    return name if own == {("", "")} else f"{name}, with the contexts {short_hash(sorted(own))[:4]}"


def _answer(found: families.Families) -> Json:
    return {"curves": families.curve_rows(found), "slopes": families.slope_rows(found)}
