# Settings are the defaults of docs/configuration.md, then the preset, --configfile and --config.
include: "rules/common.smk"
include: "rules/measure.smk"


for stage in STAGES.values():
    if stage.kinds:

        include: f"rules/{stage.name}.smk"


include: "rules/analysis.smk"
include: "rules/paper.smk"


rule all:
    default_target: True
    input:
        rules.paper.input,
