# Search for prompts that make a model emit given targets.


rule fetch_model:
    """Download a model on the submitting host, and record its revision."""
    output:
        "results/{run}/measurements/fetch/{name}-{key}.json",
    log:
        "results/{run}/logs/fetch/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/fetch/{name}-{key}.tsv"
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **ON_THE_HOST,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/fetch_model.py"


rule sample_targets:
    """Tokenize a source's first targets for one model. It may download the source."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/targets/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/targets/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/targets/{name}-{key}.tsv"
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **ON_THE_HOST,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/sample_targets.py"


rule fetch:
    """Everything that needs the network."""
    input:
        downloads,


rule reach:
    """Grow a prompt for each of some targets, as far as it will reach."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/reach/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/reach/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/reach/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/reach.py"


rule pilot:
    """Bracket the length at which a fixed-length search fails, with a few targets."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/pilot/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/pilot/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/pilot/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/pilot.py"


rule cram:
    """Search a prompt for each of some targets, all cut to one length."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/cram/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/cram/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/cram/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/cram.py"
