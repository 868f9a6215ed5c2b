"""The figures and tables that paper/products.yaml lists: which a run has, and how each is made."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from seqreach import bundle
from seqreach.errors import SeqreachError
from seqreach.runs.description import Description
from seqreach.search import sweeps

if TYPE_CHECKING:
    from seqreach.analysis.results import Results

LISTED = bundle.ROOT / "paper/products.yaml"
TABLE_SUFFIXES = ("csv", "md", "tex", "json")
FIGURE_SUFFIXES = ("pdf", "png", "svg")
# What a product may need besides its stages.
CONDITIONS: dict[str, Callable[[Description], bool]] = {
    "": lambda run: True,
    "the paper's search": lambda run: any(v.name == "paper" for v in run.cramming.searches),
    "a growing search": lambda run: bool(run.growing),
    "a typed search": lambda run: bool(run.typed),
    "two growing searches or models": lambda run: len(run.growing) * len(run.models) > 1,
    "several decodings of a growing search": lambda run: any(
        not run.cramming.conditions[name].is_first for name in run.growing
    ),
    "models with an x": lambda run: any(model.x is not None for model in run.models),
    "a sweep of one setting": lambda run: bool(sweeps.among(run.cramming.searches)),
    "uniform targets": lambda run: any(s.kind == "random" and not s.subset for s in run.sources),
}


@dataclass(frozen=True)
class Product:
    """The table or figure that the function `name` of a module makes."""

    name: str
    module: str
    needs: Sequence[str]  # the stages that it reads
    summary: str
    notes: str | None = None  # the rest of a figure's caption. A table writes its own.
    uses: Sequence[str] = ()  # stages that it also reads where they were run
    given: str = ""  # a key of CONDITIONS

    @property
    def is_figure(self) -> bool:
        return self.notes is not None

    @property
    def caption(self) -> str:
        return f"{self.summary} {self.notes or ''}".strip()

    def lack(self, run: Description) -> str:
        if off := [stage for stage in self.needs if stage not in run.on]:
            return f"the stage {off[0]}, which is switched off"
        return "" if CONDITIONS[self.given](run) else f"{self.given}, which this run lacks"

    def require(self, run: Description) -> None:
        if lack := self.lack(run):
            raise SeqreachError(f"{self.name} needs {lack}")

    def shown(self, run: Description) -> Description:
        """The run, cut down to the stages that this reads."""
        read = [*self.needs, *self.uses]
        return run.changed(stages=[stage for stage in run.stages if stage in read])

    def stages(self, run: Description) -> list[str]:
        return self.shown(run).on

    def stems(self, run: Description) -> dict[str, str | None]:
        """Its files without their suffixes, each with the one model that it shows, if so."""
        models = run.model_names if self.name == "figure2" else []
        return {self.name: None} | {f"models/{model}": model for model in models}

    def files(self, run: Description) -> list[str]:
        if not self.is_figure:
            return [f"tables/{self.name}.{suffix}" for suffix in TABLE_SUFFIXES]
        return [f"figures/{stem}.{end}" for stem in self.stems(run) for end in run.figures.suffixes]

    def make(self, results: "Results", model: str | None = None) -> Any:
        """A `Table`, or a Matplotlib figure."""
        function = pkgutil.resolve_name(f"seqreach.{self.module}:{self.name}")
        if not self.is_figure:
            return function(results)
        from seqreach.render import style

        with style.applied(results.description.figures):
            if model and model not in results.models("cramming"):
                return style.panels([f"{model}: not measured"])[0]
            return style.made_ordinary(function(results, model) if model else function(results))

    def save(self, results: "Results", run: Path) -> None:
        if not self.is_figure:
            self.make(results).save(run / f"tables/{self.name}.csv")
            return
        from seqreach.render import style

        for stem, model in self.stems(results.description).items():
            figure = self.make(results, model)
            style.save(figure, run / f"figures/{stem}.pdf", results.description.figures)


def available(run: Description) -> list[Product]:
    return [product for product in PRODUCTS.values() if not product.lack(run)]


def remove_unwanted(folder: Path, run: Description) -> None:
    """Delete what an earlier config made, and this one does not."""
    wanted = {folder / file for product in available(run) for file in product.files(run)}
    ours = [folder / f"tables/{name}.{end}" for name in PRODUCTS for end in TABLE_SUFFIXES]
    for end in FIGURE_SUFFIXES:
        ours += [folder / f"figures/{name}.{end}" for name in PRODUCTS]
        ours += folder.glob(f"figures/models/*.{end}")
    for file in set(ours) - wanted:
        file.unlink(missing_ok=True)


def code_files() -> list[Path]:
    """The analysis is cheap, so it is made again when any of these changes."""
    folders = (bundle.PACKAGE / name for name in ("analysis", "render", "report", "stats"))
    files = [file for folder in folders for file in folder.glob("*.py")]
    files += [*bundle.CONFIG.glob("published/*.csv"), bundle.CONFIG / "models.yaml"]
    return sorted([*files, LISTED, *bundle.ROOT.glob("paper/*.typ")])


PRODUCTS = {
    name: Product(name, **entry) for name, entry in yaml.safe_load(LISTED.read_bytes()).items()
}
