# Count the winning tokens among one shard of uniform points.
use rule measure as count_cells with:
    wildcard_constraints:
        kind="count",
    resources:
        **ON_NODE,
        gpu=gpu,


# Estimate the volumes of random cells by importance sampling.
use rule measure as sample_cells with:
    wildcard_constraints:
        kind="sample",
    resources:
        **ON_NODE,
        gpu=gpu,


# Find the winning tokens on the plane through three states.
use rule measure as cut_plane with:
    wildcard_constraints:
        kind="plane",
    resources:
        **ON_NODE,
        gpu=gpu,
