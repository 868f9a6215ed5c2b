"""All that is done for the sake of stored runs and configs of older format versions."""

from collections import Counter
from pathlib import Path

import numpy as np

from seqreach.errors import SeqreachError, warn
from seqreach.lm import hub
from seqreach.lm.subject import Subject
from seqreach.search.catalogue import Variant
from seqreach.settings import Json
from seqreach.stages.cramming.jobs import Draw, Searching
from seqreach.stages.cramming.settings import Cramming
from seqreach.stages.frame.description import Description, SourceRecord
from seqreach.stages.frame.jobs import Job, Provenance
from seqreach.store.formats import whole_numbers
from seqreach.store.witnesses import Witnesses
from seqreach.texts import files, targets

QUICK_IN_FORMAT_1 = {"searches": ["paper", "tuned"], "targets": 6, "m": [1, 2, 3]}
GROW_IN_FORMAT_2 = {
    **{"step_size": 0.5, "weight_decay": 0.01, "final_step_share": 0.05, "momentum": 0.85},
    **{"temperature": 0.8, "final_temperature": 0.35, "boost": 15, "boost_decay": 0.97},
    **{"rivals": 64, "refresh_every": 20, "history": 300, "history_decay": 0.995, "damping": 0.1},
    **{"first_bits": 0.55, "tolerance": 0.25, "growth": 0.05, "closing": 0.6},
    **{"closing_growth": 0.02, "retreat": 0.02},
}


def with_searches_of_format_2(searching: Searching) -> Searching:
    """The same job under version 1 of `grow` and `typed`."""
    variant, recipe = searching.variant, searching.recipe
    if (variant.base or variant.name) == "typed":
        return searching.changed(recipe=recipe.changed(search_version=1))
    if (variant.base or variant.name) != "grow" or recipe.recipe is None:
        return searching
    own = {
        key: v for key, v in recipe.recipe["settings"].items() if key in (variant.model_extra or {})
    }
    earlier = {"of": "grow", "settings": GROW_IN_FORMAT_2 | own}
    return searching.changed(recipe=recipe.changed(search_version=1, recipe=earlier))


def kept_if_finished(earlier: dict[str, Job], present: dict[str, Job]) -> dict[str, Job]:
    """A run keeps an earlier version's reaches only if it needs no others, so none are mixed."""
    own = [job for path, job in earlier.items() if job.kind == "reach" and path not in present]
    if own and all(job.done for job in own):
        warn("this run keeps its reaches from version 1 of grow or typed; a new `run` gets 2")
        return earlier
    if any(job.done for job in own):
        warn(
            "version 1 of grow or typed measured part of this run. Version 2 measures all of it, "
            "so that the two are not mixed, and the older files stay in measurements/"
        )
    return present


def config_of_format_1(user: Json, preset: str) -> Json:
    """`quick` then ran `paper` and `tuned`. A setting that only they read asks for them."""
    cramming = user.get("cramming")
    if not isinstance(cramming, dict):
        return user
    if "auto" in cramming:  # paths hash 2 and 2.0 differently
        cramming = cramming | {"auto": whole_numbers(cramming["auto"])}
    lists = [value for value in cramming.values() if isinstance(value, dict | list)]
    named = {name for name in ("tuned", "grow", "typed") if any(name in each for each in lists)}
    is_meant = named == {"tuned"} or (not named and cramming.keys() & {"lengths", "auto"})
    added = {key: value for key, value in QUICK_IN_FORMAT_1.items() if key not in cramming}
    if preset == "quick" and is_meant and added:
        listed = ", ".join(f"{key}: {value}" for key, value in added.items())
        warn(f"this config is for fixed-length searches, so `cramming` gets {listed}")
        cramming = added | cramming
    return user | {"cramming": cramming}


def is_outdated(job: Job) -> bool:
    """Whether this stored result is one of the two kinds that were wrong in format 1."""
    if isinstance(job.settings, Draw):
        return _is_of_format_1(job) and _was_misread(job.settings)
    if isinstance(job.settings, Searching) and job.settings.variant.name == "paper":
        return _scales_embeddings(job) and _is_of_format_1(job)
    return False


def _is_of_format_1(job: Job) -> bool:
    try:
        return "asked_revision" not in job.provenance().model_fields_set
    except SeqreachError:
        return False  # the job that reads it will name the damage


def _was_misread(draw: Draw) -> bool:
    """Every file that is not Unicode was taken for Windows-1252."""
    paths = [] if draw.source.encoding else draw.source.local_files()
    texts = (path.read_bytes() for path in paths if files.kind_of(path) != ".parquet")
    names = map(files.guess_encoding, texts)
    return not all(name.startswith(("utf", "ascii", "cp1252")) for name in names)


def _scales_embeddings(job: Job) -> bool:
    """`paper` started from the embeddings' size after their scaling, and not before."""
    if not job.inputs["model"].done:
        return False
    config = Path(job.inputs["model"].read()[1]["files"]["folder"], "config.json")
    config = config if config.is_file() else Path(job.model.place, "config.json")
    model = hub.read_config(config) if config.is_file() else {"model_type": job.model.path}
    return bool("gemma" in model.get("model_type", "").lower() or model.get("scale_embedding"))


def warn_of_unnamed_kernels(records: list[Provenance]) -> None:
    """Before format 3 no record named its attention kernel, and format 1 had only the fused one."""
    plain = {record.name for record in records if record.attention == "plain"}
    unnamed = {r.name for r in records if "search" in r.settings and not r.attention}
    for name in sorted(plain & unnamed):
        warn(
            f"{name} needs plain attention for a right gradient, and its older searches do not "
            "say which kernel they used: a new `run` name measures them all alike"
        )


def had_table(path: Path, description: Description, counted: dict[str, int]) -> bool:
    """Format 1 had no reaches and no containment, and format 2 no traces."""
    if path.name == "traces.parquet":
        return path.name in counted
    if path.name == "containment.csv":
        return path.with_name("comparison.json").is_file()
    return path.name != "reaches.csv" or bool(description.growing)


def warn_of_lost_reaches(path: Path, rows: int, records: list[Provenance], sources: int) -> None:
    """Format 2 did not count a table's rows, but its records name their targets."""
    grown = [(record.name, record.settings) for record in records if record.kind == "reach"]
    targets = Counter(
        (name, job["search"], job["m"], target)
        for name, job in grown
        for target in range(job["first"], job["stop"])
    )
    # Merged runs may hold a target twice, so this is no proof of damage.
    if rows < (expected := sum(min(count, sources) for count in targets.values())):
        warn(f"{path} may be cut short: it has {rows} rows, and its run measured {expected}")


def with_unlisted_curves(description: Description, data: Path) -> Description:
    """In format 1 a failure could leave a run.json that does not fit its tables."""
    if "cramming" not in description.stages:
        return description
    from seqreach.store import tables  # imports pandas, which planning does not need

    cramming = description.section(Cramming)
    sources = {source.name: source for source in description.sources}
    searches = {variant.name: variant for variant in cramming.searches}
    for row in tables.read(data / "cramming.csv").itertuples():
        kind = "random" if row.choices > 0 else "text"
        sources.setdefault(row.source, SourceRecord(name=row.source, label=row.source, kind=kind))
        searches[row.search] = searches.get(row.search) or Variant(name=row.search)
    cramming = cramming.changed(searches=list(searches.values()))
    return description.changed(sources=list(sources.values()), cramming=cramming)


def identify_by_openings(sides: list[Witnesses]) -> None:
    """Format 2 kept no hash of a target, so the text of the tokens that it kept stands in."""
    openings = []
    for side in sides:
        tokenizer, lengths = Subject.of(side.model).tokenizer, side.claimed_lengths
        ends = np.where(side.statistics.get("censored", False), lengths, side.tokens.shape[1])
        kept = (row[:end] for row, end in zip(side.tokens, ends, strict=True))
        texts = (tokenizer.decode(row, skip_special_tokens=True) for row in kept)
        openings.append([text.strip().rstrip("\ufffd") for text in texts])
        reached = (row[side.given : n] for row, n in zip(side.tokens, lengths, strict=True))
        side.statistics["characters"] = np.array(
            [targets.characters(tokenizer, r) for r in reached]
        )
        side.details["tokenizer"] = targets.tokenizer_id(tokenizer)
    for number, (side, own) in enumerate(zip(sides, openings, strict=True)):
        shared = [
            [
                min(text, other, key=len)
                for other in openings[1 - number]
                if _begin_alike(text, other)
            ]
            for text in own
        ]
        side.statistics["content"] = np.array(
            [max(texts, key=len, default=f"\0{number}") for texts in shared], dtype=object
        )


def _begin_alike(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
