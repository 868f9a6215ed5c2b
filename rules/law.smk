# Predict the reach of each target of one model and source.
use rule measure as predict_reaches with:
    wildcard_constraints:
        kind="predict",
    resources:
        **ON_NODE,
        gpu=gpu,


# Grow prompts that lie on one grid, or that have one number of free coordinates.
use rule measure as confined_reach with:
    wildcard_constraints:
        kind="confined",
    resources:
        **ON_NODE,
        gpu=gpu,
