"""Cramming: the lower bound, by searching for prompts that reach given targets."""

from seqreach.errors import SeqreachError
from seqreach.stages.cramming.jobs import Draw, Pilot, Point, Reach
from seqreach.stages.cramming.planning import plan
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.description import Description, SourceRecord
from seqreach.stages.frame.jobs import Job
from seqreach.stages.frame.settings import RunSettings
from seqreach.stages.frame.stage import Product, Stage
from seqreach.store.formats import short_hash


def describe(config: RunSettings) -> dict[str, object]:
    cramming = config.section(Cramming)
    searches = {variant.name: cramming.search(variant) for variant in cramming.searches}
    sources = [
        SourceRecord(
            name=s.name, label=s.title, kind=s.kind, subset=s.subset, content=short_hash(s.content)
        )
        for s in config.sources
    ]
    return {
        "cramming": cramming.changed(steps={name: s.effort for name, s in searches.items()}),
        "sources": sources,
        "growing": [way.name for way in cramming.ways if searches[way.variant.name].grows],
        "typed": [way.name for way in cramming.ways if searches[way.variant.name].types],
    }


def has_sides(run: Description) -> bool:
    return len(run.growing) * len(run.models) > 1


def unit(job: Job) -> object:
    """A point needs all its targets, and so does a curve of reaches, whose short ones end first."""
    place = job.name.rpartition("-from" if job.kind == "reach" else "-")[0]
    return job.kind, getattr(job.settings, "way", ""), place


def merge(first: Cramming, second: Cramming) -> dict[str, object]:
    """Runs may differ in what they cover, but a search that both ran must have run alike."""
    if first.decoding[0] != second.decoding[0]:  # it gives a search's plain name its meaning
        raise SeqreachError("the first entry of cramming.decoding")
    decodings = first.decoding + [each for each in second.decoding if each not in first.decoding]
    searches = {variant.name: variant for variant in first.searches}
    first_tokens = {variant.name: first.first_token_of(variant) for variant in first.searches}
    for variant in second.searches:
        name = variant.name
        if searches.setdefault(name, variant) != variant:
            raise SeqreachError(f"cramming.searches.{name}")
        if variant in first.searches and first.steps[name] != second.steps[name]:
            raise SeqreachError(f"cramming.steps.{name}")
        first_token = second.first_token_of(variant)
        if first_tokens.setdefault(name, first_token) != first_token:
            raise SeqreachError("cramming.first_token")
    start = min(first.numbers.start, second.numbers.start)
    return {key: getattr(first, key) for key in ("m", "lengths", "auto", "targets_per_job")} | {
        "first_target": start,
        "targets": max(first.numbers.stop, second.numbers.stop) - start,
        "searches": list(searches.values()),
        "decoding": decodings,
        "steps": first.steps | second.steps,
        "first_token": first_tokens,
    }


STAGE = Stage(
    "cramming",
    settings=Cramming,
    kinds=(Draw, Pilot, Point, Reach),
    plan=plan,
    data=("cramming.csv", "reaches.csv", "traces.parquet"),
    gathers=(Pilot, Point, Reach),
    describe=describe,
    reads=("sources", "growing", "typed"),
    unit=unit,
    merge=merge,
    row_keys=("source", "search", "m", "n", "target", "point"),
    figures=(
        Product(
            "figure2",
            "The share of targets reached against their length, with fitted sigmoids, and n50 "
            "against m with 95% intervals. An arrowhead marks a value beyond the measured lengths, "
            "and a cross a target that ran out of text or window. Dashed lines are published.",
            each_model=True,
        ),
        Product("figure7", "n50 against m for the sizes of the first model's family."),
        Product("figure8", "n50 against m for every model and search."),
        Product(
            "capacity",
            "The surprisal of each target's reach, and the median over targets. A triangle marks a "
            "lower limit. For typed prompts the line is the exact bound on uniform targets, and "
            "each point is the information in as many uniform tokens as were reached.",
            when=lambda run: bool(run.growing),
        ),
        Product(
            "effort",
            "The mean reach against the work for a target, at each search's smallest m. The grow "
            "search gains most at the end of a round, so a steep end does not show that more steps "
            "would help. A fixed-length search counts the longest length that it solved with that "
            "work, and is left out unless every target was tried at every length.",
        ),
        Product(
            "decoding",
            "What precision and sampling cost. A thin line follows one target's reach from one way "
            "of running the model to the next, at the smallest m. The points are mean reaches, "
            "each with its ratio to the first and that ratio's paired 95% interval.",
            when=lambda run: bool(run.growing) and len(run.section(Cramming).decoding) > 1,
        ),
        Product(
            "pairs",
            "Each target's reach on one side against the other, for searches and models that share "
            "a source. The line marks equal reaches, and a cross a target that ran out.",
            when=has_sides,
            table="paired",
        ),
    ),
    tables=(
        Product("n50", "The length at which half the targets are reached."),
        Product("slopes", "Tokens gained for each prompt vector."),
        Product("reach_bits", "Reaches in tokens and in bits.", when=lambda run: bool(run.growing)),
        Product("stops", "What stopped the reaches.", when=lambda run: bool(run.growing)),
        Product("paired", "Paired differences and ratios of reaches.", when=has_sides),
        Product("typed_prompts", "Prompts to type.", when=lambda run: bool(run.typed)),
    ),
)
