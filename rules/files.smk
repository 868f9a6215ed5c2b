# The files of a run. `PLAN` has the measurements, which follow from the config alone.

from seqreach.store import formats


def settings_of(wildcards):
    with exit_on_error():
        return PLAN.settings(wildcards.name, wildcards.key)


def inputs_of(wildcards):
    """Their keys hash their content, so their age says nothing."""
    settings = settings_of(wildcards)
    files = {role: PLAN.path(each) for role, each in settings.inputs.items()}
    # If Snakemake made a deleted input again, it would repeat the finished jobs that read it.
    needs_all = not is_finished(PLAN.path(settings))
    return {role: ancient(file) for role, file in files.items() if needs_all or Path(file).exists()}


def is_finished(file):
    """And not forced to run."""
    dag = workflow.dag
    is_forced = file in dag.forcefiles or any(rule.is_producer(file) for rule in dag.forcerules)
    return Path(file).exists() and not is_forced


def every_measurement():
    return [file.path for file in PLAN.every_file]


def downloads(wildcards):
    left = (file.settings for file in PLAN.every_file if not Path(file.path).exists())
    draws = {PLAN.path(each.targets) for each in left if "targets" in each.inputs}
    return [*map(PLAN.path, PLAN.models), *sorted(draws)]


def data_of(*some):
    return [f"{RUN}/data/{name}" for stage in some for name in plan.files_of(stage)]


def data_for(product):
    with exit_on_error():
        product.require(DESCRIPTION)
    return data_of(*product.stages(DESCRIPTION))


def every_product(wildcards=None):
    every = products.available(DESCRIPTION)
    return [f"{RUN}/{file}" for product in every for file in product.files(DESCRIPTION)]


def everything(wildcards):
    """Snakemake makes a deleted file again only if a target names it."""
    return [
        *every_measurement(),
        *data_of(*DESCRIPTION.on),
        *every_product(),
        *rules.typeset.output,
    ]


@cache
def analysis_key():
    """A hash of all that the tables and figures follow, apart from the measurements' content."""
    included = [file for run in CONFIG.included for file in sorted(run.glob("data/*.*"))]
    contents = list(map(formats.file_hash, included + products.code_files()))
    return formats.short_hash([DESCRIPTION.stored(), every_measurement(), contents])


def search_versions():
    searches = (file.settings for file in PLAN.every_file if hasattr(file.settings, "recipe"))
    return {each.variant.name: each.recipe.search_version for each in searches}


def force_if_changed(wildcards):
    """Snakemake's own triggers need its records, which a copied run lacks. This needs none."""
    stored = Path(rules.settings.output[0])
    if not stored.is_file() or analysis_key() not in stored.read_text("utf-8", "replace"):
        workflow.dag.forcefiles.add(rules.settings.output[0])
    return []


def outputs_of(product):
    """The browsable report shows a table's CSV, and a figure's last format."""
    files = [f"{RUN}/{file}" for file in product.files(DESCRIPTION)]
    shown = f".{DESCRIPTION.figures.suffixes[-1]}" if product.is_figure else ".csv"
    about = {"caption": "../paper/captions/product.rst"}
    about["category"] = "Figures" if product.is_figure else "Tables"
    reported = {file: report(file, **about, labels={"name": Path(file).stem}) for file in files}
    return [reported[file] if file.endswith(shown) else file for file in files]


def describe(rule_name, text):
    """A rule that a loop makes cannot have a docstring of its own."""
    if made := getattr(rules, rule_name, None):  # a module's user may have left it out
        made.rule.docstring = text
