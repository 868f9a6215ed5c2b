"""The figures and tables of a run: which stages each needs, and which module makes it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from seqreach.formats import Json


@dataclass(frozen=True)
class Product:
    module: str  # holds a function of the product's name
    stages: tuple[str, ...]
    caption: str  # a table adds a fuller one of its own


CRAMMING, SUPPORT, CELLS, COPYING = ("cramming",), ("support",), ("support", "cells"), ("copying",)

FIGURES = {
    "figure1": Product(
        "figures.cells",
        CELLS,
        "The plane through the final states of three prompts (numbered). Each colour is the cell "
        "of one next token, and the large cells are labelled.",
    ),
    "figure2": Product(
        "figures.cramming",
        CRAMMING,
        "The share of targets reached against their length, with fitted sigmoids, and n50 against "
        "m with 95% intervals. An arrowhead marks a value beyond the measured lengths.",
    ),
    "figure3": Product(
        "figures.cells",
        CELLS,
        "Left: the distribution of cell volumes and of its n-fold products. Right: the median "
        "product falls below 1 / P at the marked length.",
    ),
    "figure4": Product(
        "figures.copying",
        COPYING,
        "Exact copies of fresh strings after fine-tuning, with 95% intervals and fitted sigmoids.",
    ),
    "figure5": Product(
        "figures.support",
        SUPPORT,
        "The radius of the sampled states against prompt length, for the final states and for "
        "every layer before them.",
    ),
    "figure7": Product(
        "figures.cramming", CRAMMING, "n50 against m for the sizes of the first model's family."
    ),
    "figure8": Product("figures.cramming", CRAMMING, "n50 against m for every model."),
    "figure9": Product(
        "figures.support",
        SUPPORT,
        "Three upper bounds on the slope against the length of the sampled prompts.",
    ),
    "figure10": Product(
        "figures.cells",
        CELLS,
        "Cell volume against rank. Counting stops at one hit; importance sampling reaches far "
        "smaller cells, and its ranks are scaled up from the sampled tokens.",
    ),
    "figure11": Product(
        "figures.cells",
        CELLS,
        "The median product of n cell volumes for each model, and where it falls below 1 / P.",
    ),
}

TABLES = {
    "table1": Product("analysis.tables", CRAMMING + SUPPORT, "Each bound over the measured slope."),
    "table2": Product("analysis.tables", SUPPORT, "Each model's size, radius and angles."),
    "table3": Product("analysis.tables", CELLS, "The five largest cells."),
    "n50": Product(
        "analysis.tables", CRAMMING, "The length at which half the targets are reached."
    ),
    "slopes": Product("analysis.tables", CRAMMING, "Tokens gained for each prompt vector."),
    "upper_bounds": Product("analysis.tables", SUPPORT, "Every upper bound on the slope."),
    "cell_volumes": Product("analysis.tables", CELLS, "Cell volumes, counted and sampled."),
    "precision": Product("analysis.tables", CRAMMING + SUPPORT, "The bits that witnesses need."),
    "copying": Product("analysis.tables", COPYING, "Where copying fails."),
    "claims": Product("analysis.verdicts", (), "The paper's claims and our verdicts."),
    "claims_by_model": Product("analysis.verdicts", (), "The verdicts for each model."),
}

# These also draw on the other stages, where those were run.
OPTIONAL_STAGES = {
    "table1": ("cells",),
    "upper_bounds": ("cells",),
    "claims": ("cramming", "support", "copying"),
    "claims_by_model": ("cramming", "support", "copying"),
}
PRODUCTS = FIGURES | TABLES


def available(products: dict[str, Product], stages: list[str]) -> list[str]:
    return [name for name, product in products.items() if set(product.stages) <= set(stages)]


def stages_read(name: str, stages: list[str]) -> list[str]:
    wanted = PRODUCTS[name].stages + OPTIONAL_STAGES.get(name, ())
    return [stage for stage in stages if stage in wanted]


def settings_read(stages: list[str], settings: Json) -> Json:
    """The settings that can change a product which reads these stages."""
    keys = ["models", *stages]
    keys += ["sources"] * ("cramming" in stages) + ["epsilon"] * ("support" in stages)
    return {key: settings[key] for key in keys}


def maker(name: str) -> Callable[..., Any]:
    return getattr(import_module(f"seqreach.{PRODUCTS[name].module}"), name)
