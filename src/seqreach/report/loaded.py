"""A finished run's tables and figures, for a notebook."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from seqreach.analysis.results import Results
from seqreach.report import products
from seqreach.report.products import PRODUCTS, Product
from seqreach.runs import description
from seqreach.runs.plan import TABLES

Value = TypeVar("Value")


class MadeOnUse(Mapping[str, Value]):
    def __init__(self, names: list[str], make: Callable[[str], Value]) -> None:
        self._names, self._make = names, make
        self._made: dict[str, Value] = {}

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(f"{name!r} is not one of {', '.join(self._names)}")
        if name not in self._made:
            self._made[name] = self._make(name)
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{', '.join(self._names)}>"


class Run:
    """`tables` and `figures` by their workflow targets' names, and the tidy `data` by file stem.

    All are computed from the folder's data/ when first used. Nothing is written.
    """

    def __init__(self, folder: Path) -> None:
        described, data = description.read(folder), folder / "data"
        self.folder, self.settings = folder, described.plain()
        every = products.available(described)
        files = {Path(file).stem: file for stage in described.on for file in TABLES[stage]}
        drawn = {
            stem: (product, model)
            for product in every
            for stem, model in product.stems(described).items()
            if product.is_figure
        }

        def made(product: Product, model: str | None = None) -> Any:
            return product.make(Results(data, product.shown(described)), model)

        tables = [product.name for product in every if not product.is_figure]
        self.figures = MadeOnUse(list(drawn), lambda stem: made(*drawn[stem]))
        self.tables = MadeOnUse(tables, lambda name: made(PRODUCTS[name]).numbers)
        self.data = MadeOnUse(list(files), lambda stem: Results(data, described).table(files[stem]))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, tables={self.tables}, figures={self.figures})"
