rule finetune:
    """Teach a model to copy. It is the longest single job, so it starts early."""
    input:
        inputs_of("finetune"),
    output:
        result=PLAN.pattern("finetune"),
    log:
        log_of("finetune"),
    priority: 10
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("finetune"),
        runtime=runtime_of("finetune"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE


rule evaluate_copying:
    """Test the fine-tuned model on fresh strings of each length."""
    input:
        inputs_of("copy"),
    output:
        result=PLAN.pattern("copy"),
    log:
        log_of("copy"),
    conda:
        ENVIRONMENT
    threads: SETTINGS["compute"]["threads"]
    resources:
        **ON_GPU,
        mem_mb=memory_of("copy"),
        runtime=runtime_of("copy"),
        gpu=gpu,
    params:
        **MEASURE_PARAMS,
    shell:
        MEASURE
