"""What `limit`, `cram`, `audit` and `predict` return, and what a witness file is loaded as."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqreach.commands import outputs
from seqreach.commands.plain import plain
from seqreach.errors import SeqreachError
from seqreach.libraries import DataFrame
from seqreach.lm.handle import ModelHandle
from seqreach.search.question import Question
from seqreach.settings import Json
from seqreach.store.witnesses import Witnesses

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# A table's first columns, where it has them.
MAIN_COLUMNS = (
    *("name", "success", "reach", "censored", "n", "tokens", "m", "m_needed", "stopped_by"),
    *("log10_probability", "steps", "relative_norm", "compression_ratio", "quotes", "control"),
    *("secret_bits", "reached_bits", "prompt_bits", "evidence_bits", "known"),
    *("expected", "got", "twin", "prompt", "emitted"),
)
CURVE_COLUMNS = ("model", "source", "search", "document")
IN_EVERY_TITLE = ("m", "dtype", "temperature")


class Result(Json):
    """The object that --json prints, with a table, a plot and the witnesses."""

    def __init__(
        self,
        command: str,
        values: Json,
        question: Question | None = None,
        identities: list[str] | None = None,
    ) -> None:
        super().__init__(plain(values))
        self.command, self.question = command, question
        self.identities = identities  # equal for the rows that hold the same target
        self.contexts: list[Json] = []  # of its targets, where a table may have added to them
        self._witnesses: Witnesses | None = None
        self.path: Path | None = None
        self.handle: ModelHandle | None = None  # so that a model in memory can be verified again
        self.given_rows: DataFrame | None = None  # the table that the targets came from

    @classmethod
    def showing(cls, witnesses: Witnesses, path: Path | None = None) -> "Result":
        from seqreach.commands import summaries  # imports pandas

        command, question = witnesses.details["command"], Question.of(witnesses)
        result = cls(command, summaries.of(witnesses), question, witnesses.identities())
        result._witnesses, result.path, result.contexts = witnesses, path, witnesses.contexts
        return result

    @classmethod
    def of(cls, source: "str | Path | Result") -> "Result":
        if isinstance(source, Result):
            return source
        if not isinstance(source, str | Path):
            raise SeqreachError("give a witness file, or a result of limit or cram")
        return cls.showing(Witnesses.load(Path(source)), Path(source))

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
        if self.command == "audit":  # whose rows hold no secret
            return list(self.witnesses.details.get("texts", []))
        return [row.get("text") for row in self.rows]

    @property
    def own_table(self) -> DataFrame:
        """One row a target. `emitted` is the text that was reached, and `got` what came instead."""
        import pandas as pd

        table = pd.DataFrame(list(map(self._flat, self.rows)) or [dict(self)])
        if self.identities and self.command != "audit":  # what `fit` needs besides
            table = table.assign(m=table.get("m", self["m"]), target=self.identities)
            if (repeats := table["target"].duplicated()).any():
                table["repeat"] = repeats
        first = [name for name in MAIN_COLUMNS if name in table]
        return table[[*first, *table.columns.drop(first)]]

    @property
    def table(self) -> DataFrame:
        """The user's own rows, if the targets came from a table, with our columns beside them."""
        import pandas as pd

        ours, theirs = self.own_table, self.given_rows
        if theirs is None:
            return ours
        taken = {str(name).strip().lower() for name in theirs}
        # `fit` would take the user's columns of these names for those that tell curves apart.
        ours = ours.assign(**{name: self.get(name) for name in CURVE_COLUMNS if name in taken})
        ours = ours.drop(columns=list(taken & {"name"})).set_axis(theirs.index)
        ours = ours.rename(columns=lambda name: f"seqreach_{name}" if name in taken else name)
        return pd.concat([theirs, ours], axis=1)

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """As a witness file. A prediction has none, and is saved as its table in a .csv file."""
        if self._witnesses is None or self.question is None:
            outputs.check_file(Path(path), ".csv", "table")
            outputs.write_csv(Path(path), self.table)
            return
        outputs.check_file(Path(path), ".safetensors", "witness file")
        outputs.held_in(Path(path), self.question, self.witnesses.details.get("targets_key"), force)
        self.witnesses.save(Path(path))

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """The share of the targets that is reached at each length, or an audit's evidence."""
        from seqreach.commands import plotting

        if self.command == "audit":
            return plotting.evidence(self.own_table, self["needed_bits"], self.title, ax)
        return plotting.share_reached(self.own_table, self.title, self.command == "predict", ax)

    @property
    def title(self) -> str:
        """The whole question."""
        parts = [self.get("model"), self["m"] and f"m = {self['m']}"]
        parts += [f"{self['search']} search" if self.get("search") else "", decoding(self)]
        if question := self.question:
            parts += question.told([n for n in question.unusual() if n not in IN_EVERY_TITLE])
        return ", ".join(filter(None, parts))

    def __repr__(self) -> str:
        found = f", n50 {self['n50']:.4g}" if self.get("n50") else ""
        if self.command == "cram":
            found = f", {sum(row['success'] for row in self.rows)} reached"
        if self.command == "audit" and not self["reference"]:
            found = f", {sum(row['known'] for row in self.rows)} known"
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
        for name in flat.keys() & {"tried", "solved"}:
            flat[name] = " ".join(map(str, flat[name]))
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
