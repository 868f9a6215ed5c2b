"""The fitted curves of a run, and their published counterparts."""

import pandas as pd

from seqreach.analysis import published
from seqreach.analysis.results import Results, remembered
from seqreach.render.markup import ColumnSpec
from seqreach.search import sweeps
from seqreach.search.catalogue import SEARCHES
from seqreach.search.recipes.paper import Paper
from seqreach.stats.families import FAMILY, Families, of_table

OF_NO_REACH = [*FAMILY, "m", "target", "reach", "censored", "prompt"]  # the columns
Key = tuple[str, ...]  # model, source, search


@remembered
def families(results: Results) -> Families:
    """By model, source and search, in the order of the run's settings."""
    cued = results.description.cramming.cued
    found = of_table(results.table("cramming.csv"), cued)
    found |= of_table(results.table("reaches.csv"), cued)
    orders = results.models(), list(results.sources), _all_searches(results)
    return {
        key: found[key]
        for key in sorted(
            found, key=lambda key: [o.index(k) for o, k in zip(orders, key, strict=True)]
        )
    }


def _all_searches(results: Results) -> list[str]:
    return list(results.description.cramming.conditions)


def searches(results: Results, model: str | None = None) -> list[str]:
    """Those with results, for one model or for any."""
    ran = {key[2] for key in families(results) if model in (None, key[0])}
    return [name for name in _all_searches(results) if name in ran]


def sources(results: Results, model: str | None = None) -> list[str]:
    ran = {key[1] for key in families(results) if model in (None, key[0])}
    return [name for name in results.sources if name in ran]


def given_tokens(results: Results, table: pd.DataFrame) -> pd.Series:
    """For each row, how many tokens its search was given and so did not have to reach."""
    return table["search"].isin(results.description.cramming.cued).astype(int)


def first_key(results: Results, model: str, search: str, *kinds: str) -> Key | None:
    """The family of the first source of the first of `kinds` that has one."""
    keys = ((model, n, search) for k in kinds for n, s in results.sources.items() if s.kind == k)
    return next((key for key in keys if key in families(results)), None)


def is_typed(results: Results, search: str) -> bool:
    return search in results.description.typed


def rows(results: Results, key: Key) -> pd.DataFrame:
    table = results.table(
        "reaches.csv" if key[2] in results.description.growing else "cramming.csv"
    )
    return table[(table[FAMILY] == list(key)).all(axis=1)]


def reaches(results: Results) -> pd.DataFrame:
    """In the order of `families` and then of m, whichever of the merged runs measured them."""
    grown = [key for key in families(results) if key[2] in results.description.growing]
    parts = [rows(results, key).sort_values("m", kind="stable") for key in grown]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=OF_NO_REACH)


def choices(results: Results, key: Key) -> int:
    """The tokens that a source of uniform targets draws from."""
    return int(rows(results, key)["choices"].iloc[0])


def soft_searches(results: Results, model: str | None = None) -> list[str]:
    """Those of vectors, under the first decoding: the kind that the paper speaks of."""
    firsts = (search for search in searches(results, model) if is_first(results, search))
    return [search for search in firsts if not is_typed(results, search)]


def sweep_of(results: Results, search: str) -> sweeps.Sweep | None:
    cramming = results.description.cramming
    variant = cramming.conditions[search].variant
    return next((s for s in sweeps.among(cramming.searches) if variant.name in s.values), None)


def outside_sweeps(results: Results, names: list[str]) -> list[str]:
    """A sweep has a figure of its own, and would crowd the others. Alone, it stays."""
    return [name for name in names if not sweep_of(results, name)] or names


def our_search(results: Results, model: str) -> str:
    """`grow`, or else a variant of it that differs only in its steps."""
    ran = outside_sweeps(results, soft_searches(results, model))
    shorter = (name for name in ran if is_grow_with_other_steps(results, name))
    return "grow" if "grow" in ran else next(shorter, "grow")


def is_grow_with_other_steps(results: Results, search: str) -> bool:
    variant = results.description.cramming.conditions[search].variant
    return variant.base == "grow" and list(variant.model_extra or {}) == ["steps"]


def is_first(results: Results, search: str) -> bool:
    """Whether these curves are under the run's first decoding."""
    return results.description.cramming.conditions[search].is_first


def heading(results: Results) -> dict[str, ColumnSpec]:
    def label(row: pd.Series) -> str:
        return results.sources[row["source"]].title

    def search(row: pd.Series) -> str:
        return search_title(results, row["model"], row["search"])

    return {"model": "model", "targets": label, "search": search}


@remembered
def search_title(results: Results, model: str, search: str) -> str:
    """For people. After the first decoding it says how the model ran, as in `grow, fp16, T = 1`."""
    condition = results.description.cramming.conditions.get(search)
    if condition is None or condition.is_first:
        return search
    key = next(key for key in families(results) if (key[0], key[2]) == (model, search))
    dtype = rows(results, key)["dtype"].iloc[0].replace("bfloat", "bf").replace("float", "fp")
    return f"{condition.variant.name}, {condition.decoding.changed(dtype=dtype).title}"


def steps_of(results: Results, search: str) -> dict[int, int | str]:
    """By m, as its jobs recorded them: `grow` takes more steps for many vectors."""
    made = (record.settings for record in results.record_of("cramming").measurements)
    recorded = {each["m"]: each["steps"] for each in made if each.get("search") == search}
    return recorded or {1: results.description.cramming.steps[search]}


def is_cut_short(results: Results, search: str) -> bool:
    """Whether a search had fewer steps than its recipe. A user's own class has none to keep to."""
    (variant,) = (each for each in results.description.cramming.searches if each.name == search)
    if variant.own:
        return False
    usual, steps = SEARCHES[variant.base or search](), steps_of(results, search)
    return any(isinstance(n, int) and n < usual.sized(m).steps for m, n in steps.items())


def caveats(results: Results) -> list[str]:
    """Sentences for wherever results are credited to the paper's search."""
    ran = searches(results) if "cramming" in results.stages else []
    if (
        "paper" not in ran
        or (steps := results.description.cramming.steps["paper"]) == Paper().steps
    ):
        return []
    return [f"Here the paper's search had {steps} steps, where the paper gives it {Paper().steps}."]


def is_as_published(results: Results) -> bool:
    """Whether the run asks the paper's question: free vectors, no context, greedy decoding."""
    cramming = results.description.cramming
    return not (cramming.context or cramming.space_options or cramming.decoding[0].temperature)


def published_source(results: Results, source: str) -> str | None:
    kind = results.sources[source].kind
    return published.SOURCE_OF_KIND.get(kind) if is_as_published(results) else None


def published_n50(results: Results, model: str, source: str) -> pd.Series:
    """By m; empty unless the paper ran this model on such a source."""
    return published.n50_by_m(
        published.counterpart(results, model), published_source(results, source)
    )


def effort(results: Results, key: Key, unit: str) -> pd.Series:
    """At the smallest m, the mean reach by `steps` or by `tokens_passed`, for a target."""
    own = rows(results, key).query("m == m.min()")
    targets, m = own["target"].nunique(), own["m"].iloc[0]
    if "success" in own:
        if len(own) < targets * own["n"].nunique():  # one length tells little of a target's reach
            return pd.Series()
        solved = own[own["success"]]
        own = solved.assign(reach=solved["n"])
    elif len(traces := results.table("traces.parquet", key[0])):
        traced = traces[(traces[[*FAMILY, "m"]] == [*key, m]).all(axis=1)]
        own = traced if len(traced) else own
    if own[unit].isna().all():
        return pd.Series()
    best = own.pivot_table("reach", unit, "target", "max").cummax().ffill()
    return best.sum(axis=1) / targets


def without_blocked(results: Results, least: int) -> Families:
    """The curves that keep `least` targets without those that one token stopped at any m."""
    table = reaches(results).reindex(columns=[*OF_NO_REACH, "document", "token"])
    blocked = table["token"].notna().groupby([table[c] for c in (*FAMILY, "target")])
    table = table[~blocked.transform("any")]
    is_enough = table.groupby([*FAMILY, "m"])["target"].transform("size") >= least
    return of_table(table[is_enough], results.description.cramming.cued)
