# Which files the config asks for.

from snakemake.iocontainers import Wildcards

from seqreach.store import formats


def wildcards_of(known=None, **changes):
    values = dict(known.items() if known else {}) | changes
    return Wildcards(fromdict={name: str(value) for name, value in values.items()})


def output_of(rule, known=None, **changes):
    """A measuring rule's file, with the key of the settings that these wildcards give."""
    wildcards = wildcards_of(known, **changes, run=DESCRIPTION.run)
    key = rule.params.settings(wildcards).key
    return str(rule.output[0]).format(**dict(wildcards.items()) | {"key": key})


def made_by(rule, **changes):
    """An input that another rule measures. The key hashes its content, so its age says nothing."""

    def path(wildcards):
        file = output_of(rule, wildcards, **changes)
        # If Snakemake made a deleted input again, it would repeat the finished jobs that read it.
        return ancient(file) if Path(file).exists() or not is_finished(wildcards) else []

    return path


def is_finished(wildcards):
    """And not forced to run. No two rules share a key, so the wildcards alone tell a job's file."""
    values, dag = dict(wildcards.items()), workflow.dag
    alike = (each for each in workflow.rules if each.wildcard_names == values.keys())
    files = (each.output[0].apply_wildcards(values) for each in alike if each not in dag.forcerules)
    return any(Path(file).exists() and file not in dag.forcefiles for file in files)


def finished_pieces(rule, **curve):
    """The other wildcards of each file that this rule has made for a curve, under these settings."""
    pattern = expand(rule.output[0], run=DESCRIPTION.run, **curve, allow_missing=True)[0]
    found = glob_wildcards(pattern)
    pieces = (wildcards_of(curve, **dict(zip(found._fields, row))) for row in sorted(zip(*found)))
    return [piece for piece in pieces if rule.params.settings(piece).key == piece.key]


def efforts_up_to(steps, **curve):
    """The finished reaches of these steps, and then those of fewer, with the most first."""
    found = finished_pieces(rules.reach, **curve)
    counted = [piece for piece in found if piece.steps != "auto"]
    fewer = [piece for piece in counted if steps == "auto" or int(piece.steps) < int(steps)]
    fewer.sort(key=lambda piece: -int(piece.steps))
    return [piece for piece in found if piece.steps == str(steps)] + fewer


def smaller_effort(wildcards):
    """The same targets' reaches after fewer steps, for the search to go on from."""
    piece = {name: v for name, v in wildcards.items() if name not in ("run", "steps", "key")}
    earlier = [w for w in efforts_up_to(wildcards.steps, **piece) if w.steps != wildcards.steps]
    return ancient(output_of(rules.reach, earlier[0])) if earlier else []


@cache
def curves():
    return CRAMMING.curves(list(MODELS), list(SOURCES))


def wanted(rule, search="", used=range(0), /, **wildcards):
    settings = rule.params.settings(wildcards_of(wildcards))
    return Wanted(output_of(rule, wildcards), settings, search, used)


def searches_of(curve):
    variant, search = curve.way.variant, curve.way.name
    decoding = decoding_for(curve.model, curve.way.decoding).suffix
    known = dict(model=curve.model, source=curve.source, search=variant.name, decoding=decoding)
    known["m"] = curve.m

    def covering(rule, finished, most, **wildcards):
        ranges = [range(int(piece.first), int(piece.stop)) for piece in finished]
        for piece in searches.pieces(curve.numbers, ranges, most):
            ends = {"first": piece.searched.start, "stop": piece.searched.stop}
            yield wanted(rule, search, piece.used, **known, **ends, **wildcards)

    if search in DESCRIPTION.growing:
        steps = recipe_of(variant.name, curve.m).steps
        finished = efforts_up_to(steps, **known)
        yield from covering(rules.reach, finished, CRAMMING.targets_per_job, steps=steps)
        return
    for length in CRAMMING.lengths_of(variant):
        if length == "auto":
            yield wanted(rules.pilot, search, **known, stop=CRAMMING.auto.pilot_targets)
        # A fixed number of points read their n from the pilot, so the DAG stays static.
        automatic = [f"auto{index}" for index in range(CRAMMING.auto.cells)]
        for n in automatic if length == "auto" else [length]:
            finished = finished_pieces(rules.cram, **known, n=n)
            yield from covering(rules.cram, finished, curve.numbers.stop, n=n)


def measurements_of(stage, model):
    own = [curve for curve in curves() if curve.model == model]
    if stage in ("cramming", "comparison"):
        yield from (file for curve in own for file in searches_of(curve))
    if stage in ("support", "comparison"):
        yield wanted(rules.measure_support, model=model)
    if stage == "cells":
        for shard in range(CONFIG.cells.shards):
            yield wanted(rules.count_cells, model=model, shard=shard)
        yield wanted(rules.sample_cells, model=model)
        yield wanted(rules.cut_plane, model=model)
    if stage == "copying":
        yield wanted(rules.evaluate_copying, model=model)
    if stage == "census":
        yield wanted(rules.count_outputs, model=model)
    if stage == "law":
        for source in dict.fromkeys(curve.source for curve in own):
            stop = max(curve.numbers.stop for curve in own if curve.source == source)
            yield wanted(rules.predict_reaches, model=model, source=source, stop=stop)
        yield from (wanted(rules.confined_reach, model=model, knob=knob) for knob in KNOBS)
    if stage == "proofs":
        yield wanted(rules.prove_tokens, model=model)


@cache
def wanted_for(stage):
    """The measurements that a stage's tables are made from."""
    models = MODELS if stage in stages.switched_on(CONFIG.stages) else []
    return [file for model in models for file in measurements_of(stage, model)]


def every_measurement():
    return [file.path for stage in stages.STAGES for file in wanted_for(stage)]


def downloads(wildcards):
    files = [file for stage in stages.STAGES for file in wanted_for(stage)]
    draws = {file.settings.inputs.get("targets") for file in files if not Path(file.path).exists()}
    return [output_of(rules.fetch_model, model=model) for model in MODELS] + sorted(
        output_of(
            rules.sample_targets, model=draw.model.name, source=draw.source.name, stop=draw.count
        )
        for draw in draws - {None}
    )


def data_of(*some):
    return [f"{RUN}/data/{name}" for stage in some for name in stages.files_of(stage)]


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
