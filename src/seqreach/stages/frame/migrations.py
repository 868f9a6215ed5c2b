"""All that is done for the sake of stored runs and configs of older format versions."""

from collections import Counter
from pathlib import Path

import numpy as np

from seqreach.errors import SeqreachError, warn
from seqreach.lm import generation, hub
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
    """Whether this stored result is of a kind that an earlier release got wrong."""
    if isinstance(job.settings, Draw):
        return _is_of_format_1(job) and _was_misread(job.settings)
    if not isinstance(job.settings, Searching):
        return False
    if job.settings.variant.name == "paper" and _scales_embeddings(job) and _is_of_format_1(job):
        return True
    return _ignored_rules(job)


def _ignored_rules(job: Job) -> bool:
    """Before format 4, searches ignored a model's repetition penalty and the like."""
    if not generation.rules_in(_model_file(job, "generation_config.json")):
        return False
    try:
        return "rules" not in job.read(only_details=True)[1]
    except SeqreachError:
        return False  # the job that reads it will name the damage


def _model_file(job: Job, name: str) -> Json:
    fetched = job.inputs["model"]
    folders = [fetched.read()[1]["files"]["folder"], job.model.place] if fetched.done else []
    files = (Path(folder, name) for folder in folders)
    return next((hub.read_config(file) for file in files if file.is_file()), {})


def _is_of_format_1(job: Job) -> bool:
    try:
        return "asked_revision" not in job.provenance().model_fields_set
    except SeqreachError:
        return False  # the job that reads it will name the damage


def _was_misread(draw: Draw) -> bool:
    """Every file that is not Unicode was taken for Windows-1252."""
    paths = [] if draw.source.encoding else draw.source.local_files()
    try:
        for path in (path for path in paths if files.kind_of(path) != ".parquet"):
            files.read_text(path)
    except SeqreachError:
        return True
    return False


def _scales_embeddings(job: Job) -> bool:
    """`paper` started from the embeddings' size after their scaling, and not before."""
    model = _model_file(job, "config.json") or {"model_type": job.model.path}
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
    from seqreach.stages.frame import tidy_files  # imports pandas, which planning does not need

    cramming = description.section(Cramming)
    sources = {source.name: source for source in description.sources}
    searches = {variant.name: variant for variant in cramming.searches}
    listed = {way.name for way in cramming.ways}
    for row in tidy_files.read(data / "cramming.csv").itertuples():
        kind = "random" if row.choices > 0 else "text"
        sources.setdefault(row.source, SourceRecord(name=row.source, label=row.source, kind=kind))
        if row.search not in listed:
            searches.setdefault(row.search, Variant(name=row.search))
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
