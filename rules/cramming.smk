# Tokenize one source for one model. It may download the source, so it runs on the submitting host.
use rule measure as sample_targets with:
    wildcard_constraints:
        kind="targets",
    priority: 20
    localrule: True
    threads: 1


# Grow a prompt for each target of one model, source, search and m.
use rule measure as reach with:
    wildcard_constraints:
        kind="reach",
    resources:
        **ON_NODE,
        gpu=gpu,


# Bracket one curve's transition with a few targets.
use rule measure as pilot with:
    wildcard_constraints:
        kind="pilot",
    resources:
        **ON_NODE,
        gpu=gpu,


# Search prompts for every target of one point: a model, source, search, m and n.
use rule measure as cram with:
    wildcard_constraints:
        kind="cram",
    resources:
        **ON_NODE,
        gpu=gpu,
