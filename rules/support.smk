# Bound the outputs by the geometry of a model's final states and of its output rows.


rule measure_support:
    """Sample a model's final states, for their radius, ranges and angles."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/support/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/support/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/support/{name}-{key}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/measure_support.py"


rule count_cells:
    """Count the winning tokens among one shard of uniform points of the support's box."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/count/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/count/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/count/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/count_cells.py"


rule sample_cells:
    """Estimate the volumes of random tokens' cells by importance sampling."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/sample/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/sample/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/sample/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/sample_cells.py"


rule cut_plane:
    """Find the winning tokens on the plane through three final states."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/plane/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/plane/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/plane/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/cut_plane.py"


rule count_outputs:
    """Decode from every prompt of one token, and count the different outputs."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/outputs/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/outputs/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/outputs/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/count_outputs.py"


rule prove_tokens:
    """Prove, for every token, how far it can lead at most."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/prove/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/prove/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/prove/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/prove_tokens.py"
