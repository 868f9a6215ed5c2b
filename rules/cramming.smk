rule pilot:
    """Bracket one curve's transition with a few targets."""
    input:
        inputs_of("pilot"),
    output:
        result=PLAN.pattern("pilot"),
    log:
        log_of("pilot"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("pilot"),
        runtime=runtime_of("pilot"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule cram:
    """Search prompts for every target of one cell: a model, source, search, m and n."""
    input:
        inputs_of("cram"),
    output:
        result=PLAN.pattern("cram"),
    log:
        log_of("cram"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("cram"),
        runtime=runtime_of("cram"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE
