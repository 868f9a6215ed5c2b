"""`seqreach run`: Snakemake, with one display in place of its own output."""

import io
import re
import sys
from contextlib import redirect_stderr
from pathlib import Path

from snakemake import cli

from seqreach.bundle import ROOT
from seqreach.errors import ERROR_PREFIX, SeqreachError, exit_on_error
from seqreach.pipeline import config_files, remaining

# With one of these, Snakemake's own output is the answer.
PASSED_THROUGH = re.compile(
    r"-[nhlSDqp]\b.*|-[a-z]*n[a-z]*|--(dry-?run|help|version|unlock|report|lint|list.*|.*dag|.*graph"
    r"|.*summary|delete-.*|cleanup-.*|quiet|verbose|printshellcmds|logger|conda-create-envs-only)(=.*)?"
)


def run(arguments: list[str]) -> int:
    if not Path("profiles/slurm").exists():  # find the packaged profile from any folder
        packaged = str(ROOT / "profiles/slurm")
        arguments = [packaged if each == "profiles/slurm" else each for each in arguments]
    given = cli.get_argument_parser().parse_args(arguments)
    with exit_on_error():  # Snakemake would meet these first, with a traceback
        user = config_files.read(given.configfile or [], given.config or [])
        if given.touch and remaining.plan(user)["jobs"]:
            raise SeqreachError("--touch needs a finished run, and this one has jobs left")
    arguments = [f"--snakefile={ROOT / 'Snakefile'}", *arguments]
    if any(map(PASSED_THROUGH.fullmatch, arguments)):
        cli.main(arguments)  # it exits
    try:
        with redirect_stderr(io.StringIO()):  # it would announce the default profile
            parser, options = cli.parse_args(["--logger=seqreach", *arguments])
        return 0 if cli.args_to_api(options, parser) else 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
        return 1
