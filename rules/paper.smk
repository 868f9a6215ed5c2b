# The PDF.


rule typeset:
    """Set the PDF: the paper for a reproduction, and a short report for any other run."""
    input:
        settings=rules.settings.output[0],
        data=data_of(*DESCRIPTION.on),
        products=every_product,
    output:
        pdf=report(f"{RUN}/paper.pdf", caption="../paper/captions/product.rst", category="Report"),
        provenance=report(
            f"{RUN}/provenance.json",
            caption="../paper/captions/provenance.rst",
            category="Report",
        ),
    log:
        f"{RUN}/logs/typeset.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        caption="The run's findings, figures and tables.",
        description=DESCRIPTION,
    script:
        "../workflow/scripts/typeset.py"


rule paper:
    """The same as `all`."""
    input:
        everything,


rule partial:
    """The report from whatever has finished. It shares no file with a run, so it can go beside one."""
    log:
        f"{RUN}/logs/partial.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        description=lambda wildcards: Description.of(CONFIG.changed(run=DESCRIPTION.run)),
        wanted=lambda wildcards: {stage: PLAN.files(stage) for stage in stages.STAGES},
    script:
        "../workflow/scripts/partial.py"


rule published:
    """The paper's own lines and ratios, recomputed from its numbers. It needs no model."""
    input:
        products.code_files(),
    output:
        multiext("results/published/n50", ".pdf", ".png"),
        multiext("results/published/slopes", ".csv", ".md", ".tex", ".json"),
        multiext("results/published/table1", ".csv", ".md", ".tex", ".json"),
    log:
        "results/published/published.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../workflow/scripts/published.py"
