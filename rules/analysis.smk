# From measurements to tidy tables, fits, figures and tables. Nothing here imports torch.


wildcard_constraints:
    figure="|".join(products.FIGURES),
    table="|".join(products.TABLES),


rule settings:
    input:
        stamp("settings", SHARED_SETTINGS),
    output:
        f"{RUN}/data/run.json",
    log:
        f"{RUN}/logs/settings.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    params:
        settings=SHARED_SETTINGS,
    script:
        "../workflow/scripts/settings.py"


for stage in STAGES:

    rule:
        name:
            f"tidy_{stage}"
        input:
            stamp(stage, [SETTINGS["redraw"], PLAN.paths(*layout.KINDS[stage])]),
            code("analysis/tidy.py"),
            PLAN.paths(*layout.KINDS[stage]),
            stored=[f"{SETTINGS['redraw']}/data/{name}" for name in layout.files(stage)]
            * bool(SETTINGS["redraw"]),
        output:
            data_of([stage]),
        log:
            f"{RUN}/logs/tidy_{stage}.log",
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=1500,
            runtime=30,
        params:
            stage=stage,
            jobs=PLAN.of_kind(*layout.KINDS[stage]),
        script:
            "../workflow/scripts/tidy.py"


rule bootstrap:
    """Refit every curve to resampled targets, once for all the figures and tables."""
    input:
        code("analysis/fits.py", "analysis/curves.py"),
        outcomes=f"{RUN}/data/cramming.csv",
    output:
        f"{RUN}/{layout.RESAMPLES}",
    log:
        f"{RUN}/logs/bootstrap.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **ON_CPU,
        mem_mb=1500,
        runtime=60,
    script:
        "../workflow/scripts/bootstrap.py"


rule draw:
    input:
        lambda wildcards: inputs_of_product(wildcards.figure),
    output:
        pdf=f"{RUN}/figures/{{figure}}.pdf",
        png=report(
            f"{RUN}/figures/{{figure}}.png",
            caption="../paper/captions/product.rst",
            category="Figures",
            labels={"figure": "{figure}"},
        ),
    log:
        f"{RUN}/logs/{{figure}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1500,
        runtime=15,
    params:
        run=lambda wildcards: RUN,
        stages=lambda wildcards: products.stages_read(wildcards.figure, STAGES),
        caption=lambda wildcards: products.FIGURES[wildcards.figure].caption,
    script:
        "../workflow/scripts/draw.py"


use rule draw as draw_model with:
    input:
        lambda wildcards: inputs_of_product("figure2"),
    output:
        pdf=f"{RUN}/figures/models/{{model}}.pdf",
        png=report(
            f"{RUN}/figures/models/{{model}}.png",
            caption="../paper/captions/product.rst",
            category="Figure 2 for each model",
            labels={"model": "{model}"},
        ),
    log:
        f"{RUN}/logs/models/{{model}}.log",
    localrule: True
    params:
        run=lambda wildcards: RUN,
        stages=["cramming"],
        caption=products.FIGURES["figure2"].caption,


rule tabulate:
    input:
        lambda wildcards: inputs_of_product(wildcards.table),
    output:
        csv=report(
            f"{RUN}/tables/{{table}}.csv",
            caption="../paper/captions/product.rst",
            category="Tables",
            labels={"table": "{table}"},
        ),
        others=multiext(f"{RUN}/tables/{{table}}", ".md", ".tex", ".json"),
    log:
        f"{RUN}/logs/{{table}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1500,
        runtime=15,
    params:
        run=lambda wildcards: RUN,
        stages=lambda wildcards: products.stages_read(wildcards.table, STAGES),
        caption=lambda wildcards: products.TABLES[wildcards.table].caption,
    script:
        "../workflow/scripts/tabulate_results.py"


rule published:
    """The paper's own lines and ratios, recomputed from its numbers. It needs no model."""
    input:
        code("analysis/*.py", "figures/*.py"),
    output:
        pdf="results/published/n50.pdf",
        png="results/published/n50.png",
        slopes=multiext("results/published/slopes", ".csv", ".md", ".tex", ".json"),
        table1=multiext("results/published/table1", ".csv", ".md", ".tex", ".json"),
    log:
        "results/published/published.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1500,
        runtime=15,
    script:
        "../workflow/scripts/published.py"


# A named target for each figure and table.
for product in products.PRODUCTS:

    rule:
        name:
            product
        input:
            lambda wildcards, product=product: files_of_target(product),
