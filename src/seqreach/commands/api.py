"""The commands. Each signature is both the Python function's and the command line's.

torch and SciPy are imported inside the functions, so that each pays only for what it uses.
"""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from seqreach.commands import options as takes
from seqreach.commands.results import Result, plain
from seqreach.errors import SeqreachError, require_whole
from seqreach.lm.handle import ModelHandle
from seqreach.runs.config import DEFAULT_EPSILON
from seqreach.settings import Json

if TYPE_CHECKING:
    from seqreach.report.loaded import Run


def limit(
    model: takes.Model,
    tokenizer: takes.Tokenizer = None,
    *,
    texts: takes.Texts = None,
    random: takes.Random = None,
    table: takes.Table = None,
    column: takes.Column = (),
    end: takes.End = False,
    collapse_whitespace: takes.CollapseWhitespace = False,
    encoding: takes.Encoding = None,
    before: takes.Before = "",
    after: takes.After = "",
    chat: takes.Chat = False,
    prompt_first: takes.PromptFirst = False,
    m: takes.Vectors = None,
    search: takes.Search = "grow",
    steps: takes.Steps = None,
    start: takes.Start = None,
    bits: takes.Bits = None,
    free: takes.Free = None,
    first_token: takes.FirstToken = None,
    autocast: takes.Autocast = "none",
    seed: takes.Seed = 0,
    dtype: takes.Dtype = "auto",
    temperature: takes.Temperature = None,
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    out: takes.Out = None,
    force: takes.Force = False,
    csv: takes.Csv = None,
    progress: takes.Progress = True,
) -> Result:
    """Find how far a prompt makes the model emit each target, and the length that half reach.

    Without targets, it takes the model-written prose that comes with seqreach. In Python, the model
    may be a loaded one with its tokenizer, and a text is a str, a Path or a list of token ids.
    """
    options = SimpleNamespace(**locals())
    from seqreach.commands.request import SearchRequest

    request = SearchRequest("limit", options)  # it refuses bad input before torch is imported
    from seqreach.commands import searching

    return searching.limit(request)


def cram(
    model: takes.Model,
    tokenizer: takes.Tokenizer = None,
    *,
    texts: takes.Texts = None,
    random: takes.Random = None,
    table: takes.Table = None,
    column: takes.Column = (),
    n: takes.Length = None,
    end: takes.End = False,
    collapse_whitespace: takes.CollapseWhitespace = False,
    encoding: takes.Encoding = None,
    before: takes.Before = "",
    after: takes.After = "",
    chat: takes.Chat = False,
    prompt_first: takes.PromptFirst = False,
    m: takes.Vectors = None,
    search: takes.Search = None,
    steps: takes.Steps = None,
    start: takes.Start = None,
    bits: takes.Bits = None,
    free: takes.Free = None,
    first_token: takes.FirstToken = None,
    autocast: takes.Autocast = "none",
    seed: takes.Seed = 0,
    dtype: takes.Dtype = "auto",
    temperature: takes.Temperature = None,
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    out: takes.Out = None,
    force: takes.Force = False,
    csv: takes.Csv = None,
    progress: takes.Progress = True,
) -> Result:
    """Search for a prompt that makes the model emit the whole of each target.

    The search is tuned, or grow where m is auto, which finds the smallest prompt.
    """
    options = SimpleNamespace(**locals())
    options.search = search or ("grow" if m == "auto" else "tuned")
    if texts is None and random is None and table is None:
        raise SeqreachError("give the targets, with --text, --random or --table")
    if n is not None:
        require_whole("n", n, 2 if first_token == "given" else 1, 10**9)
    elif random is not None:
        raise SeqreachError("random targets have no end of their own: give -n")
    from seqreach.commands.request import SearchRequest

    request = SearchRequest("cram", options)
    from seqreach.commands import searching, shortest

    return (shortest if m == "auto" else searching).cram(request, n)


def predict(
    model: takes.Model = None,
    tokenizer: takes.Tokenizer = None,
    *,
    texts: takes.Texts = None,
    random: takes.Random = None,
    table: takes.Table = None,
    column: takes.Column = (),
    end: takes.End = False,
    collapse_whitespace: takes.CollapseWhitespace = False,
    encoding: takes.Encoding = None,
    before: takes.Before = "",
    after: takes.After = "",
    chat: takes.Chat = False,
    prompt_first: takes.PromptFirst = False,
    m: takes.Vectors = None,
    seed: takes.Seed = 0,
    dtype: takes.Dtype = "auto",
    temperature: takes.Temperature = None,
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    dim: takes.Dim = None,
    vocab: takes.Vocab = None,
    csv: takes.Csv = None,
    html: takes.Html = None,
    progress: takes.Progress = True,
) -> Result:
    """Estimate each target's reach, and the m that all of it needs, with no search.

    With dim and vocab in place of a model, the targets are uniform.
    """
    options = SimpleNamespace(**locals())
    if model is None:
        from seqreach.stats import cones

        if dim is None or vocab is None:
            raise SeqreachError("give a model, or its dim and vocab")
        defaults = predict.__kwdefaults__ or {}
        given = {name for name, usual in defaults.items() if vars(options)[name] is not usual}
        if given - {"m", "dim", "vocab", "progress"}:
            raise SeqreachError("without a model the targets are uniform, and only m can be set")
        return Result("predict", cones.summary(dim, vocab, 1 if m is None else m))  # type: ignore[arg-type]
    if (dim, vocab) != (None, None):
        raise SeqreachError("give a model or its constants, not both")
    from seqreach.commands.request import Request

    request = Request("predict", options)
    from seqreach.commands import predicting

    return predicting.predict(request)


def prove(
    model: takes.Model,
    tokenizer: takes.Tokenizer = None,
    *,
    texts: takes.Texts = None,
    table: takes.Table = None,
    column: takes.Column = (),
    collapse_whitespace: takes.CollapseWhitespace = False,
    encoding: takes.Encoding = None,
    temperature: takes.Temperature = None,
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    out: takes.Certificates = None,
    force: takes.Force = False,
    progress: takes.Progress = True,
) -> Json:
    """Prove which tokens the model can never emit, whatever the prompt and its length.

    For each text it finds the first token that blocks it.
    """
    options = SimpleNamespace(**locals(), m=None, random=None, end=False, dtype="float32")
    from seqreach.commands.request import Request

    request = Request("prove", options)
    from seqreach.commands import proving

    return plain(proving.prove(request))


def verify(
    files: takes.WitnessFiles,
    *,
    model: takes.Replacement = None,
    tokenizer: takes.Tokenizer = None,
    epsilon: takes.Epsilon = DEFAULT_EPSILON,
    dtype: takes.Dtype = None,
    temperature: takes.Temperature = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
) -> Json:
    """Decode every claimed success again, or check the certificates of prove.

    It is not verified if a claim fails, if there is none, or if the model is not the file's and
    was not asked for. The caveats list all that weakens the result.
    """
    from seqreach.commands.verifying import Verifier

    verifier = Verifier(model, tokenizer, epsilon, dtype, temperature, device, allow_pickle)
    return plain(verifier.check(_listed(files)))


def export(witness: takes.Witness, folder: takes.Folder) -> Json:
    """Write each successful target's prompt as a PEFT adapter, in a folder named after its row."""
    from seqreach.commands import exporting

    return plain(exporting.export(Result.of(witness), Path(folder)))


def compare(a: takes.Witness, b: takes.Witness, *, figure: takes.Figure = None) -> Json:
    """Pair the targets of two results of limit: B against A."""
    from seqreach.commands import comparing

    return plain(comparing.compare(Result.of(a), Result.of(b), figure))


def bound(
    model: takes.Model = None,
    tokenizer: takes.Tokenizer = None,
    *,
    dim: takes.Dim = None,
    vocab: takes.Vocab = None,
    radius: takes.Radius = None,
    angle: takes.Angle = None,
    epsilon: takes.Epsilon = DEFAULT_EPSILON,
    cells: takes.Cells = False,
    seed: takes.Seed = 0,
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    progress: takes.Progress = True,
) -> Json:
    """Upper bounds on the random tokens that each prompt vector can add.

    Give a model, whose support is then sampled, or its constants.
    """
    from seqreach.stats import bounds

    bounds.check_positive("epsilon", epsilon)
    if model is not None:
        if (dim, vocab, radius, angle) != (None,) * 4:
            raise SeqreachError("give a model or its constants, not both")
        require_whole("seed", seed, 0, 2**32 - 1)
        from seqreach.commands import geometry

        handle = ModelHandle.of(model, tokenizer, revision, allow_pickle)
        return plain(geometry.bound(handle, device, epsilon, cells, seed, progress))
    if cells:
        raise SeqreachError("cell volumes need a model")
    if dim is None or vocab is None or radius is None:
        raise SeqreachError("give a model, or its dim, vocab and radius")
    return plain(bounds.summary(dim, vocab, radius, epsilon, angle))


def fit(table: takes.Outcomes, *, encoding: takes.Encoding = None) -> Json:
    """Fit sigmoids and slopes to a table of outcomes, or to the results of limit or cram."""
    import pandas as pd

    from seqreach.stats import families, observations

    is_witness_file = isinstance(table, str | Path) and Path(table).suffix == ".safetensors"
    if is_witness_file or isinstance(table, Result | list | tuple):
        table = pd.concat([Result.of(each).outcomes() for each in _listed(table)])
        if table["decoding"].nunique() > 1:  # each gets its own curves
            table["search"] = table["search"].fillna("predicted") + ", " + table["decoding"]
    found = families.of_table(observations.read(table, encoding))
    return plain({"curves": families.curve_rows(found), "slopes": families.slope_rows(found)})


def load(path: str | Path) -> "Run | Result":
    """The result in a witness file, or a finished run's `tables`, `figures` and tidy `data`.

    This never imports torch.
    """
    if Path(path).is_file() or Path(path).suffix == ".safetensors":
        return Result.of(path)
    from seqreach.report.loaded import Run

    return Run(Path(path))


def plan(*, configfile: takes.ConfigFile = (), config: takes.Config = None) -> Json:
    """What a run of the workflow in this folder has left to do: jobs, hours, memory and disk."""
    from seqreach.pipeline import outlook

    return plain(outlook.plan(_config(configfile, config)))


def status(*, configfile: takes.ConfigFile = (), config: takes.Config = None) -> Json:
    """What a run of the workflow in this folder has done, is doing and has failed at."""
    from seqreach.pipeline import outlook

    return plain(outlook.status(_config(configfile, config)))


def upgrade(run: takes.RunFolder) -> Json:
    """Let a run of an earlier release go on. Its older files are kept, in its folder older/."""
    from seqreach.pipeline import upgrading

    return upgrading.upgrade(Path(run))


def _config(configfile: takes.ConfigFile, config: takes.Config) -> Json:
    from seqreach.pipeline import config_files

    given = (
        config if isinstance(config, list) else json.loads(json.dumps(config or {}, default=str))
    )
    return config_files.read(_listed(configfile), given)


def _listed(items: object) -> list:
    return [items] if isinstance(items, str | Path | Result) else list(items)  # type: ignore[call-overload]
