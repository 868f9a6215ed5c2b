# From measurements to tidy tables, figures and tables. Nothing here imports torch.

SMALL = {"mem_mb": 1500, "runtime": 30}
TASK = 'exec python "$WORK" --task {input.task:q} 2> {log:q}'


wildcard_constraints:
    figure="|".join(name for name in PRODUCTS if PRODUCTS[name].is_figure),
    table="|".join(name for name in PRODUCTS if not PRODUCTS[name].is_figure),


rule settings:
    """Record the run's settings, once all its tables are current. The other rules share this body,
    but Snakemake does not hand down `localrule`."""
    input:
        data_of(PLAN.stages),
        task=lambda wildcards: tasks.task_file(PLAN, "describe", settings=PLAN.description.plain()),
    output:
        f"{RUN}/data/run.json",
    log:
        f"{RUN}/logs/settings.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **SMALL,
    shell:
        TASK


for stage in PLAN.stages:

    # `use rule` cannot take a computed name.
    rule:
        name:
            f"tidy_{stage}"
        input:
            measurements_of(stage),
            task=tidy_task(stage),
        output:
            data_of([stage]),
        log:
            f"{RUN}/logs/tidy_{stage}.log",
        localrule: True
        conda:
            ENVIRONMENT
        resources:
            **SMALL,
        shell:
            TASK


use rule settings as draw with:
    input:
        lambda wildcards: data_of_product(wildcards.figure),
        task=lambda wildcards: tasks.product_task(PLAN, wildcards.figure),
    output:
        figure_files("{figure}", "Figures", {"figure": "{figure}"}),
    log:
        f"{RUN}/logs/{{figure}}.log",
    localrule: True
    params:
        caption=lambda wildcards: PRODUCTS[wildcards.figure].product.caption,


use rule settings as draw_model with:
    input:
        lambda wildcards: data_of_product("figure2"),
        task=lambda wildcards: tasks.product_task(PLAN, "figure2", wildcards.model),
    output:
        figure_files("models/{model}", "Figure 2 for each model", {"model": "{model}"}),
    log:
        f"{RUN}/logs/models/{{model}}.log",
    localrule: True
    params:
        caption=PRODUCTS["figure2"].product.caption,


use rule settings as tabulate with:
    input:
        lambda wildcards: data_of_product(wildcards.table),
        task=lambda wildcards: tasks.product_task(PLAN, wildcards.table),
    output:
        report(
            f"{RUN}/tables/{{table}}.csv",
            caption="../paper/captions/product.rst",
            category="Tables",
            labels={"table": "{table}"},
        ),
        multiext(f"{RUN}/tables/{{table}}", ".md", ".tex", ".json"),
    log:
        f"{RUN}/logs/{{table}}.log",
    localrule: True
    params:
        caption=lambda wildcards: PRODUCTS[wildcards.table].product.caption,


# The paper's own lines and ratios, recomputed from its numbers. It needs no model.
use rule settings as published with:
    input:
        task=lambda wildcards: tasks.task_file(PLAN, "published"),
    output:
        multiext("results/published/n50", ".pdf", ".png"),
        multiext("results/published/slopes", ".csv", ".md", ".tex", ".json"),
        multiext("results/published/table1", ".csv", ".md", ".tex", ".json"),
    log:
        "results/published/published.log",
    localrule: True


# A named target for each figure and table.
for product in PRODUCTS:

    rule:
        name:
            product
        input:
            lambda wildcards, product=product: files_of_target(product),
