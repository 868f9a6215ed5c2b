"""A finished run's tables and figures, for a notebook."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from seqreach.report import products
from seqreach.settings import Json
from seqreach.stages import STAGES, stored, switched_on

if TYPE_CHECKING:
    import pandas as pd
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
        self.folder = folder
        self.settings: Json = stored.merged([folder], {})
        names = products.available(self.settings)
        figures = [name for name in names if products.PRODUCTS[name].is_figure]
        stages = (STAGES[name] for name in switched_on(self.settings["stages"]))
        self._files = {Path(file).stem: file for stage in stages for file in stage.data}
        self.figures: Mapping[str, Figure] = MadeOnUse(figures, self._build)
        self.tables: Mapping[str, pd.DataFrame] = MadeOnUse(
            [name for name in names if name not in figures], lambda name: self._build(name).frame()
        )
        self.data: Mapping[str, pd.DataFrame] = MadeOnUse(list(self._files), self._read)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r}, tables={self.tables}, figures={self.figures})"

    def _build(self, name: str) -> Any:
        settings = products.PRODUCTS[name].settings(self.settings)
        return products.build(name, self.folder / "data", settings)

    def _read(self, stem: str) -> "pd.DataFrame":
        from seqreach.stages.results import read_table

        return read_table(self.folder / "data" / self._files[stem])
