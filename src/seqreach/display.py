"""Each command's answer as text for a terminal."""

from seqreach.formats import Json


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def _table(rows: list[Json], columns: list[str] | None = None) -> str:
    names = columns or list(rows[0])
    grid = [names, *([_cell(row[name]) for name in names] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)


def _n50(curve: Json) -> str:
    if curve["status"] == "crossed":
        return _cell(curve["n50"])
    return (
        f"above {curve['longest']}" if curve["status"] == "above" else f"below {curve['shortest']}"
    )


def cram(answer: Json) -> str:
    rows = [{"target": index, **target} for index, target in enumerate(answer["targets"])]
    solved = sum(row["success"] for row in rows)
    summary = f"Reached {solved} of {len(rows)} targets of {answer['n']} tokens with "
    summary += f"m = {answer['m']} in {answer['seconds']:.1f} s ({answer['search']} search)."
    caveat = " A failed search does not show that no prompt exists." * (solved < len(rows))
    return f"{_table(rows)}\n\n{summary}{caveat}"


def limit(answer: Json) -> str:
    summary = f"n50: {_n50(answer)} tokens"
    if answer["targets"] == 1:
        summary += " (one target gives no interval)"
    elif answer["status"] == "crossed":
        low = _cell(answer["n50_low"] or f"below {answer['shortest']}")
        high = _cell(answer["n50_high"] or f"above {answer['longest']}")
        summary += f", 95% interval {low} to {high}"
    elif inside := answer["n50_low" if answer["status"] == "above" else "n50_high"]:
        summary += f", but its 95% interval reaches {_cell(inside)}"
    setting = f"m = {answer['m']}, {answer['search']} search, {answer['targets']} targets"
    return f"{_table(answer['cells'])}\n\n{summary}\n{setting}: {answer['source']}"


def verify(answer: Json) -> str:
    rows = [
        file | {"decoded": file["claimed"] - len(file["failed"]), "failed": file["failed"] or None}
        for file in answer["files"]
    ]
    verdict = "Every claimed success decodes." if answer["verified"] else "NOT verified."
    return f"{_table(rows, ['file', 'm', 'n', 'claimed', 'decoded', 'failed'])}\n\n{verdict}"


def bound(answer: Json) -> str:
    slopes = [{"bound": name, "tokens a vector": value} for name, value in answer["slopes"].items()]
    lines = [
        _table([answer], ["dim", "vocab", "radius", "angle", "epsilon"]),
        "",
        _table(slopes),
        "",
    ]
    if cells := answer.get("log_cell_share"):
        lines.append(
            f"Mean ln of a cell's share: {cells['mean']:.2f}, standard error "
            f"{cells['standard_error']:.2f}, {cells['censored']:.1%} censored."
        )
    lines.append("These limit uniformly random tokens; compressible text can reach further.")
    lines.append(
        f"For prompts of any length the limit is 10^{answer['log10_any_length']:.0f} tokens."
    )
    return "\n".join(lines)


def fit(answer: Json) -> str:
    names = [name for name in ("model", "source", "search") if answer["curves"][0][name]]
    curves = [curve | {"n50": _n50(curve)} for curve in answer["curves"]]
    slopes = _table(answer["slopes"], [*names, "slope", "intercept", "r2"])
    return f"{_table(curves, [*names, 'm', 'n50', 'r2'])}\n\n{slopes}"
