"""Every figure and table of a run: which stages each reads, and how it is made."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seqreach.render.settings import Figures
from seqreach.settings import Json
from seqreach.stages import STAGES, description, switched_on
from seqreach.stages.stage import Product

TABLE_SUFFIXES = ("csv", "md", "tex", "json")
JUDGED = ("cramming", "support", "copying")
CLAIM_TABLES = (
    Product("claims", "The paper's claims and our verdicts.", (), JUDGED),
    Product("claims_by_search", "The verdicts for each search.", (), JUDGED),
    Product("claims_by_model", "The verdicts for each model.", (), JUDGED),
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

    def is_in(self, described: Json) -> bool:
        on = switched_on(described["stages"])
        return set(self.needs) <= set(on) and self.product.when(described)

    def settings(self, described: Json) -> Json:
        """The only settings that its maker is shown."""
        wanted = self.needs + self.product.uses
        stages = [stage for stage in switched_on(described["stages"]) if stage in wanted]
        look = {"figures": described["figures"]} if self.is_figure else {}
        return description.for_analysis(described, stages) | look

    def files(self, described: Json) -> list[str]:
        name = self.product.name
        if not self.is_figure:
            return [f"tables/{name}.{suffix}" for suffix in TABLE_SUFFIXES]
        models = [model["name"] for model in described["models"]] * self.product.each_model
        stems, suffixes = (
            [name, *(f"models/{m}" for m in models)],
            Figures(**described["figures"]).suffixes,
        )
        return [f"figures/{stem}.{suffix}" for stem in stems for suffix in suffixes]

    def maker(self) -> Callable[..., Any]:
        module = "figures" if self.is_figure else "tables"
        return pkgutil.resolve_name(f"{self.package}.{module}:{self.product.name}")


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


def available(described: Json) -> list[str]:
    return [name for name, listed in PRODUCTS.items() if listed.is_in(described)]


def build(name: str, data: Path, settings: Json, model: str | None = None) -> Any:
    """A Table, or a matplotlib figure."""
    from seqreach.stages.results import Results

    listed, results = PRODUCTS[name], Results(data, settings)
    if not listed.is_figure:
        return listed.maker()(results)
    from seqreach.render import style

    with style.applied(Figures(**settings["figures"])):
        if model and model not in results.models(*listed.needs):
            return style.panels([f"{model}: not measured"])[0]
        return listed.maker()(results, *[model] * bool(model))


def make(name: str, run: Path, settings: Json, model: str | None = None) -> None:
    made = build(name, run / "data", settings, model)
    if not PRODUCTS[name].is_figure:
        made.save(run / f"tables/{name}.csv")
        return
    from seqreach.render import style

    figures, stem = Figures(**settings["figures"]), f"models/{model}" if model else name
    with style.applied(figures):
        style.save(made, run / f"figures/{stem}.pdf", figures.suffixes)
