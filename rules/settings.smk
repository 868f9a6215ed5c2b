# From a job's wildcards to the settings that decide its result. They give the key in its path.

CRAMMING = CONFIG.cramming
SOURCES = {source.name: source for source in CONFIG.sources}
VARIANTS = {variant.name: variant for variant in CRAMMING.searches}
UNIFORM = Source(name="uniform.knobs", kind="random")
KNOBS = {"none": {}} if CONFIG.law.bits or CONFIG.law.free else {}
KNOBS |= {f"bits{bits}": {"bits": bits} for bits in sorted(CONFIG.law.bits)}
KNOBS |= {f"free{free}": {"free": free} for free in sorted(CONFIG.law.free)}


def model_settings(w):
    return MODELS[w.model]


def target_settings(w):
    source = (SOURCES | {UNIFORM.name: UNIFORM})[w.source]
    return searches.Draw(
        model=MODELS[w.model],
        source=source,
        content=source.content,
        count=w.stop,
        seed=CONFIG.seed,
    )


@cache
def decoding_for(model, decoding):
    """A local model's `auto` is known beforehand, so it shares the files of that dtype."""
    return decoding.changed(dtype=MODELS[model].entry.stated_dtype(decoding.dtype))


@cache
def recipe_of(search, m):
    return Recipe.of(CRAMMING.search(VARIANTS[search]).sized(int(m)))


def search_versions():
    names = VARIANTS if "cramming" in CONFIG.stages else []
    return {search: recipe_of(search, 1).search_version for search in names}


def search_of(w):
    decodings = (decoding_for(w.model, each) for each in CRAMMING.decodings)
    decoding = next(each for each in decodings if each.suffix == w.decoding)
    return {
        "model": MODELS[w.model],
        "targets": target_settings(w),
        "first": w.get("first", 0),
        "variant": VARIANTS[w.search],
        "recipe": recipe_of(w.search, w.m),
        "setup": CRAMMING.setup(VARIANTS[w.search], decoding, int(w.m), CONFIG.seed),
    }


def reach_settings(w):
    recipe = recipe_of(w.search, w.m).changed(steps=w.steps if w.steps == "auto" else int(w.steps))
    return searches.Reach(**search_of(w) | {"recipe": recipe})


def pilot_settings(w):
    return searches.Pilot(**search_of(w) | {"first": 0})


def is_automatic(w):
    return w.n.startswith("auto")


def point_settings(w):
    if not is_automatic(w):
        return searches.Point(**search_of(w), n=w.n)
    auto = CRAMMING.auto
    pilot = pilot_settings(wildcards_of(w, stop=auto.pilot_targets))
    place = {"index": w.n.removeprefix("auto"), "cells": auto.cells, "spread": auto.spread}
    return searches.Point(**search_of(w), pilot=pilot, **place)


def support_settings(w):
    return measurements.SampleStates(
        model=MODELS[w.model], seed=CONFIG.seed, **dict(CONFIG.support)
    )


def box_of(w):
    shared = {"rule": CONFIG.cells.rule, "seed": CONFIG.seed}
    return {"model": MODELS[w.model], "support": support_settings(w), **shared}


def count_settings(w):
    points = len(range(int(w.shard), CONFIG.cells.points, CONFIG.cells.shards))
    return measurements.CountCells(**box_of(w), shard=w.shard, points=points)


def volume_settings(w):
    sizes = CONFIG.cells.model_dump(include={"sampled_tokens", "points_per_token"})
    return measurements.SampleCells(**box_of(w), **sizes)


def plane_settings(w):
    return measurements.CutPlane(model=MODELS[w.model], prompts=CONFIG.cells.plane)


def training_settings(w):
    training = CONFIG.copying.model_dump(include=set(stages.Training.model_fields))
    return measurements.Finetune(model=MODELS[w.model], seed=CONFIG.seed, **training)


def copy_settings(w):
    test = CONFIG.copying.model_dump(include=set(stages.Evaluation.model_fields))
    weights = training_settings(w)
    return measurements.Copy(model=MODELS[w.model], weights=weights, seed=CONFIG.seed, **test)


def census_settings(w):
    return measurements.CountOutputs(model=MODELS[w.model], **dict(CONFIG.census))


def proof_settings(w):
    return measurements.Prove(model=MODELS[w.model])


def prediction_settings(w):
    """They are set beside the first search that grows a prompt of vectors, so they take its cue."""
    soft = [v for v in VARIANTS if v in DESCRIPTION.growing and v not in DESCRIPTION.typed]
    own = [curve for curve in curves() if (curve.model, curve.source) == (w.model, w.source)]
    return searches.Predict(
        model=MODELS[w.model],
        targets=target_settings(w),
        first=CRAMMING.first_target,
        m=sorted({curve.m for curve in own}),
        first_token=CRAMMING.first_token_of(VARIANTS[[*soft, *VARIANTS][0]]),
        context=CRAMMING.context,
        decoding=decoding_for(w.model, CRAMMING.decoding[0]),
    )


def knob_settings(w):
    law, grow = CONFIG.law, Variant(name="grow")
    return searches.Confined(
        model=MODELS[w.model],
        targets=target_settings(wildcards_of(w, source=UNIFORM.name, stop=law.targets)),
        variant=grow,
        recipe=Recipe.of(grow.build(law.steps)),
        setup={"m": law.m, "seed": CONFIG.seed, "dtype": "float32", **KNOBS[w.knob]},
    )
