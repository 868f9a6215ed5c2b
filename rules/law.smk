# Ask what limits a reach: a text's surprisal, a prompt's coordinates, or its bits.


rule predict_reaches:
    """Predict each target's reach from one forward pass."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/predict/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/predict/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/predict/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/predict_reaches.py"


rule confined_reach:
    """Grow prompts that lie on one grid, or that have only some free coordinates."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/confined/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/confined/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/confined/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/reach.py"
