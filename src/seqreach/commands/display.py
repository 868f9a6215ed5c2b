"""What each command prints. Those with much to say are in answers.py and checks.py."""

from collections.abc import Callable
from typing import Any

from seqreach.commands import answers, checks
from seqreach.commands.terminal import blocks, counted, duration, paragraph, rounded, shown, table
from seqreach.settings import Json


def export(answer: Json) -> str:
    rows = [row | {"n": len(row["emits"])} for row in answer["adapters"]]
    done = paragraph(
        f"Wrote {counted(len(rows), 'adapter')}, to load on {shown(answer['model'])} in "
        f"{answer['dtype']}. Each witness.json has the input_ids to give, and what they emit."
    )
    return blocks(done, table(rows, ["target", "folder", "m", "n"]))


def bound(answer: Json) -> str:
    slopes = [
        {"bound": name, "tokens per vector": value} for name, value in answer["slopes"].items()
    ]
    notes = [f"For prompts of any length the limit is 10^{answer['log10_any_length']:.0f} tokens."]
    if cells := answer.get("log_cell_share"):
        notes.append(
            f"Mean ln of a cell's share: {cells['mean']:.2f}, 95% interval "
            f"{shown(cells['low'] or 'open')} to {cells['high']:.2f}, "
            f"{cells['censored']:.1%} censored."
        )
    verdict = paragraph(
        f"By the paper's ball, each vector adds at most {rounded(answer['slopes']['ball'])} random "
        "tokens to the reach. Compressible text can reach further."
    )
    constants = table([answer], ["dim", "vocab", "radius", "angle", "epsilon"])
    return blocks(verdict, table(slopes), constants, paragraph(*notes))


def _curves(curves: list[Json], *columns: str) -> str:
    names = [name for name in ("model", "source", "search") if curves[0][name]]
    rows = [c | {"n50": answers.n50(c), "95% interval": answers.interval(c)} for c in curves]
    bounded = any(
        curve[end] is not None for curve in curves for end in ("n50_low", "n50_high", "width_low")
    )
    return table(rows, [*names, "m", "n50", *(["95% interval"] if bounded else []), *columns])


def fit(answer: Json) -> str:
    curves, slopes = answer["curves"], answer["slopes"]
    names = [name for name in ("model", "source", "search") if slopes[0][name]]
    ends = [end for end in ("slope_low", "slope_high") if any(r[end] is not None for r in slopes)]
    done = paragraph(
        f"Fitted {counted(len(curves), 'curve')}. Half of the targets reach the length n50, and "
        "the slope is what each further vector adds to it."
    )
    lines = table(slopes, [*names, "slope", *ends, "intercept", "r2"])
    return blocks(done, _curves(curves, "r2"), lines)


def compare(answer: Json) -> str:
    def interval(name: str) -> str:
        low, high = (rounded(answer[f"{name}_{end}"]) for end in ("low", "high"))
        return "no interval" if "-" in (low, high) else f"95% interval {low} to {high}"

    sentences = [
        f"On {counted(answer['pairs'], 'target')} that both have, B reaches "
        f"{rounded(answer['ratio'])} times as far as A ({interval('ratio')}).",
        f"The difference is {rounded(answer['difference'])} {answer['unit']} "
        f"({interval('difference')}).",
    ]
    if answer["censored"]:
        sentences.append(
            f"In {answer['censored']} pairs a target ran out, so its reach is a lower limit."
        )
    sides = [{"": name, "A": answer["a"][name], "B": answer["b"][name]} for name in answer["a"]]
    differences = f"Their questions differ in: {', '.join(answer['differences']) or 'nothing'}."
    return blocks(paragraph(*sentences), table(sides), paragraph(differences))


def plan(answer: Json) -> str:
    def row(model: str, stage: str, totals: Json) -> Json:
        times = {"GPU": duration(totals["gpu_hours"]), "CPU": duration(totals["cpu_hours"])}
        sizes = {
            "RAM GB": f"{totals['memory_gb']:.1f}",
            "GPU GB": f"{totals['gpu_memory_gb']:.1f}",
            "disk GB": f"{totals['disk_gb']:.2f}",
        }
        return {"model": model, "stage": stage, "jobs": totals["jobs"]} | times | sizes

    if not answer["jobs"]:
        return f"Run {answer['run']} has nothing left to measure."
    rows = [row(m["model"], s["stage"], s) for m in answer["models"] for s in m["stages"]]
    left = paragraph(
        f"Run {answer['run']}: {answer['jobs']:,} jobs left and {answer['done']:,} done.",
        f"They should take about {duration(answer['cpu_hours'])} on one core, or "
        f"{duration(answer['gpu_hours'])} on one GPU.",
    )
    notes = paragraph(
        "The times come from a formula. RAM is the host's, for the largest job on "
        f"{answer['device']}. A GPU's memory is for one sequence at a time."
    )
    return blocks(left, table([*rows, row("all", "", answer)]), notes)


def status(answer: Json) -> str:
    counts = [answer["done"], len(answer["running"]), len(answer["failed"]), answer["waiting"]]
    parts = ["Run {}: {} done, {} running, {} failed, {} waiting.".format(answer["run"], *counts)]
    if answer["running"] or answer["waiting"]:
        parts[0] += f"\nAbout {duration(answer['hours_left'])} left, {answer['at_once']} at a time."
    if answer["running"]:
        rows = [
            {"running": j["job"], "for": duration(j["seconds"] / 3600)} for j in answer["running"]
        ]
        parts.append(table(rows))
    parts += [failure(job["job"], job["cause"], job["log"]) for job in answer["failed"]]
    parts += [_curves(answer["n50"])] if answer["n50"] else []
    parts += [f"The report is {answer['report']}"] if answer["report"] else []
    return blocks(*parts)


def upgrade(answer: Json) -> str:
    if not answer["carried"] + answer["outdated"]:
        return "This run needs no upgrade."
    return paragraph(
        f"{answer['carried']} measurements go on, and {answer['outdated']} are of a method that "
        f"has changed. The files and tables as they were are in {answer['kept_in']}."
    )


def failure(job: str, cause: str, log: object) -> str:
    return f"failed: {job}\n  {shown(cause)}\n  log: {log}"


BY_COMMAND: dict[str, Callable[[Any], str]] = {
    each.__name__: each
    for each in (
        *(answers.limit, answers.cram, answers.audit, answers.predict, checks.prove, checks.verify),
        *(export, bound, fit, compare, plan, status, upgrade),
    )
}
