"""The files in which a run keeps its tidy tables."""

# The kinds of job that each stage's tables are made from, and those tables.
KINDS = {
    "cramming": ("pilot", "cram"),
    "support": ("support",),
    "cells": ("count", "sample", "plane"),
    "copying": ("copy",),
}
TABLES = {
    "cramming": ["cramming.csv"],
    "support": ["support.csv", "layers.csv", "ranges.parquet"],
    "cells": ["counts.parquet", "volumes.csv", "plane.parquet", "anchors.csv"],
    "copying": ["copying.csv", "training.csv"],
}

RESAMPLES = "fits/resamples.parquet"


def files(stage: str) -> list[str]:
    """A stage's tables, and the file with their format version and provenance."""
    return [*TABLES[stage], f"{stage}.json"]
