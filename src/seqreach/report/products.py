"""Every figure and table of a run: which stages each reads, and how it is made."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from seqreach.render.settings import Figures
from seqreach.settings import Json
from seqreach.stages import STAGES, switched_on
from seqreach.stages.frame import stored
from seqreach.stages.frame.description import Description
from seqreach.stages.frame.stage import Product

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from seqreach.render.markup import Table

TABLE_SUFFIXES = ("csv", "md", "tex", "json")
JUDGED = ("cramming", "support", "comparison", "copying")
CLAIM_TABLES = (
    Product("claims", "The paper's claims and our verdicts.", (), JUDGED),
    Product("claims_by_search", "The verdicts for each search.", (), JUDGED),
    Product("claims_by_model", "The verdicts for each model.", (), JUDGED),
    Product("beside_published", "Each published number beside ours.", (), (*JUDGED, "cells")),
)


@dataclass(frozen=True)
class Listed:
    """A product, with what follows from the place where it was declared."""

    product: Product
    package: str
    is_figure: bool
    needs: tuple[str, ...]

    @property
    def section(self) -> str:
        return self.package.rpartition(".")[2]

    def is_in(self, described: Description) -> bool:
        on = switched_on(described.stages)
        return set(self.needs) <= set(on) and self.product.when(described)

    def stages(self, described: Description) -> list[str]:
        return [s for s in switched_on(described.stages) if s in self.needs + self.product.uses]

    def settings(self, described: Description) -> Json:
        """The only settings that its maker is shown."""
        look = {"figures": described.figures.plain()} if self.is_figure else {}
        return stored.for_analysis(described, self.stages(described)) | look

    def models(self, described: Description) -> list[str]:
        """Those that get a figure of their own."""
        return described.model_names if self.product.each_model else []

    def files(self, described: Description) -> list[str]:
        name = self.product.name
        if not self.is_figure:
            return [f"tables/{name}.{suffix}" for suffix in TABLE_SUFFIXES]
        stems = [name, *(f"models/{model}" for model in self.models(described))]
        return [f"figures/{stem}.{end}" for stem in stems for end in described.figures.suffixes]


PRODUCTS = {
    product.name: Listed(
        product,
        f"seqreach.stages.{stage.name}",
        product in stage.figures,
        (*stage.needs, stage.name) if product.needs is None else product.needs,
    )
    for stage in STAGES.values()
    for product in (*stage.figures, *stage.tables)
} | {product.name: Listed(product, __package__, False, ()) for product in CLAIM_TABLES}


def available(described: Description) -> list[str]:
    return [name for name, listed in PRODUCTS.items() if listed.is_in(described)]


def table(name: str, data: Path, settings: Json) -> "Table":
    from seqreach.stages.frame.results import Results

    maker = pkgutil.resolve_name(f"{PRODUCTS[name].package}.tables:{name}")
    return maker(Results(data, stored.restricted(settings)))


def figure(name: str, data: Path, settings: Json, model: str | None = None) -> "Figure":
    from seqreach.render import style
    from seqreach.stages.frame.results import Results

    listed, results = PRODUCTS[name], Results(data, stored.restricted(settings))
    maker = pkgutil.resolve_name(f"{listed.package}.figures:{name}")
    with style.applied(results.description.figures):
        if model and model not in results.models(*listed.needs):
            return style.panels([f"{model}: not measured"])[0]
        return style.made_ordinary(maker(results, model) if model else maker(results))


def make(name: str, run: Path, settings: Json, model: str | None = None) -> None:
    if not PRODUCTS[name].is_figure:
        table(name, run / "data", settings).save(run / f"tables/{name}.csv")
        return
    from seqreach.render import style

    look, stem = Figures(**settings["figures"]), f"models/{model}" if model else name
    style.save(figure(name, run / "data", settings, model), run / f"figures/{stem}.pdf", look)
