"""The `seqreach` command: cyclopts reads each function's signature, and its answer is printed."""

import inspect
import json
import os
import sys
from collections.abc import Callable

from cyclopts import App, CycloptsError, Group, Parameter

from seqreach import __version__
from seqreach.commands import api, display, options, terminal
from seqreach.commands.results import Unsaved
from seqreach.errors import SeqreachError, exit_on_error
from seqreach.settings import Json

GROUPS = {
    "Measure a model": (api.limit, api.cram, api.predict, api.audit),
    "Find what no prompt can do": (api.bound, api.prove),
    "Check and use a result": (api.verify, api.compare, api.fit, api.export),
    "Reproduce the paper, or run a whole study": (api.plan, api.status, api.upgrade),
}


def application() -> App:
    app = App(
        name="seqreach",
        help="Which outputs can a transformer reach at all?",
        version=__version__,
        default_parameter=Parameter(
            negative=(), json_dict=False, json_list=False, show_default=False
        ),
    )
    for title, functions in GROUPS.items():
        group = Group.create_ordered(title)
        for place, function in enumerate(functions, 1):
            app.command(_printing(function), name=function.__name__, group=group, sort_key=place)
    running = "Run the workflow here, with Snakemake's arguments."
    app.command(lambda: None, name="run", help=running, group=group, sort_key=0)
    app["--help"].group = app["--version"].group = Group.create_ordered("Help")
    return app


def _printing(function: Callable[..., Json]) -> Callable[..., int]:
    """The function with `--json`, and without the parameters that only Python can give."""
    kept = [
        each if each.kind is each.KEYWORD_ONLY else each.replace(kind=each.POSITIONAL_ONLY)
        for each in inspect.signature(function).parameters.values()
        if options.PYTHON_ONLY not in each.annotation.__metadata__
    ]
    flag = inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False)
    signature = inspect.Signature([*kept, flag.replace(annotation=options.AsJson)])

    def show(answer: Json, as_json: bool) -> None:
        as_text = display.BY_COMMAND[function.__name__]
        terminal.say(json.dumps(answer, indent=1) if as_json else as_text(answer))

    def command(*given: object, as_json: bool = False, **named: object) -> int:
        try:
            answer = function(*given, **named)
        except Unsaved as unsaved:
            show(unsaved.result, as_json)
            raise
        show(answer, as_json)
        return 0 if answer.get("verified", True) else 1

    command.__doc__, vars(command)["__signature__"] = function.__doc__, signature
    command.__annotations__ = {name: each.annotation for name, each in signature.parameters.items()}
    return command


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["run"]:
        from seqreach.commands import running

        return running.run(arguments[1:])
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # its notices would bury a one-line error
    try:
        with exit_on_error():
            try:
                command, bound, _ = application().parse_args(
                    arguments, print_error=False, exit_on_error=False
                )
            except CycloptsError as error:
                raise SeqreachError(f"{' '.join(str(error).split())} (see --help)") from None
            return command(*bound.args, **bound.kwargs) or 0
    except KeyboardInterrupt:
        return 130
