"""What `verify` and `prove` print: the verdict first, and then each claim."""

from seqreach.commands.answers import first_wrong
from seqreach.commands.results import decoding
from seqreach.commands.terminal import blocks, counted, excerpt, paragraph, quoted, shown, table
from seqreach.settings import Json

SHOWN_TOKENS, SHOWN_OF_A_TOKEN = 20, 30
EXACT = "exact arithmetic and an uncut distribution"
MATCHES = {True: "as the file says", False: "NOT the file's", None: "cannot be matched to the file"}


def verify(answer: Json) -> str:
    files = answer["files"]
    claimed, failed = sum(f["claimed"] for f in files), sum(len(f["failed"]) for f in files)
    has_proofs = any(file.get("kind") == "proofs" for file in files)
    if failed:
        fault = "claims do not hold" if has_proofs else "claimed successes do not decode"
        verdict = f"NOT verified: {failed} of {claimed} {fault}."
    elif not answer["verified"]:
        verdict = "NOT verified."
    elif answer["caveats"]:
        verdict = "The claims hold, but that proves less than it seems:"
    else:
        verdict = "Every claim holds." if has_proofs else "Every claimed success decodes."
    caveats = [paragraph(shown(caveat), indent="- ") for caveat in answer["caveats"]]
    return blocks("\n".join([verdict, *caveats]), *map(_file, files))


def _file(file: Json) -> str:
    loaded = f"loaded {shown(file['model'])} at {shown(file['revision'])}:"
    loaded = paragraph(loaded, MATCHES[file["model_matches"]], indent="  ")
    if file.get("kind") == "proofs":
        failed = [f"  the certificate of token {token} DOES NOT HOLD" for token in file["failed"]]
        heading = paragraph(f"{shown(file['file'])}: {file['claimed']} certificates, for {EXACT}")
        return "\n".join([heading, loaded, *failed])
    counts = (
        f"m = {file['m']}, {file['claimed']} claimed, {counted(file['distinct'], 'different text')}"
    )
    lines = [paragraph(f"{shown(file['file'])}: {counts}; {decoding(file)}"), loaded]
    if file["context"]:
        lines.append(f"  {_given(file['context'])}")
    if space := file["space"]:
        limits = (f"{name} = {shown(v)}" for name, v in space.items() if v and name != "width")
        lines.append(f"  its prompts are said to have {' and '.join(limits)}, which is checked")
    if alphabet := (file["audit"] or {}).get("alphabet"):
        drawn = f"its secrets are said to be drawn from these {len(set(alphabet)):,} characters"
        lines.append(f"  {drawn}: {excerpt(alphabet)}")
    if file["first_token"] == "given":
        lines.append("  the first token of each text is given, not emitted")
    return "\n".join([*lines, *(line for text in file["texts"] for line in _claim(text, file))])


def _claim(text: Json, file: Json) -> list[str]:
    repeats = f" and {len(text['targets']) - 1} copies" if text["targets"][1:] else ""
    facts = [counted(text["n"], "token"), "decodes" if text["decodes"] else "DOES NOT DECODE"]
    facts += [f"m = {text['m']}"] if text["m"] != file["m"] else []
    if text["decodes"]:
        facts.append(f"smallest margin {text['margin']:.3g}")
        if file["temperature"]:
            facts.append(f"is sampled with probability {10 ** text['log10_probability']:.3g}")
        if text["survives_epsilon"] is not None:
            facts.append(f"{'survives' if text['survives_epsilon'] else 'fails'} a move by ε")
    heading = paragraph(f"{shown(text['name'])}{repeats}: {', '.join(facts)}", indent="  ")
    lines = [excerpt(text["text"])]
    if "more" in text:
        lines.append(f"then: {excerpt(text['more'])}")
    if "evidence_bits" in text:
        lines.append(f"evidence: {text['evidence_bits']:.1f} bits")
    if text["context"] != file["context"]:
        lines.append(_given(text["context"]))
    if "prompt" in text:
        fault = "" if text["types_back"] else ", which does not tokenize to the stored prompt"
        lines.append(f"prompt: {quoted(text['prompt'])}{fault}")
    lines += [first_wrong(text["wrong"])] if text["wrong"] else []
    return [heading, *(f"    {line}" for line in lines)]


def _given(context: Json) -> str:
    before, after = (quoted(str(context[side])) for side in ("before", "after"))
    return f"the model is also given {before} before the prompt and {after} after it"


def prove(answer: Json) -> str:
    if answer["caveats"]:
        return "\n".join(paragraph(f"Not proved: {caveat}.") for caveat in answer["caveats"])
    return _blocked_texts(answer["targets"]) if "targets" in answer else _hard_tokens(answer)


def _blocked_texts(texts: list[Json]) -> str:
    def where(text: Json) -> str:
        if text["blocked_at"] is None:
            return "not proved"
        token = f"id {text['token_id']}, {excerpt(text['token'])}"
        return f"after {counted(text['blocked_at'], 'token')}, by {token}"

    blocked = sum(text["blocked_at"] is not None for text in texts)
    verdict = paragraph(
        f"A blocked token id was found in {blocked} of {counted(len(texts), 'text')}.",
        "In exact arithmetic, no prompt gives such an id the lead of 0.001 that a witness needs.",
        "Other ids may spell the same text.",
    )
    return blocks(verdict, table([{"name": t["name"], "blocked": where(t)} for t in texts]))


def _hard_tokens(answer: Json) -> str:
    if not (tokens := answer["tokens"]):
        return "Not proved: no token was shown to be out of reach."
    never = sum(row["never_wins"] for row in tokens)
    rounded = ", ".join(
        f"{sum(dtype in row['never_wins_in'] for row in tokens)} in {dtype}"
        for dtype in ("float32", "bfloat16", "float16")
    )
    verdict = paragraph(
        f"In exact arithmetic and for any prompt, {len(tokens)} token ids never lead by 1, and "
        f"{never} never win greedy decoding.",
        f"Rounding can let such a token win. Proved in spite of it: {rounded}.",
    )
    notes = ["--json lists them all. Of the other tokens nothing is proved."]
    if answer["temperature"]:
        notes.append(
            f"The probabilities are for sampling at T = {answer['temperature']:g} with top_k=0. "
            "A cut, such as the usual top 50, can raise them."
        )
    if n50 := answer["n50_any_prompt"]:
        notes.append(f"If a win needs a lead of 0.001, n50 of random tokens is at most {n50:.0f}.")
    rows = [row | {"text": quoted(row["text"][:SHOWN_OF_A_TOKEN])} for row in tokens[:SHOWN_TOKENS]]
    columns = ["id", "never_wins", "most_lead", *["most_probability"] * bool(answer["temperature"])]
    return blocks(verdict, table(rows, columns, cut="text"), paragraph(*notes))
