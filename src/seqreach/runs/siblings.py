"""Files that answer a job's question for some of its targets, so that none is searched twice."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seqreach.runs.searches import Searching

NAME = re.compile(r"(?P<family>.*)-(?P<first>\d+)to(?P<stop>\d+)-(?P<key>\w{10})\.safetensors")


class Sibling(NamedTuple):
    path: Path
    numbers: range
    key: str


Listing = dict[str, list[Sibling]]  # by the start of their names


def listed(folder: Path) -> Listing:
    found = defaultdict(list)
    for path in sorted(folder.glob("*.safetensors")):
        if name := NAME.fullmatch(path.name):
            numbers = range(int(name["first"]), int(name["stop"]))
            found[name["family"]].append(Sibling(path, numbers, name["key"]))
    return found


def of(job: Searching, listing: Listing) -> Iterator[Sibling]:
    """A sibling has the key that this job would have, if it were for the sibling's targets."""
    for sibling in listing.get(Path(job.family).name, []):
        if sibling.numbers.start < job.numbers.stop and job.numbers.start < sibling.numbers.stop:
            same = job.of_targets(sibling.numbers)
            # A reach of release 0.3 may have gone on from fewer steps, so only its points count.
            if sibling.key == same.key or (job.kind == "cram" and sibling.key == same.older_key):
                yield sibling
