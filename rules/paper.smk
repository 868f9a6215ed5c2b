report: "../paper/captions/workflow.rst"


PRODUCT_FILES = [
    file for name in products.available(PLAN.description) for file in files_of_target(name)
]


use rule settings as typeset with:
    input:
        PRODUCT_FILES,
        data_of(PLAN.stages),
        f"{RUN}/data/run.json",
        task=lambda wildcards: tasks.report_task(PLAN),
    output:
        report(f"{RUN}/paper.pdf", caption="../paper/captions/product.rst", category="Report"),
        report(
            f"{RUN}/provenance.json",
            caption="../paper/captions/provenance.rst",
            category="Report",
        ),
    log:
        f"{RUN}/logs/typeset.log",
    localrule: True
    params:
        caption="The whole reproduction: findings, method, figures, tables and departures.",


rule paper:
    input:
        PRODUCT_FILES,
        f"{RUN}/data/run.json",
        rules.typeset.output,


# The report from whatever has finished. It shares no file with a run, so it can go beside one.
use rule settings as partial with:
    input:
        task=lambda wildcards: tasks.partial_task(PLAN),
    output:
        f"{RUN}/partial/paper.pdf",
    log:
        f"{RUN}/logs/partial.log",
    localrule: True
