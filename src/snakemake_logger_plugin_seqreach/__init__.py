"""Snakemake finds `--logger seqreach` by the name of this package."""

from snakemake_interface_logger_plugins.base import LogHandlerBase

from seqreach.commands.watching import Watcher


class LogHandler(Watcher, LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False
