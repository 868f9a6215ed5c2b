"""A finished run's tables and figures, for a notebook."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from seqreach.report import products
from seqreach.report.products import PRODUCTS
from seqreach.stages import STAGES, switched_on
from seqreach.stages.frame import stored
from seqreach.stages.frame.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        described, data = stored.read(folder), folder / "data"
        self.folder, self.settings = folder, described.plain()
        shown = {name: PRODUCTS[name].settings(described) for name in products.available(described)}
        figures = [name for name in shown if PRODUCTS[name].is_figure]
        tables = [name for name in shown if name not in figures]
        stages = (STAGES[name] for name in switched_on(described.stages))
        files = {Path(file).stem: file for stage in stages for file in stage.data}
        drawn: dict[str, tuple[str, str | None]] = {name: (name, None) for name in figures}
        for name in figures:
            drawn |= {
                f"models/{model}": (name, model) for model in PRODUCTS[name].models(described)
            }

        def figure(key: str) -> "Figure":
            name, model = drawn[key]
            return products.figure(name, data, shown[name], model)

        self.figures = MadeOnUse(list(drawn), figure)
        self.tables = MadeOnUse(tables, lambda name: products.table(name, data, shown[name]).frame)
        self.data = MadeOnUse(list(files), lambda stem: Results(data, described).table(files[stem]))

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, tables={self.tables}, figures={self.figures})"
