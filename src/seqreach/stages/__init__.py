"""The stages of a run. Config, planning, preflight, jobs, rules and the report read this list."""

from seqreach.stages import cells, census, comparison, copying, cramming, law, proofs, support
from seqreach.stages.frame.fetch import Fetch

STAGES = {
    stage.name: stage
    for stage in (
        cramming.STAGE,
        support.STAGE,
        comparison.STAGE,
        cells.STAGE,
        copying.STAGE,
        census.STAGE,
        law.STAGE,
        proofs.STAGE,
    )
}
KINDS = {kind.kind: kind for stage in STAGES.values() for kind in stage.kinds} | {"fetch": Fetch}


def switched_on(chosen: list[str]) -> list[str]:
    """The chosen stages, and those that only combine them."""
    return [
        name
        for name, stage in STAGES.items()
        if (name in chosen if stage.settings else set(stage.needs) <= set(chosen))
    ]
