"""Each option's type, flag and help. The signatures in api.py are made of these."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from cyclopts import Group, Parameter, Token

from seqreach import libraries
from seqreach.commands.results import Result
from seqreach.lm import decoding
from seqreach.search import base
from seqreach.search.catalogue import SEARCHES

OTHER, TARGETS, CONTEXT, SEARCH, MODEL, OUTPUT = map(
    Group.create_ordered, ["Input", "Targets", "Context", "Search", "Model", "Output"]
)


def _typed(_: object, tokens: Sequence[Token]) -> str:
    return tokens[0].value


def _all_typed(_: object, tokens: Sequence[Token]) -> list[str]:
    return [token.value for token in tokens]


def _paths(_: object, tokens: Sequence[Token]) -> list[Path]:
    return [Path(token.value) for token in tokens]


def option(help: str, metavar: str | None = None, group: Group | None = None, **more: Any) -> Any:
    return Parameter(help=help, metavar=metavar, group=group or OTHER, **more)


# Python may pass objects for these, and the command line hands over the text as it was typed.
ONE = Parameter(converter=_typed, n_tokens=1, accepts_keys=False, show_choices=False)
MANY = Parameter(converter=_all_typed, n_tokens=-1, consume_multiple=1, accepts_keys=False)
FREE_TEXT = Parameter(allow_leading_hyphen=True)
PYTHON_ONLY = Parameter(parse=False)

File = str | Path
Network: TypeAlias = File | libraries.Network
Witnesses = File | Result

Model = Annotated[Network, ONE, option("A Hugging Face id or a local folder", "MODEL")]
Tokenizer = Annotated[libraries.Tokenizer, PYTHON_ONLY]
Revision = Annotated[str | None, option("The model's branch, tag or commit", "NAME", MODEL)]
Dtype = Annotated[
    decoding.Dtype | None,
    option("By default as transformers loads the model, or as a witness file states", None, MODEL),
]
Temperature = Annotated[
    float | None, option("Count what is sampled at T at least half the time", "T", MODEL)
]
Device = Annotated[
    str | None, option("cpu, cuda or cuda:N; by default a GPU if there is one", "NAME", MODEL)
]
AllowPickle = Annotated[
    bool, option("Read pytorch_model.bin, with torch's weights-only loader", group=MODEL)
]

Texts = Annotated[
    File | Iterable[object] | None,
    MANY,
    option("One target a file", "FILE...", TARGETS, name="--text", converter=_paths),
]
Random = Annotated[int | None, option("This many targets of uniform tokens", "COUNT", TARGETS)]
Table = Annotated[
    File | libraries.DataFrame | None,
    ONE,
    option("One target a row: CSV, TSV, JSON, Parquet, xlsx or a folder", "FILE", TARGETS),
]
Column = Annotated[
    Mapping[str, str] | Sequence[str] | str,
    MANY,
    option("The table's header for text, name, before, after or bits", "ROLE=NAME...", TARGETS),
]
Length = Annotated[
    int | None, option("Tokens of each target; by default all", "N", TARGETS, name="-n")
]
End = Annotated[bool, option("The reply must also stop after the target", group=TARGETS)]
CollapseWhitespace = Annotated[
    bool, option("Read each run of whitespace as one space", group=TARGETS)
]
Encoding = Annotated[str | None, option("Of files that are not Unicode", "NAME", TARGETS)]
Alphabet = Annotated[
    str | None,
    FREE_TEXT,
    option("Every character that the secrets were drawn from, uniformly", "CHARACTERS", TARGETS),
]
Reference = Annotated[
    Network | None, ONE, option("For natural text: a model that never saw it", "MODEL", TARGETS)
]

Before = Annotated[str, FREE_TEXT, option("Fixed text before the prompt", "TEXT", CONTEXT)]
After = Annotated[str, FREE_TEXT, option("Fixed text after the prompt", "TEXT", CONTEXT)]
Chat = Annotated[
    bool | str,
    Parameter(converter=_typed, n_tokens=-1, consume_multiple=(0, 1)),
    option("Use the model's chat template, with an optional system message", "[SYSTEM]", CONTEXT),
]
PromptFirst = Annotated[
    bool, option("Put the prompt before all context, where PEFT has it", group=CONTEXT)
]

Vectors = Annotated[
    int | Literal["auto"] | None,
    option("Prompt vectors or typed tokens, by default 1; cram also takes auto", "M", SEARCH),
    Parameter(name="-m", show_choices=False),
]
Search = Annotated[
    str | base.Search | type[base.Search] | None,
    ONE,
    option(f"{', '.join(SEARCHES)}, or module:Class", "NAME", SEARCH, show_default=None),
]
Steps = Annotated[
    base.Effort | None,
    option("A number, or auto to go on while that pays", "N", SEARCH, show_choices=False),
]
Start = Annotated[
    Witnesses | None,
    ONE,
    option("Go on from these witnesses of the same targets", "FILE", SEARCH, name="--from"),
]
Bits = Annotated[int | None, option("Keep prompts on a grid of 2^B levels", "B", SEARCH)]
Free = Annotated[int | None, option("Move only K of the m·d coordinates", "K", SEARCH)]
MaxNorm = Annotated[
    float | None, option("No vector longer than R median token embeddings", "R", SEARCH)
]
FirstToken = Annotated[
    base.FirstToken | None, option("Whether it is predicted, as by default, or given", None, SEARCH)
]
Autocast = Annotated[
    base.Autocast, option("Half precision for a float32 model, during search alone", None, SEARCH)
]
Seed = Annotated[int, option("Of every random draw", "N", SEARCH)]

Out = Annotated[File | None, ONE, option("Store the witnesses", "FILE.safetensors", OUTPUT)]
Certificates = Annotated[File | None, ONE, option("Store the proofs", "FILE.safetensors", OUTPUT)]
Force = Annotated[bool, option("Replace the results of another question", group=OUTPUT)]
Csv = Annotated[File | None, ONE, option("Write one row a target", "FILE.csv", OUTPUT)]
Html = Annotated[File | None, ONE, option("Write the texts, shaded by cost", "FILE.html", OUTPUT)]
Figure = Annotated[File | None, ONE, option("Draw B against A: .pdf, .png or .svg", "FILE", OUTPUT)]
Progress = Annotated[bool, PYTHON_ONLY]
AsJson = Annotated[bool, option("Print one JSON object", group=OUTPUT, name="--json")]

Dim = Annotated[int | None, option("Hidden size d, in place of a model", "D")]
Vocab = Annotated[int | None, option("Rows of the output matrix, in place of a model", "V")]
Radius = Annotated[float | None, option("Largest absolute coordinate of a state", "R")]
Angle = Annotated[float | None, option("Full opening of the cone, in radians", "θ")]
Epsilon = Annotated[float, option("The precision of a prompt's coordinate, by default 2^-10", "ε")]
Cells = Annotated[bool, option("Also sample the cell volumes")]

Witness = Annotated[Witnesses, ONE, option("A witness file", "FILE.safetensors")]
WitnessFiles = Annotated[
    Witnesses | Sequence[Witnesses], MANY, option("Witness files", "FILE.safetensors...")
]
More = Annotated[int, option("Also show the N tokens that follow each claim", "N")]
Replacement = Annotated[
    Network | None, ONE, option("Use this in place of the files' own model", "MODEL", MODEL)
]
Folder = Annotated[File, ONE, option("A new or empty folder", "FOLDER")]
RunFolder = Annotated[File, ONE, option("Such as results/quick", "RUN_FOLDER")]
Outcomes = Annotated[
    Witnesses | Sequence[Result] | libraries.DataFrame,
    ONE,
    option("Columns m, n, accessibility; or m, n, target, success; or m, target, reach", "TABLE"),
]
ConfigFile = Annotated[
    File | Sequence[File], MANY, option("As for the run", "FILE...", alias="--configfiles")
]
Config = Annotated[
    Mapping[str, Any] | list[str] | None, MANY, option("As for the run", "KEY=VALUE...", alias="-C")
]
