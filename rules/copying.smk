# Teach a model to copy. It is the longest single job, so it starts early.
use rule measure as finetune with:
    wildcard_constraints:
        kind="finetune",
    priority: 10
    resources:
        **ON_NODE,
        gpu=gpu,


# Test the fine-tuned model on fresh strings of each length.
use rule measure as evaluate_copying with:
    wildcard_constraints:
        kind="copy",
    resources:
        **ON_NODE,
        gpu=gpu,
