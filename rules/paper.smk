report: "../paper/captions/workflow.rst"


PRODUCT_FILES = [
    file
    for name in products.available(products.PRODUCTS, STAGES)
    for file in files_of_product(name)
]


rule typeset:
    input:
        PRODUCT_FILES,
        data_of(STAGES),
        f"{RUN}/data/run.json",
        code("report.py", "pipeline/products.py"),
        sorted(bundle.ROOT.glob("paper/*.typ")),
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
    threads: 1
    resources:
        mem_mb=1500,
        runtime=15,
    params:
        caption="The whole reproduction: claims, method, figures, tables and departures.",
    script:
        "../workflow/scripts/typeset.py"


rule paper:
    input:
        PRODUCT_FILES,
        rules.typeset.output,
