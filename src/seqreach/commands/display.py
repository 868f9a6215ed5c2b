"""Each command's answer as text for a terminal."""

import json
import os
import sys

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from seqreach.commands.plain import plain
from seqreach.commands.results import MAIN_COLUMNS, Result, decoding
from seqreach.settings import Json

SHOWN_CHARACTERS, SHOWN_TOKENS, SHOWN_OF_A_TOKEN = 2000, 20, 30
TEXTS = (
    "expected",
    "got",
    "twin",
    "prompt",
    "emitted",
)  # columns that are shown in quotation marks


UNWRAPPED = 10**6  # characters a line
EXACT = "exact arithmetic and an uncut distribution"


def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # it may lack a character of a name
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. The flush at exit must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def quoted(text: str) -> str:
    """A JSON string, which Python reads too. Nothing in it can steer a terminal."""
    inner = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in inner)


def duration(hours: float) -> str:
    if hours >= 1.5:
        return f"{hours:,.{1 if hours < 10 else 0}f} h"
    return f"{hours * 60:.0f} min" if hours * 60 >= 1.5 else f"{hours * 3600:.0f} s"


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def table(rows: list[Json], columns: list[str] | None = None) -> str:
    """Users' text goes in as `Text`, so that none of it is read as markup."""
    names = columns or list(rows[0])
    grid = Table(*(Column(Text(name)) for name in names), box=None, padding=(0, 2, 0, 0))
    for row in rows:
        grid.add_row(*(Text(_shown(row.get(name))) for name in names))
    lines = Console(width=UNWRAPPED).render_lines(grid, pad=False)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def _n50(curve: Json) -> str:
    if curve["status"] == "crossed":
        return _shown(curve["n50"])
    return (
        f"above {curve['longest']}" if curve["status"] == "above" else f"below {curve['shortest']}"
    )


def _targets(result: Result) -> str:
    """The result's table, in its main columns. Those that no row fills are left out."""
    rows = plain(result.own_table)
    for row in rows:
        if row.pop("censored", False):
            row["reach"] = f"at least {row['reach']}"
        row |= {name: _text(row[name]) for name in TEXTS if row.get(name) is not None}
        if row.get("expected") and row["expected"] == row["got"]:
            row["got"] = "it, too narrowly"
    filled = [name for name in MAIN_COLUMNS if any(row.get(name) is not None for row in rows)]
    return table(rows, [name for name in filled if name != "m" or result["m"] == "auto"])


def cram(result: Result) -> str:
    rows = result.rows
    solved = sum(row["success"] for row in rows)
    lines = [
        f"Reached {solved} of {len(rows)} targets in {result['seconds']:.1f} s ({result.title})."
    ]
    if solved < len(rows):
        lines.append("A failed search does not show that no prompt exists.")
    if result["m"] == "auto":
        lines.append(
            "Each m is an upper limit: the search may have missed a smaller prompt, and success is "
            "not monotone in m."
        )
    if "compression_ratio" in rows[0]:
        lines.append(
            "A prompt that quotes its text shows copying, not memory. The control says how often "
            "this search found prompts of m - 1 tokens that were known to exist."
        )
    return "\n".join([_targets(result), "", *lines])


def audit(result: Result) -> str:
    rows, needed = result.rows, result["needed_bits"]
    if result["reference"]:
        verdict = (
            f"The bits are those that {_shown(result['reference'])} gives each text. They hold "
            "only as far as that model describes such texts, so no row is called known."
        )
    else:
        verdict = (
            f"The model knows {sum(row['known'] for row in rows)} of {len(rows)} secrets. That "
            f"takes {needed:.1f} bits of evidence, which chance gives to at most one table in 100."
        )
    caution = "Little evidence does not show that a secret is forgotten."
    return f"{verdict}\n{caution}\n\n{_targets(result)}"


def predict(result: Result) -> str:
    caution = "This is an estimate, not a bound."
    if "reaches" not in result:
        return (
            f"A uniform token costs {result['cost']:.2f} coordinates, so m = {result['m']} reaches "
            f"about {result['n50']:.1f} tokens. {caution}"
        )
    summary = f"Predicted n50: {_n50(result)} tokens ({result.title}). {caution}"
    if any(row["m_needed"] is None for row in result.rows):
        summary += "\nA text without m_needed is too long for the model's window."
    return f"{_targets(result)}\n\n{summary}"


def prove(answer: Json) -> str:
    if answer["caveats"]:
        return "\n".join(f"Not proved: {caveat}." for caveat in answer["caveats"])
    return _blocked_texts(answer["targets"]) if "targets" in answer else _hard_tokens(answer)


def _blocked_texts(texts: list[Json]) -> str:
    def where(text: Json) -> str:
        if text["blocked_at"] is None:
            return "not proved"
        return (
            f"after {text['blocked_at']} tokens, by id {text['token_id']}, {_text(text['token'])}"
        )

    rows = [{"name": text["name"], "its token ids are blocked": where(text)} for text in texts]
    return (
        f"{table(rows)}\n\nIn exact arithmetic, no prompt gives a blocked id the lead of 0.001 "
        "that a witness needs.\nOther ids may spell the same text."
    )


def _hard_tokens(answer: Json) -> str:
    tokens = [row | {"text": _text(row["text"][:SHOWN_OF_A_TOKEN])} for row in answer["tokens"]]
    if not tokens:
        return "Not proved: no token was shown to be out of reach."
    sampled = ["most_probability"] if answer["temperature"] else []
    never = sum(row["never_wins"] for row in tokens)
    rounded = ", ".join(
        f"{sum(dtype in row['never_wins_in'] for row in tokens)} in {dtype}"
        for dtype in ("float32", "bfloat16", "float16")
    )
    lines = [
        table(tokens[:SHOWN_TOKENS], ["id", "never_wins", "most_lead", *sampled, "text"]),
        "",
        f"In exact arithmetic and for any prompt, {len(tokens)} token ids never lead by 1, and "
        f"{never} never win greedy decoding.",
        f"Rounding can let such a token win. Proved in spite of it: {rounded}.",
    ]
    if sampled:
        lines.append(
            f"The probabilities are for sampling at T = {answer['temperature']:g} with top_k=0. "
            "A cut, such as the usual top 50, can raise them."
        )
    if n50 := answer["n50_any_prompt"]:
        lines.append(
            f"If a win needs a lead of 0.001, n50 of uniform targets is at most {n50:.0f}."
        )
    return "\n".join([*lines, "--json lists them all. Of the other tokens nothing is proved."])


def export(answer: Json) -> str:
    rows = [row | {"n": len(row["emits"])} for row in answer["adapters"]]
    return (
        f"{table(rows, ['target', 'folder', 'm', 'n'])}\n\nLoad on {_shown(answer['model'])} in "
        f"{answer['dtype']}. Each witness.json has the input_ids to give, and what they emit."
    )


def _text(text: str | None) -> str:
    if text is None:
        return "(no tokenizer to show the text)"
    return (
        quoted(text) if len(text) <= SHOWN_CHARACTERS else f"{quoted(text[:SHOWN_CHARACTERS])} ..."
    )


def _wrong(wrong: Json) -> str:
    expected, got = quoted(wrong["expected"]), quoted(wrong["got"])
    came = "wins by too little to count" if expected == got else f"came out as {got}"
    return f"first wrong token: number {wrong['position']}, {expected}, {came}"


def _interval(curve: Json) -> str:
    low = _shown(curve["n50_low"] or f"below {curve['shortest'] or 1}")
    return f"{low} to {_shown(curve['n50_high'] or 'above ' + str(curve['longest']))}"


def limit(result: Result) -> str:
    rows = result.rows
    lines = [f"{result.title}; {result['source']}."]
    if whole := sum(row.get("stopped_by") == "text" for row in rows):
        lines.append(f"{whole} of {len(rows)} texts were reached to their end.")
    if result["distinct"] > 1 and result["status"] == "crossed":
        lines.append(f"n50: {_n50(result)} tokens, 95% interval {_interval(result)}")
    elif result["distinct"] > 1 and whole < len(rows):
        lines.append(f"n50: {_n50(result)} tokens")
    return "\n".join([_targets(result), "", *lines])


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
    caveats = [f"- {_shown(caveat)}" for caveat in answer["caveats"]]
    return "\n\n".join([*map(_verified_file, files), "\n".join([verdict, *caveats])])


def _verified_file(file: Json) -> str:
    match = {
        True: "as the file says",
        False: "NOT the file's",
        None: "cannot be matched to the file",
    }
    loaded = f"  loaded {_shown(file['model'])} at {_shown(file['revision'])}: "
    loaded += match[file["model_matches"]]
    if file.get("kind") == "proofs":
        failed = [f"  the certificate of token {token} DOES NOT HOLD" for token in file["failed"]]
        return "\n".join(
            [
                f"{_shown(file['file'])}: {file['claimed']} certificates, for {EXACT}",
                loaded,
                *failed,
            ]
        )
    counts = f"m = {file['m']}, {file['claimed']} claimed, {file['distinct']} different texts"
    lines = [
        f"{_shown(file['file'])}: {counts}; {decoding(file)}",
        loaded,
    ]
    if file["context"]:
        lines.append(f"  {_given(file['context'])}")
    if space := file["space"]:
        limits = (f"{name} = {_shown(v)}" for name, v in space.items() if v and name != "width")
        lines.append(f"  its prompts are said to have {' and '.join(limits)}, which is checked")
    if file["first_token"] == "given":
        lines.append("  the first token of each text is given, not emitted")
    for text in file["texts"]:
        repeats = f" and {len(text['targets']) - 1} copies" if text["targets"][1:] else ""
        facts = [f"{text['n']} tokens", "decodes" if text["decodes"] else "DOES NOT DECODE"]
        facts += [f"m = {text['m']}"] if text["m"] != file["m"] else []
        if text["decodes"]:
            facts.append(f"smallest margin {text['margin']:.3g} logits")
            facts.append(f"probability 10^{text['log10_probability']:.3g}")
            if text["survives_epsilon"] is not None:
                facts.append(f"{'survives' if text['survives_epsilon'] else 'fails'} a move by ε")
        lines += [
            f"  target {text['targets'][0]}{repeats}: {', '.join(facts)}",
            f"    {_text(text['text'])}",
        ]
        if "more" in text:
            lines.append(f"    then: {_text(text['more'])}")
        if "evidence_bits" in text:
            lines.append(f"    evidence: {text['evidence_bits']:.1f} bits")
        if text["context"] != file["context"]:
            lines.append(f"    {_given(text['context'])}")
        if "prompt" in text:
            fault = "" if text["types_back"] else ", which does not tokenize to the stored prompt"
            lines.append(f"    prompt: {quoted(text['prompt'])}{fault}")
        lines += [f"    {_wrong(text['wrong'])}"] if text["wrong"] else []
    return "\n".join(lines)


def _given(context: Json) -> str:
    before, after = (quoted(str(context[side])) for side in ("before", "after"))
    return f"the model is also given {before} before the prompt and {after} after it"


def bound(answer: Json) -> str:
    slopes = [{"bound": name, "tokens a vector": value} for name, value in answer["slopes"].items()]
    lines = [
        table([answer], ["dim", "vocab", "radius", "angle", "epsilon"]),
        "",
        table(slopes),
        "",
    ]
    if cells := answer.get("log_cell_share"):
        lines.append(
            f"Mean ln of a cell's share: {cells['mean']:.2f}, 95% interval "
            f"{_shown(cells['low'] or 'open')} to {cells['high']:.2f}, "
            f"{cells['censored']:.1%} censored."
        )
    lines.append("These limit uniformly random tokens; compressible text can reach further.")
    lines.append(
        f"For prompts of any length the limit is 10^{answer['log10_any_length']:.0f} tokens."
    )
    return "\n".join(lines)


def _curves(curves: list[Json], *columns: str) -> str:
    names = [name for name in ("model", "source", "search") if curves[0][name]]
    rows = [curve | {"n50": _n50(curve), "95% interval": _interval(curve)} for curve in curves]
    bounded = any(
        curve[end] is not None for curve in curves for end in ("n50_low", "n50_high", "width_low")
    )
    return table(rows, [*names, "m", "n50", *(["95% interval"] if bounded else []), *columns])


def fit(answer: Json) -> str:
    slopes = answer["slopes"]
    names = [name for name in ("model", "source", "search") if slopes[0][name]]
    ends = [end for end in ("slope_low", "slope_high") if any(r[end] is not None for r in slopes)]
    lines = table(slopes, [*names, "slope", *ends, "intercept", "r2"])
    return f"{_curves(answer['curves'], 'r2')}\n\n{lines}"


def compare(answer: Json) -> str:
    def line(name: str, unit: str) -> str:
        low, high = (_shown(answer[f"{name}_{end}"]) for end in ("low", "high"))
        interval = "no interval" if "-" in (low, high) else f"95% interval {low} to {high}"
        return f"{name}: {_shown(answer[name])}{unit}, {interval}"

    sides = [{"side": name.upper()} | answer[name] for name in "ab"]
    differences = ", ".join(answer["differences"]) or "nothing"
    lines = [table(sides), "", f"Their questions differ in: {differences}."]
    lines += [f"B against A, on {answer['pairs']} targets that both have:"]
    lines += [line("difference", f" {answer['unit']}"), line("ratio", "")]
    if answer["censored"]:
        lines.append(
            f"In {answer['censored']} pairs a target ran out, so its reach is a lower limit."
        )
    return "\n".join(lines)


def plan(answer: Json) -> str:
    def row(model: str, stage: str, totals: Json) -> Json:
        times = {
            "GPU time": duration(totals["gpu_hours"]),
            "CPU time": duration(totals["cpu_hours"]),
        }
        sizes = {
            "memory, GB": f"{totals['memory_gb']:.1f}",
            "on a GPU, GB": f"{totals['gpu_memory_gb']:.1f}",
            "disk, GB": f"{totals['disk_gb']:.2f}",
        }
        return {"model": model, "stage": stage, "jobs": totals["jobs"]} | times | sizes

    if not answer["jobs"]:
        return f"Run {answer['run']} has nothing left to measure."
    rows = [row(m["model"], s["stage"], s) for m in answer["models"] for s in m["stages"]]
    return (
        f"{table([*rows, row('all', '', answer)])}\n\n"
        f"Run {answer['run']}: {answer['jobs']:,} jobs left and {answer['done']:,} done. Times are "
        f"for one GPU or else for one core, and come from a formula. Memory is the host's, "
        f"for the largest job on {answer['device']}. On a GPU it is for one sequence at a time."
    )


def status(answer: Json) -> str:
    counts = [answer["done"], len(answer["running"]), len(answer["failed"]), answer["waiting"]]
    parts = ["Run {}: {} done, {} running, {} failed, {} waiting.".format(answer["run"], *counts)]
    if answer["running"] or answer["waiting"]:
        parts[0] += f" About {duration(answer['hours_left'])} left, {answer['at_once']} at a time."
    if answer["running"]:
        rows = [
            {"running": j["job"], "for": duration(j["seconds"] / 3600)} for j in answer["running"]
        ]
        parts.append(table(rows))
    parts += [failure(job["job"], job["cause"], job["log"]) for job in answer["failed"]]
    parts += [_curves(answer["n50"])] if answer["n50"] else []
    parts += [f"The report is {answer['report']}"] if answer["report"] else []
    return "\n\n".join(parts)


def upgrade(answer: Json) -> str:
    if not answer["carried"] + answer["outdated"]:
        return "This run needs no upgrade."
    return (
        f"{answer['carried']} measurements go on, and {answer['outdated']} are of a method that "
        f"has changed. The files and tables as they were are in {answer['kept_in']}."
    )


def failure(job: str, cause: str, log: object) -> str:
    return f"failed: {job}\n  {_shown(cause)}\n  log: {log}"
