# Prove, for every token, how far it can lead at most.
use rule measure as prove_tokens with:
    wildcard_constraints:
        kind="prove",
    resources:
        **ON_NODE,
        gpu=gpu,
