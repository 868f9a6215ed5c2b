"""The Python functions behind the commands. Each returns what its command prints with --json."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

from seqreach.bundle import CONFIG
from seqreach.commands.answers import Answer, plain
from seqreach.errors import SeqreachError, require_whole
from seqreach.libraries import DataFrame, Network, Tokenizer
from seqreach.lm.subject import Subject
from seqreach.settings import Json
from seqreach.stages.frame.settings import DEFAULT_EPSILON

if TYPE_CHECKING:
    from seqreach.commands.request import Options, Request
    from seqreach.pipeline.plan import Plan
    from seqreach.report.loaded import Run

# Imports of torch and SciPy are inside the functions, so that each pays only for what it uses.

Model: TypeAlias = str | Path | Network
Paths = Sequence[str | Path] | str | Path
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Answered = TypeVar("Answered", bound=Json)


def _exactly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def within(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        from seqreach.lm import devices

        with devices.exact_arithmetic():
            return function(*arguments, **options)

    return within


@_exactly
def cram(
    model: Model, tokenizer: Tokenizer = None, *, n: int | None = None, **options: Any
) -> Answer:
    """Search for m prompt vectors that make `model` emit each target, or its first n tokens.

    `model` is a Hub id, a folder, or a loaded model with its `tokenizer`. The targets are `texts`
    (a str is the text itself, a Path is a file, a list of ints is token ids), a number of
    `random` token sequences, or the rows of a `table`. With `out`, the witnesses are stored there.
    The other options are those of `seqreach cram --help`, and `progress`.
    """
    from seqreach.commands import searching, shortest
    from seqreach.commands.request import Options, Request

    is_auto = options.get("m") == "auto"
    options.setdefault("search", "grow" if is_auto else "tuned")
    asked = Options(**options)
    if _source(asked) is None:
        raise SeqreachError("give either texts or a number of random targets, or a table")
    if n is not None:
        require_whole("n", n, 2 if asked.first_token == "given" else 1, 10**9)
    elif asked.random is not None:
        raise SeqreachError("random targets have no end of their own: give -n")
    return (shortest if is_auto else searching).cram(Request(model, tokenizer, asked), n)


@_exactly
def limit(model: Model, tokenizer: Tokenizer = None, **options: Any) -> Answer:
    """The length at which the search reaches half the targets, with its 95% interval.

    The arguments are those of `cram`. Without `texts` or `random`, the targets are the
    model-written prose that comes with seqreach. `start` names a witness file to go on from.
    """
    from seqreach.commands import searching
    from seqreach.commands.request import Options

    return _on_targets(searching.limit, model, tokenizer, Options(**options))


def predict(
    model: Model = None,
    tokenizer: Tokenizer = None,
    *,
    dim: int | None = None,
    vocab: int | None = None,
    html: str | Path | None = None,
    **options: Any,
) -> Json:
    """Estimate each target's reach, and the m that all of it needs, with no search.

    The targets and their context are those of `limit`. `html` names a page that shades each token
    by its cost. With `dim` and `vocab` in place of a model, the targets are uniform.
    """
    if model is None:
        from seqreach.stats import cones

        if dim is None or vocab is None:
            raise SeqreachError("give a model, or its dim and vocab")
        if html is not None or options.keys() - {"m"}:
            raise SeqreachError("without a model the targets are uniform, and only m can be set")
        return plain(cones.summary(dim, vocab, options.get("m", 1)))
    if (dim, vocab) != (None, None):
        raise SeqreachError("give a model or its constants, not both")

    from seqreach.commands import predicting
    from seqreach.commands.request import Options, Question

    work = _exactly(partial(predicting.predict, html=html))
    return _on_targets(work, model, tokenizer, Options(**vars(Question(**options))))


def _source(asked: "Options") -> str | None:
    kinds = {"your texts": asked.texts, "random tokens": asked.random, "your table": asked.table}
    given = [name for name, value in kinds.items() if value is not None]
    if len(given) > 1:
        raise SeqreachError("give either texts or a number of random targets, or a table, not both")
    return given[0] if given else None


def _on_targets(
    work: Callable[["Request", str], Answered], model: Model, tokenizer: Tokenizer, asked: "Options"
) -> Answered:
    from seqreach.commands.request import Request

    if asked.m == "auto":
        raise SeqreachError("only cram takes auto for m")
    if source := _source(asked):
        return work(Request(model, tokenizer, asked), source)
    asked = replace(asked, texts=sorted(CONFIG.glob("prose/*.txt")), collapse_whitespace=True)
    return work(Request(model, tokenizer, asked), "model-written prose")


def export(witness: str | Path, folder: str | Path) -> Json:
    """Write each successful target's prompt as a PEFT adapter, in `folder`/<its row>."""
    from seqreach.commands import exporting

    return plain(exporting.export(Path(witness), Path(folder)))


@_exactly
def verify(
    files: Paths,
    *,
    model: Model = None,
    tokenizer: Tokenizer = None,
    epsilon: float = DEFAULT_EPSILON,
    device: str | None = None,
    allow_pickle: bool = False,
) -> Json:
    """Decode every claimed success again. `model` replaces the model that the files name.

    `verified` is false if a claim fails, if there is none, or if the model is not the file's and
    was not asked for. `caveats` lists all that weakens the result.
    """
    from seqreach.commands.verifying import Verifier

    return plain(Verifier(model, tokenizer, epsilon, device, allow_pickle).check(_paths(files)))


def bound(
    model: Model = None,
    tokenizer: Tokenizer = None,
    *,
    dim: int | None = None,
    vocab: int | None = None,
    radius: float | None = None,
    angle: float | None = None,
    epsilon: float = DEFAULT_EPSILON,
    cells: bool = False,
    seed: int = 0,
    revision: str | None = None,
    device: str | None = None,
    allow_pickle: bool = False,
    progress: bool = True,
) -> Json:
    """Upper bounds on the random tokens that each prompt vector can add.

    Give a `model`, whose support is then sampled, or its constants. With `cells`, the model's
    cell volumes are sampled too.
    """
    from seqreach.stats import bounds

    bounds.check_positive("epsilon", epsilon)
    if model is not None:
        if (dim, vocab, radius, angle) != (None,) * 4:
            raise SeqreachError("give a model or its constants, not both")
        require_whole("seed", seed, 0, 2**32 - 1)
        from seqreach.commands import geometry

        subject = Subject.of(model, tokenizer, revision, allow_pickle)
        return plain(_exactly(geometry.bound)(subject, device, epsilon, cells, seed, progress))
    if cells:
        raise SeqreachError("cell volumes need a model")
    if dim is None or vocab is None or radius is None:
        raise SeqreachError("give a model, or its dim, vocab and radius")
    return plain(bounds.summary(dim, vocab, radius, epsilon, angle))


def fit(table: str | Path | DataFrame, *, encoding: str | None = None) -> Json:
    """Fit sigmoids and lines to a table of accessibilities, or with intervals to one of targets."""
    from seqreach.stats import families, observations

    source = Path(table) if isinstance(table, str | Path) else table
    found = families.of_table(observations.read(source, encoding))
    return plain({"curves": families.curve_rows(found), "slopes": families.slope_rows(found)})


def compare(a: str | Path, b: str | Path, *, figure: str | Path | None = None) -> Json:
    """B against A, on the targets that these two witness files of `limit` share."""
    from seqreach.commands import comparing

    return plain(comparing.compare(Path(a), Path(b), figure))


def load(run_folder: str | Path) -> "Run":
    """A finished run's `tables`, `figures` and tidy `data`. This never imports torch."""
    from seqreach.report.loaded import Run

    return Run(Path(run_folder))


def plan(*, configfile: Paths = (), config: Json | list[str] | None = None) -> Json:
    """What a run of the workflow in this folder has left to do: jobs, hours, memory and disk."""
    from seqreach.pipeline.forecast import Forecast

    return plain(Forecast(_planned(configfile, config)).summary())


def status(*, configfile: Paths = (), config: Json | list[str] | None = None) -> Json:
    """Where a run of the workflow in this folder stands. It changes nothing."""
    from seqreach.pipeline.status import status

    return plain(status(_planned(configfile, config)))


def _planned(configfile: Paths, config: Json | list[str] | None) -> "Plan":
    from seqreach.pipeline.config_files import from_arguments
    from seqreach.pipeline.plan import Plan

    return Plan(from_arguments(_paths(configfile), config or {}))


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
