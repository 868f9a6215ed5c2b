rule measure_support:
    """Sample final states: their radius, ranges and angles."""
    input:
        inputs_of("support"),
    output:
        result=PLAN.pattern("support"),
    log:
        log_of("support"),
    priority: 5
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("support"),
        runtime=runtime_of("support"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE
