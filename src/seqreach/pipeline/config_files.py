"""Config files are Snakemake's to read. This refuses what it would misread or choke on."""

from collections.abc import Iterable
from pathlib import Path

from ruamel.yaml import YAML, YAMLError
from snakemake.cli import parse_config
from snakemake.common.configfile import load_configfile
from snakemake.exceptions import WorkflowError
from snakemake.utils import update_config

from seqreach.bundle import CONFIG
from seqreach.errors import SeqreachError, first_line
from seqreach.runs.config import MAX_DEPTH
from seqreach.settings import Json
from seqreach.texts import files

MAX_FILE_BYTES = 2**20


def check(path: str | Path) -> None:
    """Of a key that stands twice, Snakemake would silently take the last."""
    text = files.read_text(Path(path), MAX_FILE_BYTES)
    is_json = Path(path).suffix.lower() == ".json"  # which is YAML, but for its tabs
    try:
        values = YAML(typ="safe", pure=True).load(text.replace("\t", " ") if is_json else text)
    except YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        problem = str(getattr(error, "problem", None) or first_line(error))
        raise SeqreachError(
            f"{path}, line {line}: {problem.partition(' with value')[0]}"
        ) from error
    except RecursionError:
        raise SeqreachError(f"{path} is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise SeqreachError(f"{path}: {error}: put quotation marks round that text") from error
    if not isinstance(values, dict):
        raise SeqreachError(f"{path} must hold a mapping from keys to values")


def read(configfiles: Iterable[str | Path], config: list[str] | Json) -> Json:
    """The config that Snakemake would hand to the rules."""
    user: Json = {}
    for path in [CONFIG / "config.yaml", *configfiles]:
        check(path)
        try:
            update_config(user, load_configfile(path))
        except (WorkflowError, UnicodeError) as error:
            raise SeqreachError(f"{path} must be YAML or JSON, saved as UTF-8") from error
    try:
        update_config(user, config if isinstance(config, dict) else parse_config(config))
    except ValueError:
        raise SeqreachError(
            "--config takes KEY=VALUE with a top-level key, as in 'cramming={targets: 3}'"
        ) from None
    return user
