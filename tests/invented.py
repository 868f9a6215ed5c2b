"""Made-up results, built so that the right answers are known."""

import numpy as np
import pandas as pd
import tiny

from seqreach.runs.config import catalogue
from seqreach.store import formats
from seqreach.store import tables as store_tables

VOCAB = 50_000
COPY_LENGTHS = [10, 50, 100, 150, 200, 400, 1000]


class Above(int):
    """An n50 beyond this longest length."""


def cramming_rows(centres, search, targets, scatter):
    ability = np.exp(np.linspace(-scatter, scatter, targets))
    for m, centre in enumerate(centres, start=1):
        beyond = isinstance(centre, Above)
        for target, reach in enumerate(centre * ability):
            row = {"search": search, "m": m, "target": target, "steps": 9, "norm": 20.0, "bits": 9}
            if search == "grow":
                reach = int(centre if beyond else reach)
                bits = {"surprisal_bits": 6.0 * reach, "gain_bits": 5.0 * reach, "prompt": None}
                yield row | {"reach": reach, "censored": beyond} | bits
                continue
            spread = np.exp(np.linspace(-1.2, 1.2, 5) * scatter)
            for n in np.round(centre * (spread / spread[-1] if beyond else spread)).astype(int):
                yield row | {"n": n, "success": beyond or n <= reach}


def run(
    folder,
    natural=(100, 200, 300),
    random=(50, 100, 150),
    scatter=0.1,
    targets=20,
    dim=500,
    copied=(100, 100, 95, 50, 5, 0, 0),
    learned=1.0,
    longest=1000,
    stages=("cramming", "support", "copying"),
    models=("mine",),
    searches=("paper",),
    labels=("prose", "random tokens"),
    xs=None,
    **settings,
):
    """With radius 32 and 50,000 tokens, each bound is about `dim` tokens a vector.

    Each further model is a fifth larger. One named `real` is the paper's Pythia-160M.
    """
    sources = [{"name": "prose", "label": labels[0], "dataset": "unused", "revision": "main"}]
    sources += [{"name": "random", "label": labels[1], "kind": "random"}]
    cramming = {
        "searches": list(searches),
        "targets": targets,
        "first_token": "predicted",
    } | settings.pop("cramming", {})
    settings |= {
        "preset": "paper",
        "stages": list(stages),
        "sources": sources,
        "cramming": cramming,
    }
    settings |= {
        "models": [{"name": name, "path": "unused", "x": xs and xs[name]} for name in models],
        "run": folder.name,
    }
    formats.write_json(folder / "data/run.json", tiny.described(settings).stored())

    tables = {}
    for index, model in enumerate(models):
        size = 1 + index / 5
        rows = pd.DataFrame(
            {"source": source, "choices": VOCAB if source == "random" else None} | row
            for source, centres in [("prose", natural), ("random", random)]
            for search in searches
            for row in cramming_rows([type(c)(c * size) for c in centres], search, targets, scatter)
        )
        points, reaches = (
            rows[mask].dropna(axis=1, how="all")
            for mask in (rows["search"] != "grow", rows["search"] == "grow")
        )
        own = {"cramming.csv": points, "reaches.csv": reaches.assign(prompt=None)}
        own |= geometry(int(dim * size), np.random.default_rng(index))
        own["copying.csv"] = {
            "length": COPY_LENGTHS,
            "copied": copied,
            "strings": 100,
            "longest": longest,
        }
        own["training.csv"] = {"step": [500], "accuracy": learned}
        for name, columns in own.items():
            tables.setdefault(name, []).append(
                pd.DataFrame(columns).assign(model=model).convert_dtypes()
            )
    for name, frames in tables.items():
        store_tables.write(
            folder / "data" / name, pd.concat(frames).infer_objects().pipe(plain_types)
        )
    for stage in stages:
        made = {"kind": stage, "seconds": 3600, "device": "made up", "versions": {}}
        if stage == "copying":
            test = tiny.described(settings).copying.model_dump(include={"lengths", "strings"})
            made |= {"kind": "copy", "settings": test}
        origins = (origin_of(name, models) for name in models)
        records = [
            {"name": name} | made | origin for name, origin in zip(models, origins, strict=True)
        ]
        formats.write_json(folder / f"data/{stage}.json", {"measurements": records})
    return folder


def origin_of(name, models):
    """Beside `real`, a listed name is only a nickname."""
    known = (
        {"real": catalogue("models")["pythia-160m"]} if "real" in models else catalogue("models")
    )
    entry = known.get(name, {"path": name})
    return {"model": entry["path"], "revision": entry.get("revision", "0")}


def plain_types(table):
    """Parquet would keep pandas' nullable types, which no real table has."""
    whole = [name for name in table if table[name].notna().all()]
    return table.assign(**{name: np.array(table[name].tolist()) for name in whole})


def geometry(dim, generator):
    lengths = [4, 16, 64]
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1, 1, 240)] * 2))
    centres = generator.uniform(-1, 1, (12, 2))
    cell = np.hypot(x[:, None] - centres[:, 0], y[:, None] - centres[:, 1]).argmin(1)
    words = np.array(["“ the”", "newline", "“_x”", "“<fullwidth right parenthesis>”"] * 3)
    counts = 10**5 // np.arange(1, 500)
    return {
        "support.csv": {"length": lengths, "dim": dim, "vocab": VOCAB, "radius": [28.0, 31.0, 32.0]}
        | {"angle": 3.0, "enclosing_angle": 3.0, "states": 1000},
        "layers.csv": [
            {"length": n, "layer": k, "radius": (k + 1.5) ** 2} for n in lengths for k in range(4)
        ],
        "ranges.parquet": {"length": np.repeat(lengths, dim), "low": -31.9, "high": 31.9},
        "counts.parquet": {
            "token": range(len(counts)),
            "count": counts,
            "label": np.resize(words, len(counts)),
        },
        "volumes.csv": {"log_share": generator.normal(-14, 2, 100), "error": 0.2},
        "plane.parquet": {"x": x, "y": y, "token": cell, "label": words[cell]},
        "anchors.csv": {"prompt": [1, 2, 3], "x": centres[:3, 0] / 2, "y": centres[:3, 1] / 2},
    }
