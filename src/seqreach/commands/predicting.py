"""`predict`: each text's reach from its surprisal, with no search."""

import math
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd

from seqreach.commands.request import Request
from seqreach.commands.results import Result
from seqreach.libraries import Tokenizer
from seqreach.lm.devices import exact_arithmetic
from seqreach.progress import bar
from seqreach.search import budget
from seqreach.stats.curves import Reaches
from seqreach.stats.prediction import reach_within
from seqreach.store import formats
from seqreach.store.witnesses import identity
from seqreach.texts import targets

DARKEST = 15  # coordinates, about what a uniform token costs
PAGE = """<!doctype html>
<meta charset="utf-8"><title>Predicted reach</title>
<style>
body {{ font: 16px/1.6 sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em }}
.text {{ white-space: pre-wrap }} .end {{ border-left: 3px solid #0072b2 }}
</style>
<h1>{title}</h1>
<p>A darker token uses up more of the prompt's coordinates. The blue bar marks the predicted reach,
which is an estimate and not a bound.</p>
{texts}
"""


@exact_arithmetic()
def predict(request: Request) -> Result:
    html, identities = request.output.html, []
    groups, tokenizer, m = request.groups(1), request.handle.tokenizer, request.setup.m
    reaches, shaded, coordinates = [], [], m * request.model.dim
    total = sum(len(group.names) for group in groups)
    with bar("predicting", request.output.progress, total=total, unit="target") as shown:
        for names, wanted, context in groups:
            model = request.model.within(request.frame(context))
            for name, tokens, length in zip(names, wanted.tokens, wanted.lengths, strict=True):
                content = targets.content(tokenizer, tokens[:length])
                identities.append(identity(content, context.plain()))
                # No m gives the whole of a text that does not fit, so its end is not needed.
                fits = length < targets.MAX_TOKENS and length <= model.room(1)
                tokens = tokens[: min(length, model.room(1))]
                costs = budget.costs(model, tokenizer, tokens, None if fits else coordinates)
                longest = min(length, model.room(m))
                n, needed = (
                    min(reach_within(costs, coordinates), longest),
                    _needed(costs, model.dim),
                )
                row = {"name": name, "n": n, "censored": n == longest, "tokens": length}
                bits = budget.bits_of(model, costs).sum() if fits else math.nan
                row |= {"length": length, "target_bits": bits}
                reaches.append(
                    row | {"m_needed": needed if fits and length <= model.room(needed) else None}
                )
                if html is not None:
                    shaded.append(_shaded(tokenizer, name, tokens, costs, n))
                shown.update()

    rows = pd.DataFrame(reaches).astype({"m_needed": "Int64"})
    if html is not None:
        title = escape(f"{model.name}, m = {m}")
        formats.write_text(Path(html), PAGE.format(title=title, texts="\n".join(shaded)))
    distinct = rows[~pd.Series(identities).duplicated()]
    curve = Reaches.of(distinct.assign(target=distinct.index, reach=distinct["n"])).columns()
    heading = {"model": model.name, "revision": model.revision, "m": m, "source": request.source}
    heading |= {"dtype": model.dtype_name, "temperature": model.temperature}
    summary = {name: curve[name] for name in ("n50", "status", "shortest", "longest")}
    values = heading | summary | {"distinct": len(distinct), "reaches": rows}
    result = Result("predict", values, request.question, identities)
    result.contexts = [group.context.plain() for group in groups]
    return request.deliver(result)


def _needed(costs: np.ndarray, dim: int) -> int:
    return max(1, math.ceil(costs.sum() / dim))


def _shaded(tokenizer: Tokenizer, name: str, tokens: np.ndarray, costs: np.ndarray, n: int) -> str:
    spans, first = [], 0
    for stop in range(1, len(costs) + 1):
        # The token before keeps a leading space, and a character may take several tokens.
        lead = targets.decode(tokenizer, tokens[max(first - 1, 0) : first])
        text = targets.decode(tokenizer, tokens[max(first - 1, 0) : stop])
        if text.endswith("\ufffd") and stop < min(len(costs), first + 4):
            continue
        text = (
            targets.decode(tokenizer, tokens[first:stop]) if "\ufffd" in lead else text[len(lead) :]
        )
        cost, end = costs[first:stop].sum(), ' class="end"' if first <= n < stop else ""
        colour = f"rgba(213, 94, 0, {0.7 * min(1, cost / DARKEST):.2f})"
        spans.append(
            f'<span{end} title="{cost:.1f}" style="background: {colour}">{escape(text)}</span>'
        )
        first = stop
    rest = escape(targets.decode(tokenizer, tokens[len(costs) :]))
    return f'<h2>{escape(name)}: {n} tokens</h2>\n<p class="text">{"".join(spans)}{rest}</p>'
