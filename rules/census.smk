# Decode from every one-token prompt, and count the different outputs.
use rule measure as count_outputs with:
    wildcard_constraints:
        kind="outputs",
    resources:
        **ON_NODE,
        gpu=gpu,
