"""Files that change when settings do, so that tables and figures can depend on settings.

Snakemake's own record of params is silent once `.snakemake/` is lost, and would pass off an old
figure as current. A lost stamp is written anew, which redraws.
"""

from pathlib import Path

from seqreach import formats


def stamp(run: str, name: str, content: object, write: bool) -> str:
    path, digest = Path(".snakemake/stamps", run, name), formats.short_hash(content)
    if write and not (path.is_file() and path.read_text() == digest):
        formats.write_text(path, digest)
    return str(path)
