# Sample final states: their radius, ranges and angles.
use rule measure as measure_support with:
    wildcard_constraints:
        kind="support",
    priority: 5
    resources:
        **ON_NODE,
        gpu=gpu,
