"""What `limit`, `cram`, `audit` and `predict` print: a sentence first, and then the rows."""

from collections import Counter

from seqreach.commands.results import Result
from seqreach.commands.terminal import (
    blocks,
    counted,
    excerpt,
    paragraph,
    quoted,
    rounded,
    shown,
    table,
)
from seqreach.settings import Json

MORE_STEPS, MORE_VECTORS = "--steps auto may go further", "a larger -m may go further"
# By `stopped_by`: its words in the table, and its sentence.
STOPS = {
    "text": ("the text", "The text ended first; a longer one would show how far a prompt can go."),
    "window": ("the window", "The model's window is full, so no prompt of this size goes further."),
    "proof": ("a proof", "No prompt at all makes the model emit the next token{token}."),
    "lead": ("a near tie", "No such prompt lets the next token{token} win by a safe margin."),
    "token": (
        "a hard token",
        "The search stuck at a hard token{token}; another --seed may pass it.",
    ),
    "levelled": ("a plateau", f"More steps had stopped helping; {MORE_VECTORS}."),
    "effort": ("the steps", "The steps ran out; {more}."),
}


def limit(result: Result) -> str:
    rows = result.rows
    cells = [
        {"name": row["name"], "reach": row["n"], "of": row.get("length")}
        | ({"ended by": STOPS[row["stopped_by"]][0]} if "stopped_by" in row else {})
        for row in rows
    ]
    return blocks(
        paragraph(_how_far(result), _why(result)),
        _rows(result, cells),
        paragraph(f"{shown(result.title)}; {result['source']}."),
    )


def _how_far(result: Result) -> str:
    rows = result.rows
    reaches, lengths = (_span([row[name] for row in rows]) for name in ("n", "length"))
    if len(rows) == 1:
        return f"Reached {reaches} of {counted(rows[0]['length'], 'token')}."
    every = f"The {len(rows)} targets reached {reaches} of their {lengths} tokens."
    if result["distinct"] == 1 or result["status"] != "crossed":
        return every
    half = f"About half of such texts reach {n50(result)} (n50; 95% interval {interval(result)})."
    return f"{every} {half}"


def _why(result: Result) -> str:
    """Of the commonest stop."""
    rows = result.rows
    if "stopped_by" not in rows[0]:
        return "This search tries only a few lengths; --search grow finds each reach."
    ((cause, count),) = Counter(row["stopped_by"] for row in rows).most_common(1)
    tokens = {row.get("token") for row in rows if row["stopped_by"] == cause}
    token = tokens.pop() if len(tokens) == 1 else None
    is_auto = result.question and result.question.recipe and result.question.recipe.steps == "auto"
    sentence = STOPS[cause][1].format(
        token="" if token is None else f" ({quoted(token)})",
        more=MORE_VECTORS if is_auto else MORE_STEPS,
    )
    return sentence if count == len(rows) else f"For {count}, {sentence[0].lower()}{sentence[1:]}"


def cram(result: Result) -> str:
    rows, is_auto = result.rows, result["m"] == "auto"
    solved = sum(row["success"] for row in rows)
    sentences = [f"Reached {solved} of {counted(len(rows), 'target')} in whole."]
    if len(rows) == 1:
        sentences = [f"Reached {rows[0]['reached']} of {counted(rows[0]['n'], 'token')}."]
    if is_auto and solved:
        sizes = _span([row["m"] for row in rows if row["success"]])
        sentences.append(
            f"The smallest m found was {sizes}. That is an upper limit: the search may have missed "
            "a smaller prompt."
        )
    if solved < len(rows):
        more = "more --steps" if is_auto else "more --steps or a larger -m"
        sentences.append(f"A failed search does not show that no prompt exists; try {more}.")
    cells = [{"name": row["name"], "reach": row["reached"], "of": row["n"]} for row in rows]
    for own, row in zip(cells, rows, strict=True):
        own |= {"m": row["m"]} if is_auto else {}
        if "quotes" in row:
            control = row["control"] and "{found} of {of}".format(**row["control"])
            own |= {"ratio": row["compression_ratio"], "quotes": row["quotes"], "control": control}
    about_typed = (
        "The ratio is the text's tokens over the prompt's. A prompt that quotes its text shows "
        "copying, not memory. The control says how often this search found prompts of m - 1 "
        "tokens that were known to exist."
    )
    return blocks(
        paragraph(*sentences),
        _rows(result, cells),
        paragraph(about_typed * ("quotes" in rows[0])),
        paragraph(f"{shown(result.title)}; {result['seconds']:.1f} s of search."),
    )


def _rows(result: Result, cells: list[Json]) -> str:
    """A typed prompt is shown whole, to be pasted. So is the text of a single target."""
    rows, lines = result.rows, []
    is_typed = any(row.get("prompt") is not None for row in rows)
    for own, row in zip(cells, rows, strict=True):
        if not is_typed and row.get("relative_norm") is not None:
            own["prompt size"] = f"{row['relative_norm']:.3g}"
        own["emitted"] = excerpt(row["text"])
        if row.get("prompt") is not None:
            lines.append(f"The prompt for {shown(row['name'])}: {quoted(row['prompt'])}")
    if len(rows) > 1:
        return blocks(table(cells, cut="emitted"), "\n".join(lines))
    lines.append(f"It emits: {cells[0].pop('emitted')}")
    lines += [paragraph(first_wrong(wrong))] if (wrong := rows[0].get("wrong")) else []
    return blocks(table(cells), "\n".join(lines))


def first_wrong(wrong: Json) -> str:
    expected, got = quoted(wrong["expected"]), quoted(wrong["got"])
    came = "wins by too little to count" if expected == got else f"came out as {got}"
    return f"Token {wrong['position']}, {expected}, {came}."


def audit(result: Result) -> str:
    rows, needed = result.rows, result["needed_bits"]
    if result["reference"]:
        most = max(row["evidence_bits"] for row in rows)
        verdict = (
            f"The strongest evidence is {most:.1f} bits. It holds only as far as "
            f"{shown(result['reference'])} describes such texts, so no row is called known."
        )
    else:
        verdict = (
            f"The model knows {sum(row['known'] for row in rows)} of "
            f"{counted(len(rows), 'secret')}. A secret counts as known from {needed:.1f} bits of "
            "evidence, so at most one audit in 100 raises a false alarm."
        )
    titles = {"secret": "secret_bits", "came out": "reached_bits", "prompt": "prompt_bits"}
    cells = [
        {"name": row["name"]}
        | {title: f"{row[name]:.0f}" for title, name in titles.items()}
        | {"evidence": f"{row['evidence_bits']:.1f}"}
        | ({} if row["known"] is None else {"known": row["known"]})
        for row in rows
    ]
    caution = "Little evidence does not show that a secret is forgotten; more --steps may find it."
    return blocks(
        paragraph(verdict, "" if all(row["known"] for row in rows) else caution),
        table(cells),
        paragraph(f"All numbers are bits. {shown(result.title)}."),
    )


def predict(result: Result) -> str:
    caution = "This is an estimate, not a bound; limit measures it."
    if "reaches" not in result:
        return paragraph(
            f"With m = {result['m']}, expect a reach of about {result['n50']:.1f} random tokens, "
            f"since each costs {result['cost']:.2f} coordinates.",
            caution,
        )
    rows = result.rows
    reaches, lengths = (_span([row[name] for row in rows]) for name in ("n", "length"))
    half = f" Half of the targets should reach {n50(result)} (n50)." * (len(rows) > 1)
    cells = [
        {"name": row["name"], "reach": row["n"], "of": row["length"], "m needed": row["m_needed"]}
        for row in rows
    ]
    too_long = any(row["m_needed"] is None for row in rows)
    return blocks(
        paragraph(f"Expect a reach of {reaches} of {lengths} tokens.{half}", caution),
        table(cells),
        paragraph("A text with no m is too long for the model's window." * too_long),
        paragraph(f"{shown(result.title)}."),
    )


def n50(curve: Json) -> str:
    if curve["status"] == "crossed":
        return rounded(curve["n50"])
    return (
        f"above {curve['longest']}" if curve["status"] == "above" else f"below {curve['shortest']}"
    )


def interval(curve: Json) -> str:
    low = rounded(curve["n50_low"] or f"below {curve['shortest'] or 1}")
    return f"{low} to {rounded(curve['n50_high'] or 'above ' + str(curve['longest']))}"


def _span(values: list[int]) -> str:
    return " to ".join(f"{end:,}" for end in sorted({min(values), max(values)}))
