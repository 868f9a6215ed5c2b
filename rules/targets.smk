rule fetch_model:
    """Download a model on the submitting host, and record its revision."""
    output:
        result=PLAN.pattern("fetch"),
    log:
        log_of("fetch"),
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule sample_targets:
    """Tokenize one source for one model. It may download the source, so it is local too."""
    input:
        inputs_of("targets"),
    output:
        result=PLAN.pattern("targets"),
    log:
        log_of("targets"),
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=120,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule fetch:
    """Everything that needs the network."""
    input:
        PLAN.paths("fetch", "targets"),
