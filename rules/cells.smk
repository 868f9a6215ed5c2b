rule count_cells:
    """Count the winning tokens among one shard of uniform points."""
    input:
        inputs_of("count"),
    output:
        result=PLAN.pattern("count"),
    log:
        log_of("count"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("count"),
        runtime=runtime_of("count"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule sample_cells:
    """Estimate the volumes of random cells by importance sampling."""
    input:
        inputs_of("sample"),
    output:
        result=PLAN.pattern("sample"),
    log:
        log_of("sample"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("sample"),
        runtime=runtime_of("sample"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule cut_plane:
    """Find the winning tokens on the plane through three states."""
    input:
        inputs_of("plane"),
    output:
        result=PLAN.pattern("plane"),
    log:
        log_of("plane"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("plane"),
        runtime=runtime_of("plane"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE
