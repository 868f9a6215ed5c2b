# Teach a model to copy strings, and find the length at which it fails.


rule finetune:
    """Fine-tune a model to copy. It is the longest single job, so it starts early."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/finetune/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/finetune/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/finetune/{model}-{key}.tsv"
    priority: 10
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(training_settings),
        runtime=minutes_for(training_settings),
    params:
        settings=training_settings,
    script:
        "../workflow/scripts/finetune.py"


rule evaluate_copying:
    """Test the fine-tuned model on fresh strings of each length."""
    input:
        model=made_by(rules.fetch_model),
        weights=made_by(rules.finetune),
    output:
        "results/{run}/measurements/copy/{model}-{key}.safetensors",
    log:
        "results/{run}/logs/copy/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/copy/{model}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(copy_settings),
        runtime=minutes_for(copy_settings),
    params:
        settings=copy_settings,
    script:
        "../workflow/scripts/evaluate_copying.py"
