# Settings come from config/default.yaml, then the preset, then --configfile and --config.
include: "rules/common.smk"
include: "rules/targets.smk"
include: "rules/cramming.smk"
include: "rules/support.smk"
include: "rules/cells.smk"
include: "rules/copying.smk"
include: "rules/analysis.smk"
include: "rules/paper.smk"


rule all:
    default_target: True
    input:
        rules.paper.input,
