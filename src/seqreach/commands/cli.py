"""The `seqreach` command: parse the arguments, call the function of the same name, print."""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import NoReturn

from seqreach import __version__
from seqreach.commands import api, display
from seqreach.commands.answers import Unsaved
from seqreach.errors import exit_on_error
from seqreach.search.base import Effort
from seqreach.search.catalogue import SEARCHES
from seqreach.settings import Json

MODEL_HELP = "a Hugging Face id or a local folder"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(prog="seqreach", description="Which outputs can a transformer reach at all?")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        # Options that are left out keep the defaults of the Python function.
        sub = commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    commands.add_parser("run", help="run the workflow here; takes Snakemake's arguments")

    cram = command("cram", "search for soft prompts that make a model emit given targets")
    _add_search_options(cram, "tuned", targets_required=True)
    cram.add_argument("-n", type=int, help="tokens in each target (default: the whole text)")

    limit = command("limit", "find the length at which half the targets are reached")
    _add_search_options(limit, "grow", targets_required=False)
    onward = "go on from these witnesses of the same targets"
    limit.add_argument("--from", dest="start", metavar="FILE.safetensors", help=onward)

    predict = command("predict", "estimate each text's reach from one pass, with no search")
    predict.add_argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    _add_target_options(predict, required=False)
    predict.add_argument("-m", type=int, help="prompt vectors (default: 1)")
    predict.add_argument("--html", metavar="FILE", help="write the texts, shaded by their cost")
    predict.add_argument("--dim", type=int, help="hidden size d, in place of a model")
    predict.add_argument("--vocab", type=int, help="tokens that uniform targets draw from")
    _add_model_options(predict)

    export = command("export", "write each witness as a PEFT prompt-tuning adapter")
    export.add_argument("witness", metavar="FILE.safetensors")
    export.add_argument("folder", metavar="FOLDER")

    verify = command("verify", "check that every claimed success decodes")
    verify.add_argument("files", nargs="+", metavar="FILE.safetensors")
    verify.add_argument("--model", help="use this model in place of the one that the files name")
    verify.add_argument("--epsilon", type=float, help="how far to move prompts (default: 2^-10)")
    _add_loading_options(verify)

    bound = command("bound", "upper bounds on the tokens that one prompt vector can add")
    bound.add_argument("model", nargs="?", metavar="MODEL", help=MODEL_HELP)
    bound.add_argument("--dim", type=int, help="hidden size d, in place of a model")
    bound.add_argument("--vocab", type=int, help="rows of the output matrix")
    bound.add_argument("--radius", type=float, help="largest absolute coordinate of a state")
    bound.add_argument("--angle", type=float, help="full opening of the cone, in radians")
    bound.add_argument("--epsilon", type=float, help="precision (default: 2^-10)")
    bound.add_argument("--cells", action="store_true", help="also sample the cell volumes")
    _add_model_options(bound)

    fit = command("fit", "fit sigmoids and slopes to a table of outcomes")
    columns = "columns m, n, accessibility; or m, n, target, success; or m, target, reach"
    fit.add_argument("table", metavar="FILE.csv", help=columns)
    fit.add_argument("--encoding", help="the file's encoding, in place of a guess")

    compare = command("compare", "pair the targets of two results of `limit`: B against A")
    compare.add_argument("a", metavar="A.safetensors")
    compare.add_argument("b", metavar="B.safetensors")
    compare.add_argument("--figure", metavar="FILE", help="draw B against A: .pdf, .png or .svg")

    for name, purpose in [
        ("plan", "the jobs, hours, memory and disk that a run has left"),
        ("status", "what a run has done, is doing and has failed at"),
    ]:
        sub, many = command(name, purpose), {"nargs": "+", "action": "extend"}
        sub.add_argument("--configfile", "--configfiles", metavar="FILE", **many)  # type: ignore[arg-type]
        sub.add_argument("--config", "-C", metavar="KEY=VALUE", **many)  # type: ignore[arg-type]
    return parser


def _add_loading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
    pickles = "read pytorch_model.bin, with torch's weights-only loader"
    parser.add_argument("--allow-pickle", action="store_true", help=pickles)


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revision", help="the model's branch, tag or commit")
    parser.add_argument("--seed", type=int, help="default: 0")
    _add_loading_options(parser)


def _add_target_options(parser: argparse.ArgumentParser, required: bool) -> None:
    targets = parser.add_mutually_exclusive_group(required=required)
    targets.add_argument(
        "--text",
        dest="texts",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="one target a file",
    )
    targets.add_argument("--random", type=int, metavar="COUNT", help="targets of uniform tokens")
    targets.add_argument(
        "--table", metavar="FILE", help="one target a row: CSV, JSON Lines, Parquet"
    )
    roles = "the table's header for text, name, before or after"
    parser.add_argument("--column", nargs="+", action="extend", metavar="ROLE=NAME", help=roles)
    parser.add_argument("--end", action="store_true", help="the reply must also stop there")
    parser.add_argument("--csv", metavar="FILE.csv", help="write one row a target")
    collapse = "read each run of whitespace as one space"
    parser.add_argument("--collapse-whitespace", action="store_true", help=collapse)
    parser.add_argument("--encoding", help="the files' encoding, in place of a guess")
    parser.add_argument("--before", metavar="TEXT", help="fixed text before the prompt")
    parser.add_argument("--after", metavar="TEXT", help="fixed text after the prompt")
    chat = "put the prompt in the model's chat template, with an optional system message"
    parser.add_argument("--chat", nargs="?", const=True, metavar="SYSTEM", help=chat)


def _add_search_options(
    parser: argparse.ArgumentParser, search: str, targets_required: bool
) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    _add_target_options(parser, targets_required)
    vectors = "prompt vectors, or typed tokens (default: 1); in cram, auto finds the smallest"
    parser.add_argument("-m", type=_whole_or_auto, help=vectors)
    parser.add_argument("--search", choices=list(SEARCHES), help=f"default: {search}")
    steps = ", ".join(f"{kind().steps} for {name}" for name, kind in SEARCHES.items())
    effort = f"a number, or auto to go on while that pays (default: {steps})"
    parser.add_argument("--steps", type=_whole_or_auto, help=effort)
    parser.add_argument(
        "--bits", type=int, metavar="B", help="keep prompts on a grid of 2^B levels"
    )
    parser.add_argument("--free", type=int, metavar="K", help="move only K of the m·d coordinates")
    parser.add_argument("--out", metavar="FILE.safetensors", help="store the witnesses")
    parser.add_argument("--first-token", choices=["predicted", "given"], help="default: predicted")
    parser.add_argument("--autocast", choices=["none", "bf16", "fp16"], help="default: none")
    _add_model_options(parser)


def _whole_or_auto(text: str) -> Effort:
    if text != "auto" and not re.fullmatch(r"[+-]?\d+", text):
        raise argparse.ArgumentTypeError(f"must be a whole number or auto, not {text!r}")
    return "auto" if text == "auto" else int(text)


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:
        from seqreach.commands import running

        return running.run(arguments[1:])
    options = vars(build_parser().parse_args(arguments))
    command, as_json = options.pop("command"), options.pop("json", False)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its notices would bury a one-line error

    def show(answer: Json) -> None:
        display.say(json.dumps(answer, indent=1) if as_json else getattr(display, command)(answer))

    try:
        with exit_on_error():
            try:
                answer = getattr(api, command)(**options)
            except Unsaved as unsaved:
                show(unsaved.answer)
                raise
    except KeyboardInterrupt:
        return 130
    show(answer)
    return 0 if answer.get("verified", True) else 1
