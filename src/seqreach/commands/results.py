"""What `limit`, `cram` and `predict` return, and what a witness file is loaded as."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqreach.commands import outputs
from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.lm.handle import ModelHandle
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A table's first columns, where it has them. These are the ones that a terminal shows.
MAIN_COLUMNS = (
    *("name", "success", "reach", "censored", "n", "tokens", "m", "m_needed", "stopped_by"),
    *("log10_probability", "steps", "compression_ratio", "quotes", "control"),
    *("expected", "got", "twin", "prompt", "emitted"),
)


class Result(Json):
    """The object that --json prints, with a table, a plot and the witnesses."""

    def __init__(
        self,
        command: str,
        values: Json,
        witnesses: Witnesses | None = None,
        handle: ModelHandle | None = None,
        path: Path | None = None,
    ) -> None:
        super().__init__(plain(values))
        self.command, self._witnesses, self.path = command, witnesses, path
        self.handle = handle  # so that a model in memory can be verified again

    @classmethod
    def of(cls, source: "str | Path | Result") -> "Result":
        if isinstance(source, Result):
            return source
        if not isinstance(source, str | Path):
            raise SeqreachError("give a witness file, or a result of limit or cram")
        witnesses = Witnesses.load(Path(source))
        stored = witnesses.details.get("result") or _as_far_as_stored(witnesses)
        return cls(stored["command"], stored["values"], witnesses, path=Path(source))

    @property
    def witnesses(self) -> Witnesses:
        if self._witnesses is None:
            raise SeqreachError("a prediction has no witnesses: limit and cram find them")
        return self._witnesses

    @property
    def rows(self) -> list[Json]:
        """One a target."""
        return next((v for k in ("reaches", "targets") if isinstance(v := self.get(k), list)), [])

    @property
    def prompts(self) -> np.ndarray:
        return self.witnesses.prompts

    @property
    def tokens(self) -> list[list[int]]:
        """Each target, as far as its prompt is claimed to reach."""
        pairs = zip(self.witnesses.tokens.tolist(), self.witnesses.claimed_lengths, strict=True)
        return [tokens[:length] for tokens, length in pairs]

    @property
    def texts(self) -> list[str | None]:
        """What each prompt was seen to emit of its target."""
        return [row.get("text") for row in self.rows]

    @property
    def table(self) -> DataFrame:
        """One row a target. `emitted` is the text that was reached, and `got` what came instead."""
        import pandas as pd

        table = pd.DataFrame(list(map(self._flat, self.rows)) or [dict(self)])
        first = [name for name in MAIN_COLUMNS if name in table]
        return table[[*first, *table.columns.drop(first)]]

    def outcomes(self) -> DataFrame:
        """As `fit` takes them. Targets that stand twice count once."""
        table = self.table.assign(model=self.get("model"), search=self.get("search"))
        table = table.assign(decoding=decoding(self))
        if "name" not in table or self["m"] == "auto":
            raise SeqreachError("only results with targets and one m can be fitted")
        known = None if self._witnesses is None else self.witnesses.identities()
        table = table.assign(m=self["m"], target=known or table["name"]).drop_duplicates("target")
        columns = ["n", "success"] if self.command == "cram" else ["reach", "censored"]
        return table[["model", "search", "decoding", "m", "target", *columns]]

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """As a witness file. A prediction has none, and is saved as its table in a .csv file."""
        if self._witnesses is None:
            outputs.check_file(Path(path), ".csv", "table")
            outputs.write_csv(Path(path), self.table)
            return
        outputs.check_file(Path(path), ".safetensors", "witness file")
        outputs.held_in(Path(path), self.witnesses.details.get("question"), force)
        stored = {"result": {"command": self.command, "values": dict(self)}}
        replace(self.witnesses, details=self.witnesses.details | stored).save(Path(path))

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """The share of the targets that is reached, against their length."""
        from seqreach.commands import plotting

        return plotting.share_reached(self, ax)

    @property
    def title(self) -> str:
        """What was asked."""
        parts = [self.get("model"), f"m = {self['m']}"]
        parts += [f"{self['search']} search"] if self.get("search") else []
        return ", ".join(filter(None, [*parts, decoding(self)]))

    def __repr__(self) -> str:
        found = f", n50 {self['n50']:.4g}" if self.get("n50") else ""
        if self.command == "cram":
            found = f", {sum(row['success'] for row in self.rows)} reached"
        return f"<Result of {self.command}: {self.title}; {len(self.rows)} targets{found}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # IPython would print a dict's items

    def __missing__(self, key: str) -> object:
        if key in ("prompts", "tokens", "texts"):
            return getattr(self, key)
        raise KeyError(key)

    def _flat(self, row: Json) -> Json:
        names = {"text": "emitted", "reached" if self.command == "cram" else "n": "reach"}
        flat = {names.get(key, key): value for key, value in row.items()}
        flat = {key: value for key, value in flat.items() if key not in ("trace", "reached")}
        if "wrong" in flat:
            wrong = flat.pop("wrong") or {}
            flat |= {key: wrong.get(key) for key in ("expected", "got")}
        if flat.get("control"):
            flat["control"] = "{found} of {of}".format(**flat["control"])
        if "tried" in flat:
            flat["tried"] = " ".join(map(str, flat["tried"]))
        return flat


class Unsaved(SeqreachError):
    """The search ended but its files could not be written. `result` holds what it found."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def decoding(values: Json) -> str:
    if not values.get("dtype"):
        return ""
    sampled = values["temperature"]
    return f"{values['dtype']}, " + (f"sampled at T = {sampled:g}" if sampled else "greedy")


def heading(witnesses: Witnesses) -> Json:
    stated = ("model", "revision", "dtype", "temperature")
    search = witnesses.made_with.get("search")
    about = {name: getattr(witnesses, name) for name in stated}
    return about | {"search": search, "m": witnesses.prompts.shape[1]}


def _as_far_as_stored(witnesses: Witnesses) -> Json:
    """For files of the workflow and of earlier releases, which hold no texts."""
    import pandas as pd

    from seqreach.stats.curves import Reaches

    known, lengths = witnesses.statistics, witnesses.claimed_lengths
    names = witnesses.details.get("names") or [f"target {row}" for row in range(len(lengths))]
    rows = pd.DataFrame({"name": names, "n": lengths})
    numbers = ("censored", "surprisal_bits", "gain_bits", "steps", "log10_probability")
    rows = rows.assign(**{name: known[name] for name in numbers if name in known})
    rows = rows.join(pd.DataFrame(witnesses.details.get("stops", [])))
    rows = rows.assign(prompt=witnesses.typed) if witnesses.typed else rows
    if witnesses.lengths is None or ("accuracy" in known and "censored" not in known):
        rows = rows.assign(success=witnesses.success, reached=lengths * witnesses.success)
        return {"command": "cram", "values": heading(witnesses) | {"targets": rows}}
    rows = rows.assign(censored=known.get("censored", False))
    curve = Reaches.of(rows.assign(target=rows.index, reach=lengths), witnesses.given).columns()
    values = heading(witnesses) | curve | {"targets": len(rows), "reaches": rows}
    return {"command": "limit", "values": values}


def plain(value: object, key: str = "") -> Any:
    """Only what JSON can hold: None for a number that is not finite, and for an absent name."""
    if hasattr(value, "columns"):  # a pandas table
        return plain(value.to_dict("records"))  # type: ignore[attr-defined]
    if isinstance(value, dict):
        return {name: plain(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if type(value).__name__ == "NAType":  # pandas' missing whole number
        return None
    value = value.item() if hasattr(value, "item") else value
    absent = value == "" and key in ("model", "source", "search")
    return None if absent or (isinstance(value, float) and not math.isfinite(value)) else value
