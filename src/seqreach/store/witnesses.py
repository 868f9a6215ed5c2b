"""Witness files: prompts, and the tokens that they are claimed to decode to."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, NotRequired

import numpy as np
from pydantic import BaseModel, Field, StrictInt, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from seqreach.errors import SeqreachError
from seqreach.settings import Json
from seqreach.store import older
from seqreach.store.formats import Arrays, read_arrays, short_hash, write_arrays

MAX_BYTES = 2**30
REQUIRED_ARRAYS = ("prompts", "tokens", "success")
OF_AN_AUDIT = ("lengths", "vectors", "length", "free", "reached_bits", "secret_bits")
# The details that have an entry a target.
BY_TARGET = (
    *("documents", "offsets", "stops", "names", "labels", "contexts"),
    *("texts", "wrong", "tried", "solved", "controls", "costs"),
)
DTYPES = ("float16", "bfloat16", "float32", "float64")
METADATA = ("model", "revision", "dtype", "first_token")


@dataclass(frozen=True)
class Frame:
    """The fixed text on each side of a prompt, and its tokens."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    before_text: str = ""
    after_text: str = ""

    def __len__(self) -> int:
        return len(self.before) + len(self.after)


FRAMES = TypeAdapter(list[Frame])
TEMPERATURE: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(gt=0, allow_inf_nan=False)])


class Stop(TypedDict):
    stopped_by: Literal["text", "window", "proof", "lead", "token", "levelled", "effort"]
    token: NotRequired[str | None]  # the one that is to blame
    twin: NotRequired[str | None]  # its heaviest rival, if it can never lead by 1


class WrongToken(TypedDict):
    position: int
    expected: str
    got: str


class Measure(TypedDict):
    """What an audit's bits come from. With neither, its table stated them."""

    alphabet: Annotated[str, Field(min_length=2)] | None
    reference: str | None


class Made(BaseModel, defer_build=True):
    settings: Json = {}
    seconds: float = 0


class Details(BaseModel, defer_build=True):
    """The shapes of the details that are read again."""

    command: Literal["limit", "cram", "audit"] = "cram"
    audit: Measure | None = None
    names: list[str] = []
    labels: list[str] = []
    texts: list[str] = []
    wrong: list[WrongToken | None] = []
    stops: list[Stop] = []
    tried: list[Annotated[list[StrictInt], Field(min_length=1)]] = []
    solved: list[list[StrictInt]] = []
    controls: list[dict[str, int] | None] = []
    context: Json = {}
    contexts: list[Json] = []
    space: Json | None = None
    provenance: Made | None = None


@dataclass
class Witnesses:
    """A search's outcome. Where `success` holds, the prompt decodes to `lengths` tokens."""

    prompts: np.ndarray  # [targets, m, d] float32
    tokens: np.ndarray  # [targets, n]
    success: np.ndarray  # [targets]
    model: str
    revision: str
    dtype: str = "float32"
    first_token: str = "predicted"
    lengths: np.ndarray | None = None  # [targets]; without it, each claim is for all n tokens
    frame: Frame = field(default_factory=Frame)
    typed: list[str] | None = None  # each prompt as text, if the prompts are tokens
    statistics: Arrays = field(default_factory=dict)  # one row a target: steps, accuracy, ...
    details: Json = field(default_factory=dict)
    # Where the targets differ in these. `mixed.parts` gives files in which they do not.
    frames: list[Frame] | None = None
    vectors: np.ndarray | None = None  # each target's m; zeros pad its prompt
    temperature: float | None = None  # at which each claim is sampled at least half the time

    @property
    def claimed_lengths(self) -> np.ndarray:
        whole = np.full(len(self.tokens), self.tokens.shape[1])
        return whole if self.lengths is None else self.lengths

    @property
    def reaches(self) -> np.ndarray:
        """How far each prompt is said to decode, even where that is no success."""
        if "reached" in self.statistics:
            return np.where(self.success, self.claimed_lengths, self.statistics["reached"])
        is_a_reach = self.details.get("command") == "limit" or "censored" in self.statistics
        return self.claimed_lengths * (self.success | is_a_reach)

    @property
    def given(self) -> int:
        return int(self.first_token == "given")

    @property
    def made_with(self) -> Json:
        """The settings of the command or job that found them."""
        return (self.details.get("provenance") or {}).get("settings", {})

    @property
    def contexts(self) -> list[Json]:
        return self.details.get("contexts") or [self.details.get("context", {})] * len(self.tokens)

    def identities(self) -> list[str]:
        texts = self.statistics.get("content", self.tokens)
        return list(map(identity, texts.tolist(), self.contexts))

    def traces(self) -> list[np.ndarray]:
        """Each target's rows of steps, the tokens passed through the model and reach."""
        return [trace[trace[:, 1] > 0] for trace in self.statistics["trace"]]

    def select(self, rows: np.ndarray) -> "Witnesses":
        places = {k: [v[row] for row in rows] for k, v in self.details.items() if k in BY_TARGET}
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in REQUIRED_ARRAYS},
            lengths=None if self.lengths is None else self.lengths[rows],
            typed=self.typed and [self.typed[row] for row in rows],
            statistics={name: values[rows] for name, values in self.statistics.items()},
            details=self.details | places,
            frames=self.frames and [self.frames[row] for row in rows],
            vectors=None if self.vectors is None else self.vectors[rows],
        )

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in REQUIRED_ARRAYS} | self.statistics
        metadata = {name: getattr(self, name) for name in METADATA}
        if self.lengths is not None:
            arrays["lengths"] = self.lengths
        if self.frame:
            for side in ("before", "after"):
                arrays[side] = np.array(getattr(self.frame, side), dtype=np.int64)
                metadata[f"{side}_text"] = getattr(self.frame, f"{side}_text")
        if self.typed is not None:
            metadata["typed"] = json.dumps(self.typed)
        if self.temperature is not None:
            metadata["temperature"] = repr(self.temperature)
        if self.frames is not None:
            metadata["frames"] = FRAMES.dump_json(self.frames).decode()
        if self.vectors is not None:
            arrays["vectors"] = self.vectors
        write_arrays(path, arrays, self.details, **metadata)

    @classmethod
    def load(cls, path: Path) -> "Witnesses":
        if not path.is_file():
            raise SeqreachError(f"{path}: no such file")
        if path.stat().st_size > MAX_BYTES:
            raise SeqreachError(f"{path} is larger than the limit of 1 GiB for a witness file")
        arrays, details = read_arrays(path)
        details.setdefault("first_token", "predicted")
        if fault := _fault(arrays, details) or _brought_up_to_date(arrays, details):
            raise SeqreachError(f"{path} is not a valid witness file: {fault}")
        prompts, tokens, success = (arrays.pop(name) for name in REQUIRED_ARRAYS)
        before, after = (tuple(map(int, arrays.pop(side, ()))) for side in ("before", "after"))
        texts = (str(details.pop(f"{side}_text", "")) for side in ("before", "after"))
        return cls(
            prompts,
            tokens.astype(np.int64),
            success.astype(bool),
            **{name: details.pop(name) for name in METADATA},
            lengths=arrays.pop("lengths").astype(np.int64) if "lengths" in arrays else None,
            frame=Frame(before, after, *texts),
            typed=_strings(details.pop("typed", None)),
            frames=_frames(details.pop("frames", None)),
            vectors=arrays.pop("vectors", None),
            temperature=_temperature(details.pop("temperature", None)),
            statistics=arrays,
            details=details,
        )


def identity(content: object, context: Json) -> str:
    """Equal for targets that have the same text, and the same text round their prompts."""
    return "t" + short_hash([content, [context.get("before", ""), context.get("after", "")]])


def _brought_up_to_date(arrays: Arrays, details: Json) -> str | None:
    """Returns the fault of an older file, if it has one."""
    try:
        older.witness_file(arrays, details)
    except (LookupError, TypeError, ValueError, AttributeError):
        return "its result is not as seqreach writes it"
    return _fault(arrays, details)


def _temperature(text: object) -> float | None:
    try:
        return TEMPERATURE.validate_python(text)
    except ValueError:
        return None


def _frames(text: object) -> list[Frame] | None:
    try:
        return FRAMES.validate_json(text) if isinstance(text, str) else None
    except ValueError:
        return None


def _strings(text: object) -> list[str] | None:
    try:
        items = json.loads(text) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None
    return items if isinstance(items, list) and all(isinstance(i, str) for i in items) else None


def _fault(arrays: Arrays, metadata: Json) -> str | None:
    missing = [name for name in REQUIRED_ARRAYS if name not in arrays]
    missing += [name for name in METADATA if not isinstance(metadata.get(name), str)]
    if is_audit := metadata.get("command") == "audit":
        missing += [name for name in OF_AN_AUDIT if name not in arrays]
        missing += ["audit"] * (not metadata.get("audit"))
    if missing:
        return f"it lacks {', '.join(missing)}"
    prompts, tokens, success = (arrays[name] for name in REQUIRED_ARRAYS)
    if (prompts.ndim, tokens.ndim, success.ndim) != (3, 2, 1) or not (
        len(prompts) == len(tokens) == len(success)
    ):
        return "its shapes are not [targets, m, d], [targets, n] and [targets]"
    if prompts.dtype != np.float32 or not np.isfinite(prompts).all():
        return "its prompts are not finite float32 numbers"
    if tokens.dtype.kind not in "iu" or not np.isin(success, (0, 1)).all():
        return "its tokens are not integers, or its successes not true or false"
    if metadata["first_token"] not in ("predicted", "given"):
        return "its first_token is neither predicted nor given"
    if metadata["dtype"] not in DTYPES:
        return f"its dtype is not one of {', '.join(DTYPES)}"
    if "temperature" in metadata and _temperature(metadata["temperature"]) is None:
        return "its temperature is not a positive number"
    if prompts.size == 0 or tokens.shape[1] <= (metadata["first_token"] == "given"):
        return "it holds nothing to decode"
    for name in arrays.keys() & {
        "lengths",
        "length",
        "reached",
        "before",
        "after",
        "vectors",
        "free",
    }:
        if arrays[name].ndim != 1 or arrays[name].dtype.kind not in "iu":
            return f"its {name} is not a list of integers"
    count, n = tokens.shape
    if "lengths" in arrays:
        lengths = arrays["lengths"]
        if len(lengths) != count or lengths.min() < 0 or lengths.max() > n:
            return f"its lengths are not one a target, from 0 to {n}"
        if (lengths[success.astype(bool)] <= (metadata["first_token"] == "given")).any():
            return "it claims a success with nothing to decode"
    if "reached" in arrays and not np.isin(arrays["reached"], range(n + 1)).all():
        return f"its reached is not from 0 to {n}"
    if "solved" in metadata and "tried" not in metadata:
        return "it says where targets were solved, but not where they were tried"
    if "vectors" in arrays:
        vectors, least = arrays["vectors"], int(not is_audit)
        if len(vectors) != count or vectors.min() < least or vectors.max() > prompts.shape[1]:
            return f"its vectors are not one a target, from {least} to {prompts.shape[1]}"
    if "frames" in metadata and len(_frames(metadata["frames"]) or []) != count:
        return "its frames are not one a target"
    for name in metadata.keys() & BY_TARGET:
        if not isinstance(metadata[name], list) or len(metadata[name]) != count:
            return f"its {name} are not one a target"
    if "typed" in metadata and len(_strings(metadata["typed"]) or []) != count:
        return "its typed prompts are not one string a target"
    return _fault_of_statistics(arrays, count) or _fault_of_details(metadata)


def _fault_of_statistics(arrays: Arrays, count: int) -> str | None:
    for name in sorted(arrays.keys() - {*REQUIRED_ARRAYS, "before", "after"}):
        shape = arrays[name].shape
        each = {"trace": (*shape[1:2], 3), "prompt_tokens": arrays["prompts"].shape[1:2]}
        if shape != (count, *each.get(name, ())):
            return f"its {name} is not one a target"
    if "censored" in arrays and arrays["censored"].dtype != bool:
        return "its censored is not true or false"
    if "emitted" in arrays and arrays["emitted"].dtype.kind != "i":
        return "its emitted is not a list of integers"
    if ("content" in arrays) != ("characters" in arrays):
        return "it has only one of content and characters"
    return None


def _fault_of_details(details: Json) -> str | None:
    try:
        Details.model_validate(details)
    except ValidationError as error:
        return f"its {error.errors()[0]['loc'][0]} is not as seqreach writes it"
    return None
