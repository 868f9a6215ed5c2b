# Which outputs can a transformer reach at all? config/README.md has every setting.
from snakemake.utils import min_version

from seqreach import bundle

min_version("9.27")


configfile: str(bundle.CONFIG / "config.yaml")


report: "paper/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/files.smk"
include: "rules/cramming.smk"
include: "rules/support.smk"
include: "rules/copying.smk"
include: "rules/law.smk"
include: "rules/analysis.smk"
include: "rules/paper.smk"


rule all:
    """Everything that the config asks for."""
    default_target: True
    input:
        everything,
