"""The commands. Each signature is both the Python function's and the command line's.

torch and SciPy are imported inside the functions, so that each pays only for what it uses.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from seqreach.commands import options as takes
from seqreach.commands.choices import ModelChoice, OutputChoice, TargetChoice, context, given
from seqreach.commands.plain import plain
from seqreach.commands.request import Request
from seqreach.commands.results import Result
from seqreach.errors import SeqreachError, require_whole
from seqreach.lm.handle import ModelHandle
from seqreach.runs.config import DEFAULT_EPSILON
from seqreach.search import catalogue
from seqreach.settings import Json
from seqreach.stats import evidence
from seqreach.texts.targets import MAX_TOKENS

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
    max_norm: takes.MaxNorm = None,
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
    """Find how much of each text a prompt can make the model emit.

    Without targets, it takes the model-written prose that comes with seqreach. In Python, the model
    may be a loaded one with its tokenizer, and a text is a str, a Path or a list of token ids.
    """
    request = Request(
        ModelChoice(model, tokenizer, revision, device, allow_pickle),
        TargetChoice(texts, random, table, column, encoding, collapse_whitespace, end),
        OutputChoice(progress, out, csv, force=force),
        context(before, after, chat, prompt_first)
        | given(m=_fixed(m), seed=seed, dtype=dtype, temperature=temperature)
        | given(first_token=first_token, autocast=autocast)
        | given(bits=bits, free=free, max_norm=max_norm),
        catalogue.chosen(search or "grow", steps),
        start,
    )
    from seqreach.commands import searching  # bad input is refused before torch is imported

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
    max_norm: takes.MaxNorm = None,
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
    if texts is None and random is None and table is None:
        raise SeqreachError("give the targets, with --text, --random or --table")
    if n is not None:
        require_whole("n", n, 2 if first_token == "given" else 1, 10**9)
    elif random is not None:
        raise SeqreachError("random targets have no end of their own: give -n")
    request = Request(
        ModelChoice(model, tokenizer, revision, device, allow_pickle),
        TargetChoice(texts, random, table, column, encoding, collapse_whitespace, end),
        OutputChoice(progress, out, csv, force=force),
        context(before, after, chat, prompt_first)
        | given(m=m, seed=seed, dtype=dtype, temperature=temperature)
        | given(first_token=first_token, autocast=autocast)
        | given(bits=bits, free=free, max_norm=max_norm),
        catalogue.chosen(search or ("grow" if m == "auto" else "tuned"), steps),
        start,
    )
    from seqreach.commands import searching, shortest

    return (shortest if m == "auto" else searching).cram(request, n)


def audit(
    model: takes.Model,
    tokenizer: takes.Tokenizer = None,
    *,
    table: takes.Table,
    alphabet: takes.Alphabet = None,
    reference: takes.Reference = None,
    column: takes.Column = (),
    end: takes.End = False,
    collapse_whitespace: takes.CollapseWhitespace = False,
    encoding: takes.Encoding = None,
    before: takes.Before = "",
    after: takes.After = "",
    chat: takes.Chat = False,
    prompt_first: takes.PromptFirst = False,
    steps: takes.Steps = None,
    seed: takes.Seed = 0,
    dtype: takes.Dtype = "auto",
    revision: takes.Revision = None,
    device: takes.Device = None,
    allow_pickle: takes.AllowPickle = False,
    out: takes.Out = None,
    force: takes.Force = False,
    csv: takes.Csv = None,
    progress: takes.Progress = True,
) -> Result:
    """Measure the evidence, in bits, that the model still holds each secret of a table.

    A row's text is the secret, and its before is the question. Say what a secret is worth with an
    alphabet, a reference model, or else a column named bits.
    """
    if table is None:
        raise SeqreachError("give the secrets, with --table")
    if alphabet is not None and reference is not None:
        raise SeqreachError("give --alphabet or --reference, not both")
    if alphabet is not None:
        evidence.check_alphabet(alphabet)
    has_bits = alphabet is None and reference is None
    request = Request(
        ModelChoice(model, tokenizer, revision, device, allow_pickle),
        TargetChoice(None, None, table, column, encoding, collapse_whitespace, end, has_bits),
        OutputChoice(progress, out, csv, force=force, is_private=True),
        context(before, after, chat, prompt_first) | given(seed=seed, dtype=dtype),
        catalogue.chosen("grow", steps),
    )
    from seqreach.commands import auditing

    other = None if reference is None else ModelHandle.of(reference, None, None, allow_pickle)
    if other and other.files is None:
        other.given_tokenizer = request.handle.tokenizer
    return auditing.audit(request, alphabet, other)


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
    """Estimate each reach in seconds, and the m that a whole text needs.

    With dim and vocab in place of a model, the targets are uniform.
    """
    arguments = dict(locals())
    if model is None:
        from seqreach.stats import cones

        if dim is None or vocab is None:
            raise SeqreachError("give a model, or its dim and vocab")
        defaults = predict.__kwdefaults__ or {}
        changed = {name for name, usual in defaults.items() if arguments[name] is not usual}
        if changed - {"m", "dim", "vocab", "progress"}:
            raise SeqreachError("without a model the targets are uniform, and only m can be set")
        return Result("predict", cones.summary(dim, vocab, 1 if m is None else m))  # type: ignore[arg-type]
    if (dim, vocab) != (None, None):
        raise SeqreachError("give a model or its constants, not both")
    request = Request(
        ModelChoice(model, tokenizer, revision, device, allow_pickle),
        TargetChoice(texts, random, table, column, encoding, collapse_whitespace, end),
        OutputChoice(progress, csv=csv, html=html),
        context(before, after, chat, prompt_first)
        | given(m=_fixed(m), seed=seed, dtype=dtype, temperature=temperature),
    )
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
    """Prove which token ids can never lead by much, whatever the prompt and its length.

    For each text it finds the first of its token ids that no witness can hold.
    """
    request = Request(
        ModelChoice(model, tokenizer, revision, device, allow_pickle),
        TargetChoice(texts, None, table, column, encoding, collapse_whitespace),
        OutputChoice(progress, out, force=force),
        given(dtype="float32", temperature=temperature),
    )
    from seqreach.commands import proving

    return plain(proving.prove(request))


def verify(
    files: takes.WitnessFiles,
    *,
    model: takes.Replacement = None,
    tokenizer: takes.Tokenizer = None,
    more: takes.More = 0,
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
    require_whole("more", more, 0, MAX_TOKENS)
    from seqreach.commands.verifying import Verifier

    verifier = Verifier(model, tokenizer, epsilon, dtype, temperature, device, allow_pickle, more)
    return plain(verifier.check(_listed(files)))


def export(witness: takes.Witness, folder: takes.Folder) -> Json:
    """Write each successful target's prompt as a PEFT adapter, in a folder named after its row."""
    from seqreach.commands import exporting

    return plain(exporting.export(Result.of(witness), Path(folder)))


def compare(a: takes.Witness, b: takes.Witness, *, figure: takes.Figure = None) -> Json:
    """Compare two results of limit, target by target: B against A."""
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
    """Bound the random tokens that each prompt vector can add.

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
    from seqreach.commands import fitting

    is_witness_file = isinstance(table, str | Path) and Path(table).suffix == ".safetensors"
    if is_witness_file or isinstance(table, Result | list | tuple):
        return plain(fitting.of_results([Result.of(each) for each in _listed(table)]))
    return plain(fitting.of_table(table, encoding))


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
    from seqreach.pipeline import remaining

    return plain(remaining.plan(_config(configfile, config)))


def status(*, configfile: takes.ConfigFile = (), config: takes.Config = None) -> Json:
    """What a run of the workflow in this folder has done, is doing and has failed at."""
    from seqreach.pipeline import remaining

    return plain(remaining.status(_config(configfile, config)))


def upgrade(run: takes.RunFolder) -> Json:
    """Let a run of an earlier release go on. Its older files are kept, in its folder older/."""
    from seqreach.runs import upgrading

    return upgrading.upgrade(Path(run))


def _config(configfile: takes.ConfigFile, config: takes.Config) -> Json:
    from seqreach.pipeline import config_files

    keys = config if isinstance(config, list) else json.loads(json.dumps(config or {}, default=str))
    return config_files.read(_listed(configfile), keys)


def _fixed(m: takes.Vectors) -> takes.Vectors:
    if m == "auto":
        raise SeqreachError("only cram takes auto for m")
    return m


def _listed(items: object) -> list:
    return [items] if isinstance(items, str | Path | Result) else list(items)  # type: ignore[call-overload]
