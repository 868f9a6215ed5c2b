# Teach a model to copy strings, and find the length at which it fails.


rule finetune:
    """Fine-tune a model to copy. It is the longest single job, so it starts early."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/finetune/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/finetune/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/finetune/{name}-{key}.tsv"
    priority: 10
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/finetune.py"


rule evaluate_copying:
    """Test the fine-tuned model on fresh strings of each length."""
    input:
        unpack(inputs_of),
    output:
        "results/{run}/measurements/copy/{name}-{key}.safetensors",
    log:
        "results/{run}/logs/copy/{name}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/copy/{name}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **ON_A_NODE,
    params:
        settings=settings_of,
    script:
        "../workflow/scripts/evaluate_copying.py"
