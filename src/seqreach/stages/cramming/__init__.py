"""Cramming: the lower bound, by searching for prompts that reach given targets."""

from collections.abc import Callable

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.stages.cramming.jobs import Draw, Pilot, Point, Reach, plan
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.jobs import Job
from seqreach.stages.settings import RunSettings
from seqreach.stages.stage import Product, Stage
from seqreach.store.formats import short_hash


def describe(config: RunSettings) -> Json:
    cramming = config.section(Cramming)
    searches = {variant.name: cramming.search(variant) for variant in cramming.searches}
    sources = [
        {"name": source.name, "label": source.title, "kind": source.kind}
        | {"subset": source.subset, "content": short_hash(source.identity())}
        for source in config.sources
    ]
    return {
        "cramming": cramming.plain() | {"steps": {name: s.steps for name, s in searches.items()}},
        "sources": sources,
        "growing": [name for name, search in searches.items() if search.grows],
        "typed": [name for name, search in searches.items() if search.types],
    }


def has(kind: str) -> Callable[[Json], bool]:
    return lambda description: bool(description.get(kind))


def unit(job: Job) -> object:
    """A point holds all its targets. Of split reaches, the short ones would finish first."""
    settings = job.settings
    if isinstance(settings, Reach):
        return job.model.name, settings.source, settings.variant.name, settings.setup.m
    return job.path


def merge(first: Json, second: Json) -> Json:
    """Runs may differ in what they cover. The steps of a search that both ran may not."""
    searches: dict[str, object] = {}
    steps: dict[str, int] = {}
    for section in (first, second):
        for entry in section["searches"]:
            name = entry if isinstance(entry, str) else entry["name"]
            if searches.setdefault(name, entry) != entry:
                raise SeqreachError(f"cramming.searches.{name}")
            if steps.setdefault(name, section["steps"][name]) != section["steps"][name]:
                raise SeqreachError(f"cramming.steps.{name}")
    extent = {key: first[key] for key in ("m", "lengths", "auto", "targets_per_job")}
    targets = max(first["targets"], second["targets"])
    return extent | {"targets": targets, "searches": list(searches.values()), "steps": steps}


STAGE = Stage(
    "cramming",
    settings=Cramming,
    kinds=(Draw, Pilot, Point, Reach),
    plan=plan,
    data=("cramming.csv", "reaches.csv"),
    gathers=(Pilot, Point, Reach),
    describe=describe,
    reads=("sources", "growing", "typed"),
    unit=unit,
    merge=merge,
    row_keys=("source", "search", "m", "n", "target"),
    figures=(
        Product(
            "figure2",
            "The share of targets reached against their length, with fitted sigmoids, and n50 "
            "against m with 95% intervals. An arrowhead marks a value beyond the measured lengths, "
            "and a cross a target that ran out of text or window.",
            each_model=True,
        ),
        Product("figure7", "n50 against m for the sizes of the first model's family."),
        Product("figure8", "n50 against m for every model."),
        Product(
            "capacity",
            "The surprisal of each target's reach, and the median over targets. A triangle marks a "
            "lower limit. For typed prompts the line is the exact bound on uniform targets, and "
            "each point is the information in as many uniform tokens as were reached.",
            when=has("growing"),
        ),
    ),
    tables=(
        Product("n50", "The length at which half the targets are reached."),
        Product("slopes", "Tokens gained for each prompt vector."),
        Product("reach_bits", "Reaches in tokens and in bits.", when=has("growing")),
        Product("typed_prompts", "Prompts to type.", when=has("typed")),
    ),
)
