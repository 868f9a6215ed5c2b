"""A job's search: its engine, its targets, and the witness file that it leaves."""

from pathlib import Path

from seqreach.measuring.jobs import Job
from seqreach.runs import measurements
from seqreach.search import finding, witness
from seqreach.search.base import FirstToken
from seqreach.search.engine import Engine
from seqreach.store.witnesses import Witnesses
from seqreach.texts import targets
from seqreach.texts.targets import Targets


def engine_of(job: Job) -> Engine:
    search, setup = job.settings.search(), job.settings.setup
    return finding.engine_for(job.model, job.tokenizer, search, setup, job.batch_tokens, True)


def drawn(job: Job, path: str, first_token: FirstToken) -> Targets:
    """All targets of a file of `sample_targets`, each with its cue."""
    arrays = measurements.read(path)[0]
    rows = [row[:n].tolist() for row, n in zip(arrays["tokens"], arrays["lengths"], strict=True)]
    return targets.with_cue(rows, job.tokenizer, first_token)


def search_and_save(
    job: Job, engine: Engine, every: Targets, draw: str, start: Witnesses | None = None
) -> None:
    """Of `every` target of the file `draw`, take those that the job is for."""
    first, origin = job.settings.first, measurements.read(draw, only_details=True)[1]
    witnesses = finding.find(engine, every.part(first, len(every)), job.checkpoint, start)
    if not engine.search.types:  # a token has no grid to be rounded to
        witnesses.statistics["bits"] = witness.precisions(engine.model, witnesses)
    if origin["documents"]:
        witnesses.details["documents"] = targets.numbered(origin["documents"])[first:]
        witnesses.details["offsets"] = origin["offsets"][first:]
    witnesses.details = job.details(choices=origin["choices"], **witnesses.details)
    witnesses.save(job.output)


def going_on(engine: Engine, path: str) -> Witnesses:
    """The witnesses of a smaller effort. The engine keeps the steps that they have not made."""
    start = Witnesses.load(Path(path))
    if not engine.search.steps_auto:
        made = start.statistics["steps"].max().item()
        engine.search = engine.search.changed(steps=max(1, engine.search.steps - made))
    return start
