"""Judge each claim for each test, search and model. No test or search stands in for another."""

import math

import pandas as pd

from seqreach.analysis import curves
from seqreach.analysis.results import Results, remembered
from seqreach.render.markup import MISSING, Table, span
from seqreach.report.claims import CLAIMS, Case, Test

SUPPORTED, NOT_SUPPORTED, TOO_LITTLE = "supported", "not supported", "too little data"
NOT_JUDGED = "not judged"
COUNTED_AS = {
    SUPPORTED: "for",
    NOT_SUPPORTED: "against",
    TOO_LITTLE: "open",
    NOT_JUDGED: NOT_JUDGED,
}
COLUMNS = ["claim", "test", "search", "model", "value", "low", "high", "published", "verdict"]
COLUMNS += ["on", "quantity", "reason"]
TESTS = {"paper": "the paper's statistic, our pass mark", "stricter": "our stricter test"}


def rule(test: Test) -> str:
    if not test.holds_within:
        return f"no verdict: {test.quantity} is only shown"
    low, high = test.holds_within
    if math.isinf(low) or math.isinf(high):
        return f"{test.quantity} is " + (f"below {high:g}" if math.isinf(low) else f"above {low:g}")
    return f"{test.quantity} is between {low:g} and {high:g}"


def verdict(test: Test, case: Case) -> str:
    assert test.holds_within
    least, most = test.holds_within
    low, high = case.estimate.interval if test.has_interval else [case.estimate.value] * 2
    if case.lack or math.isnan(low):
        return TOO_LITTLE
    if (low > least or math.isinf(least)) and (high < most or math.isinf(most)):
        return SUPPORTED
    return NOT_SUPPORTED if high <= least or low >= most else TOO_LITTLE


@remembered
def judged(results: Results) -> pd.DataFrame:
    rows = []
    for claim in CLAIMS:
        for kind, test in [
            ("paper", claim.paper),
            *(("stricter", each) for each in claim.stricter),
        ]:
            for case in test.cases(results):
                found = verdict(test, case) if test.holds_within else ""
                reason = case.lack or case.doubt
                if found and case.search and curves.is_cut_short(results, case.search):
                    found, reason = NOT_JUDGED, "the search had fewer steps than its recipe"
                ends = case.estimate.interval if test.has_interval else (math.nan, math.nan)
                numbers = [case.estimate.value, *ends, case.published]
                whose = [claim.statement, kind, case.search, case.model]
                rows.append([*whose, *numbers, found, case.on, test.quantity, reason])
    return pd.DataFrame(rows, columns=COLUMNS)


def claims(results: Results) -> Table:
    """The file has one row a case. People are shown the two tests side by side."""
    every, shown_rows = judged(results), []
    shown = curves.outside_sweeps(results, [name for name in set(every["search"]) if name])
    for claim, rows in every[every["verdict"] != ""].groupby("claim", sort=False):
        searches = [name for name in set(rows["search"]) if not name or name in shown]
        for search in sorted(searches, key=lambda name: (name not in ("", "paper"), name)):
            own = rows[rows["search"] == search]
            sides = {title: tally(own[own["test"] == kind]) for kind, title in TESTS.items()}
            shown_rows.append({"claim": claim, "search": search} | sides)
    caption = (
        "The range of each test's number, and how many cases are for the claim, against it or "
        "open. A case is one model with one source or set, and only a model's first source of each "
        "kind counts. A search with fewer steps than its recipe is not judged. The file claims.csv "
        "has every case."
    )
    columns = {name: name for name in ("claim", "search", *TESTS.values())}
    caption = " ".join([caption, *curves.caveats(results)])
    return Table(caption, every, columns, pd.DataFrame(shown_rows))


def tally(rows: pd.DataFrame) -> str:
    if rows.empty:
        return MISSING
    counts = ((word, (rows["verdict"] == name).sum()) for name, word in COUNTED_AS.items())
    text = ", ".join(f"{count} {word}" for word, count in counts if count)
    known = rows["value"].dropna()
    return f"{span(known)}: {text}" if len(known) else text
