# Ask what limits a reach: a text's surprisal, a prompt's coordinates, or its bits.


rule predict_reaches:
    """Predict each target's reach from one forward pass."""
    input:
        model=made_by(rules.fetch_model),
        targets=made_by(rules.sample_targets),
    output:
        "results/{run}/measurements/predict/{model}/{source}-first{stop}-{key}.safetensors",
    log:
        "results/{run}/logs/predict/{model}/{source}-first{stop}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/predict/{model}/{source}-first{stop}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(prediction_settings),
        runtime=minutes_for(prediction_settings),
    params:
        settings=prediction_settings,
    script:
        "../workflow/scripts/predict_reaches.py"


rule confined_reach:
    """Grow prompts that lie on one grid, or that have only some free coordinates."""
    input:
        model=made_by(rules.fetch_model),
        targets=made_by(rules.sample_targets, source=UNIFORM.name, stop=CONFIG.law.targets),
    output:
        "results/{run}/measurements/confined/{model}/{knob}-{key}.safetensors",
    log:
        "results/{run}/logs/confined/{model}/{knob}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/confined/{model}/{knob}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(knob_settings),
        runtime=minutes_for(knob_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=knob_settings,
    script:
        "../workflow/scripts/reach.py"
