"""The Python functions behind the commands. Each returns what its command prints with --json."""

from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from seqreach.bundle import CONFIG
from seqreach.commands.answers import Answer, plain
from seqreach.errors import SeqreachError, require_whole
from seqreach.search import catalogue
from seqreach.search.base import Search, Setup
from seqreach.settings import Json
from seqreach.stages.cells import Cells
from seqreach.stages.settings import DEFAULT_EPSILON
from seqreach.store.witnesses import Witnesses

if TYPE_CHECKING:
    import pandas as pd

    from seqreach.commands.searching import Request
    from seqreach.pipeline.plan import Plan
    from seqreach.report.loaded import Run

# Imports of torch and SciPy are inside the functions, so that each pays only for what it uses.

Paths = Sequence[str | Path] | str | Path
Texts = Paths | Sequence[int] | Sequence[Sequence[int]]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _exactly(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def within(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        from seqreach.lm import devices

        with devices.exact_arithmetic():
            return function(*arguments, **options)

    return within


@_exactly
def cram(
    model: Any,
    tokenizer: Any = None,
    *,
    n: int | None = None,
    texts: Texts | None = None,
    random: int | None = None,
    m: int = 1,
    search: str | Search = "tuned",
    steps: int | None = None,
    seed: int = 0,
    first_token: str = "predicted",
    autocast: str = "none",
    before: str = "",
    after: str = "",
    chat: bool | str = False,
    collapse_whitespace: bool = False,
    encoding: str | None = None,
    out: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    allow_pickle: bool = False,
    progress: bool = True,
) -> Answer:
    """Search for m prompt vectors that make `model` emit each target, or its first n tokens.

    `model` is a Hub id, a folder, or a loaded model with its `tokenizer`. The targets are `texts`
    (a str is the text itself, a Path is a file, a list of ints is token ids) or a number of
    `random` token sequences. With `out`, the witnesses are stored there.
    """
    options = dict(locals())
    if (texts is None) == (random is None):
        raise SeqreachError("give either texts or a number of random targets")
    if n is not None or random is not None:
        if n is None:
            raise SeqreachError("random targets have no end of their own: give -n")
        require_whole("n", n, 1 + (first_token == "given"), 10**9)
    from seqreach.commands import searching

    return searching.cram(_request(**options), n)


@_exactly
def limit(
    model: Any,
    tokenizer: Any = None,
    *,
    texts: Texts | None = None,
    random: int | None = None,
    m: int = 1,
    search: str | Search = "grow",
    steps: int | None = None,
    seed: int = 0,
    first_token: str = "predicted",
    autocast: str = "none",
    before: str = "",
    after: str = "",
    chat: bool | str = False,
    collapse_whitespace: bool = False,
    encoding: str | None = None,
    out: str | Path | None = None,
    revision: str | None = None,
    device: str | None = None,
    allow_pickle: bool = False,
    progress: bool = True,
) -> Answer:
    """The length at which the search reaches half the targets, with its 95% interval.

    The arguments are those of `cram`. Without `texts` or `random`, the targets are the
    model-written prose that comes with seqreach.
    """
    options = dict(locals())
    if texts is not None and random is not None:
        raise SeqreachError("give either texts or a number of random targets, not both")
    source = "random tokens" if random is not None else "your texts"
    if texts is None and random is None:
        source, prose = "model-written prose", sorted((CONFIG / "prose").glob("*.txt"))
        options |= {"texts": prose, "collapse_whitespace": True}
    from seqreach.commands import searching

    answer = searching.limit(_request(**options), source)
    if source == "model-written prose":  # their folder says nothing
        for reach in answer.get("reaches", []):
            reach["name"] = Path(reach["name"]).name
    return answer


def _request(search: Any, steps: int | None, texts: Any, out: Any, **options: Any) -> "Request":
    from seqreach.commands.searching import Request, check_output
    from seqreach.commands.subject import Subject

    def pick(*names: str) -> Json:
        return {name: options[name] for name in names}

    if isinstance(search, type) and issubclass(search, Search):
        search = search()
    if not isinstance(search, Search):
        search = catalogue.built_in(search)()
    kind = catalogue.checked(type(search))
    search = search if steps is None else kind(**dict(search) | {"steps": steps})
    context: Any = pick("before", "after") | {"chat": options["chat"] or False}
    setup = Setup(**pick("m", "seed", "first_token", "autocast"), context=context)
    if out is not None:
        check_output(out := Path(out))
    subject = Subject(**pick("model", "tokenizer", "revision", "device", "allow_pickle"))
    reading = pick("random", "collapse_whitespace", "encoding", "progress")
    return Request(subject, search, setup, _listed(texts), out=out, **reading)


def _listed(texts: Any) -> list[Any]:
    """One entry a target. Arrays and tensors of token ids become lists."""
    if texts is None or isinstance(texts, str | Path):
        return [texts] * (texts is not None)
    if not hasattr(texts, "__iter__"):
        raise SeqreachError("texts must be strings, paths or lists of token ids")
    items = [item.tolist() if hasattr(item, "tolist") else item for item in texts]
    if items and all(isinstance(item, Integral) for item in items):
        return [items]
    return [list(item) if isinstance(item, tuple | range) else item for item in items]


@_exactly
def verify(
    files: Paths,
    *,
    model: Any = None,
    tokenizer: Any = None,
    epsilon: float = DEFAULT_EPSILON,
    device: str | None = None,
    allow_pickle: bool = False,
) -> Json:
    """Decode every claimed success again. `model` replaces the model that the files name.

    `verified` is false if a claim fails, if there is none, or if the model is not the file's and
    was not asked for. `caveats` lists all that weakens the result.
    """
    from seqreach.commands.verifying import Verifier
    from seqreach.stats.bounds import check_positive

    check_positive("epsilon", epsilon)
    paths = [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]
    loaded = [Witnesses.load(path) for path in paths]
    verifier = Verifier(model, tokenizer, epsilon, device=device, allow_pickle=allow_pickle)
    reports = list(map(verifier.report, paths, loaded))
    decoded = any(r["claimed"] for r in reports) and not any(r["failed"] for r in reports)
    impostor = model is None and any(r["model_matches"] is False for r in reports)
    caveats = [f"{r['file']}: {caveat}" for r in reports for caveat in r["caveats"]]
    answer = {"verified": decoded and not impostor, "epsilon": epsilon, "caveats": caveats}
    return plain(answer | {"files": reports})


def bound(
    model: Any = None,
    tokenizer: Any = None,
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
    from seqreach.stats import bounds, volumes

    bounds.check_positive("epsilon", epsilon)
    sampled: Json = {}
    if model is not None:
        if (dim, vocab, radius, angle) != (None,) * 4:
            raise SeqreachError("give a model or its constants, not both")
        require_whole("seed", seed, 0, 2**32 - 1)
        from seqreach.commands import geometry
        from seqreach.commands.subject import Subject

        subject = Subject(model, tokenizer, revision, device, allow_pickle)
        sampled = _exactly(geometry.sample)(subject, cells, seed, progress)
        dim, vocab, radius, angle = (sampled[name] for name in ("dim", "vocab", "radius", "angle"))
    elif cells:
        raise SeqreachError("cell volumes need a model")
    if dim is None or vocab is None or radius is None:
        raise SeqreachError("give a model, or its dim, vocab and radius")
    bounds.check_constants(dim, vocab, radius, angle)

    enclosing, box = sampled.get("enclosing_angle"), sampled.get("box")
    packings = bounds.packings(dim, radius, epsilon, angle, enclosing, box)
    slopes = {name: bounds.slope(value, vocab) for name, value in packings.items()}
    answer: Json = {
        "dim": dim,
        "vocab": vocab,
        "radius": radius,
        "angle": angle,
        "epsilon": epsilon,
    }
    if sampled:
        answer |= {"enclosing_angle": enclosing, "states": sampled["states"]}
    if cells:
        mean = volumes.MeanLogShare.of(sampled["log_share"], sampled["error"], Cells().floor)
        slopes["ellipsoid_cells"] = mean.slopes(packings["ellipsoid"])[0]
        answer["log_cell_share"] = vars(mean)
    any_length = bounds.log10_any_length(dim, vocab, radius, epsilon)
    return plain(answer | {"slopes": slopes, "log10_any_length": any_length})


def fit(table: "str | Path | pd.DataFrame", *, encoding: str | None = None) -> Json:
    """Fit sigmoids and lines to a table of accessibilities, or with intervals to one of targets."""
    from seqreach.stats import curves, observations

    source = Path(table) if isinstance(table, str | Path) else table
    families = curves.families(observations.read(source, encoding))
    return plain({"curves": curves.curve_rows(families), "slopes": curves.slope_rows(families)})


def load(run_folder: str | Path) -> "Run":
    """A finished run's `tables`, `figures` and tidy `data`. This never imports torch."""
    from seqreach.report.loaded import Run

    return Run(Path(run_folder))


def plan(*, configfile: Paths = (), config: Json | list[str] | None = None) -> Json:
    """What a run of the workflow in this folder has left to do: jobs, hours, memory and disk."""
    from seqreach.pipeline.forecast import Forecast

    return plain(Forecast(planned(configfile, config)).summary())


def status(*, configfile: Paths = (), config: Json | list[str] | None = None) -> Json:
    """Where a run of the workflow in this folder stands. It changes nothing."""
    from seqreach.pipeline.status import status

    return plain(status(planned(configfile, config)))


def planned(configfile: Paths, config: Json | list[str] | None) -> "Plan":
    from seqreach.pipeline.config import from_arguments
    from seqreach.pipeline.plan import Plan

    files = [configfile] if isinstance(configfile, str | Path) else list(configfile)
    return Plan(from_arguments(files, config or {}))
