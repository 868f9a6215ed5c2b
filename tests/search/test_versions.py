"""What changes a search's results must raise its version, or stored results would be mixed."""

import pytest
import tiny

from seqreach.search.catalogue import SEARCHES

# By search and version: the size of the prompts that it finds, and their steps and lengths.
EXPECTED = {
    ("grow", 4): (667.432, 118),
    ("tuned", 1): (5793.549, 124),
    ("paper", 1): (73.174, 124),
    ("typed", 4): (58.946, 104),
}


def fingerprint(kind):
    model, tokens = tiny.language_model(tiny.network().double()), tiny.random_tokens(4, 6)
    found = tiny.run_search(model, kind(steps=25), tokens, m=3)
    return float(found["prompts"].abs().sum()), int(found["steps"].sum() + found["lengths"].sum())


@pytest.mark.parametrize("name", SEARCHES)
def test_a_seeded_search_finds_what_its_version_found(name):
    kind = SEARCHES[name]
    assert fingerprint(kind) == pytest.approx(EXPECTED[name, kind.version], rel=1e-4)
