# Bound the outputs by the geometry of a model's final states and of its output rows.


rule measure_support:
    """Sample a model's final states, for their radius, ranges and angles."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/support/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/support/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/support/{model}-{key}.tsv"
    priority: 5
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(support_settings),
        runtime=minutes_for(support_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=support_settings,
    script:
        "../workflow/scripts/measure_support.py"


rule count_cells:
    """Count the winning tokens among one shard of uniform points of the support's box."""
    input:
        model=made_by(rules.fetch_model),
        support=made_by(rules.measure_support),
    output:
        "results/{run}/measurements/count/{model}/shard{shard}-{key}.safetensors",
    log:
        "results/{run}/logs/count/{model}/shard{shard}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/count/{model}/shard{shard}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(count_settings),
        runtime=minutes_for(count_settings),
    params:
        settings=count_settings,
    script:
        "../workflow/scripts/count_cells.py"


rule sample_cells:
    """Estimate the volumes of random tokens' cells by importance sampling."""
    input:
        model=made_by(rules.fetch_model),
        support=made_by(rules.measure_support),
    output:
        "results/{run}/measurements/sample/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/sample/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/sample/{model}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(volume_settings),
        runtime=minutes_for(volume_settings),
    params:
        settings=volume_settings,
    script:
        "../workflow/scripts/sample_cells.py"


rule cut_plane:
    """Find the winning tokens on the plane through three final states."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/plane/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/plane/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/plane/{model}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(plane_settings),
        runtime=minutes_for(plane_settings),
    params:
        settings=plane_settings,
    script:
        "../workflow/scripts/cut_plane.py"


rule count_outputs:
    """Decode from every prompt of one token, and count the different outputs."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/outputs/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/outputs/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/outputs/{model}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(census_settings),
        runtime=minutes_for(census_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=census_settings,
    script:
        "../workflow/scripts/count_outputs.py"


rule prove_tokens:
    """Prove, for every token, how far it can lead at most."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/prove/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/prove/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/prove/{model}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(proof_settings),
        runtime=minutes_for(proof_settings),
    params:
        settings=proof_settings,
    script:
        "../workflow/scripts/prove_tokens.py"
