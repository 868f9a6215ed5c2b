# Search for prompts that make a model emit given targets.


rule fetch_model:
    """Download a model on the submitting host, and record its revision."""
    output:
        "results/{run}/measurements/fetch/{model}-{key}.json",
    log:
        "results/{run}/logs/fetch/{model}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/fetch/{model}-{key}.tsv"
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_for(model_settings),
        runtime=minutes_for(model_settings),
    params:
        settings=model_settings,
    script:
        "../workflow/scripts/fetch_model.py"


rule sample_targets:
    """Tokenize a source's first targets for one model. It may download the source."""
    input:
        model=made_by(rules.fetch_model),
    output:
        "results/{run}/measurements/targets/{model}/{source}-first{stop}-{key}.safetensors",
    log:
        "results/{run}/logs/targets/{model}/{source}-first{stop}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/targets/{model}/{source}-first{stop}-{key}.tsv"
    priority: 20
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_for(target_settings),
        runtime=minutes_for(target_settings),
    params:
        settings=target_settings,
    script:
        "../workflow/scripts/sample_targets.py"


rule fetch:
    """Everything that needs the network."""
    input:
        downloads,


rule reach:
    """Grow a prompt for each of some targets, as far as it will reach."""
    input:
        model=made_by(rules.fetch_model),
        targets=made_by(rules.sample_targets),
        start=smaller_effort,
    output:
        "results/{run}/measurements/reach/{model}/{source}/{search}/"
        "{decoding}-m{m}-steps{steps}-{first}to{stop}-{key}.safetensors",
    log:
        "results/{run}/logs/reach/{model}/{source}/{search}/"
        "{decoding}-m{m}-steps{steps}-{first}to{stop}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/reach/{model}/{source}/{search}/"
        "{decoding}-m{m}-steps{steps}-{first}to{stop}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(reach_settings),
        runtime=minutes_for(reach_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=reach_settings,
    script:
        "../workflow/scripts/reach.py"


rule pilot:
    """Bracket the length at which a fixed-length search fails, with a few targets."""
    input:
        model=made_by(rules.fetch_model),
        targets=made_by(rules.sample_targets),
    output:
        "results/{run}/measurements/pilot/{model}/{source}/{search}/"
        "{decoding}-m{m}-first{stop}-{key}.safetensors",
    log:
        "results/{run}/logs/pilot/{model}/{source}/{search}/"
        "{decoding}-m{m}-first{stop}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/pilot/{model}/{source}/{search}/"
        "{decoding}-m{m}-first{stop}-{key}.tsv"
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(pilot_settings),
        runtime=minutes_for(pilot_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=pilot_settings,
    script:
        "../workflow/scripts/pilot.py"


rule cram:
    """Search a prompt for each of some targets, all cut to one length."""
    input:
        model=made_by(rules.fetch_model),
        targets=made_by(rules.sample_targets),
        pilot=branch(is_automatic, made_by(rules.pilot, stop=CRAMMING.auto.pilot_targets)),
    output:
        "results/{run}/measurements/cram/{model}/{source}/{search}/"
        "{decoding}-m{m}-n{n}-{first}to{stop}-{key}.safetensors",
    log:
        "results/{run}/logs/cram/{model}/{source}/{search}/"
        "{decoding}-m{m}-n{n}-{first}to{stop}-{key}.log",
    benchmark:
        "results/{run}/benchmarks/cram/{model}/{source}/{search}/"
        "{decoding}-m{m}-n{n}-{first}to{stop}-{key}.tsv"
    wildcard_constraints:
        n=r"(auto)?\d+",
    conda:
        ENVIRONMENT
    threads: CONFIG.compute.threads
    resources:
        **SITE,
        gpu=gpu,
        mem_mb=memory_for(point_settings),
        runtime=minutes_for(point_settings),
        batch_tokens=BATCH_TOKENS,
    params:
        settings=point_settings,
    script:
        "../workflow/scripts/cram.py"
