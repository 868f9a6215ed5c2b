# From measurements to tidy tables, figures and tables. Nothing here imports torch.


rule settings:
    """Record the run's settings. Every table and figure follows them, and the analysis code."""
    input:
        force_if_changed,
    output:
        f"{RUN}/data/run.json",
    log:
        f"{RUN}/logs/settings.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        description=DESCRIPTION,
        included=CONFIG.included,
        key=lambda wildcards: analysis_key(),
        versions=lambda wildcards: search_versions(),
    script:
        "../workflow/scripts/settings.py"


for stage in DESCRIPTION.on:

    rule:
        name:
            f"tidy_{stage}"
        input:
            settings=rules.settings.output[0],
            measurements=lambda wildcards, stage=stage: [file.path for file in PLAN.files(stage)],
        output:
            data_of(stage),
        log:
            f"{RUN}/logs/tidy_{stage}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            stage=stage,
            wanted=lambda wildcards, stage=stage: PLAN.files(stage),
            included=CONFIG.included,
            description=DESCRIPTION,
        script:
            "../workflow/scripts/tidy.py"

    describe(f"tidy_{stage}", f"Gather the measurements of `{stage}` into tidy tables.")


for name, product in products.PRODUCTS.items():

    rule:
        name:
            name
        input:
            settings=rules.settings.output[0],
            data=lambda wildcards, product=product: data_for(product),
        output:
            outputs_of(product),
        log:
            f"{RUN}/logs/{name}.log",
        localrule: True
        conda:
            ENVIRONMENT
        params:
            name=name,
            caption=product.caption,
            description=product.shown(DESCRIPTION),
        script:
            "../workflow/scripts/product.py"

    describe(name, product.summary)
