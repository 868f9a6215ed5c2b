"""The display of `seqreach run`, driven by the events that Snakemake hands to a logger."""

import os
import signal
import sys
import time
from contextlib import suppress
from logging import ERROR, LogRecord
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seqreach.commands import display, terminal
from seqreach.errors import NOTE_PREFIX
from seqreach.pipeline import remaining
from seqreach.runs import logs
from seqreach.store import formats

ANALYSIS_SECONDS = 2  # a figure or table
TRUSTED_SECONDS = 60  # the formula's own pace counts as much as jobs of this length
MOST_CURVES = 24  # that the ending lists


class Started(NamedTuple):
    name: str
    log: Path | None
    time: float


class Watcher:
    def __post_init__(self) -> None:
        self.done = self.total = 0
        self.running: dict[int, Started] = {}  # by Snakemake's number
        self.ahead: dict[Path, float] = {}  # the estimated seconds of each measurement, by its log
        self.taken = self.estimated = float(TRUSTED_SECONDS)  # of the measurements so far
        self.has_failed = self._is_stopping = False
        self._at_once = 1
        self._said: set[str] = set()
        text = TextColumn("{task.description}", markup=False)
        self.progress = Progress(BarColumn(), TimeElapsedColumn(), text, transient=True)
        self.bar = self.progress.add_task("starting", total=None)

    def watch(self, workflow: Any, on_gpu: bool, log: str) -> None:
        """The rules call this as the run starts, when Snakemake has set its own signal handlers."""
        left = remaining.measuring_jobs(workflow.dag)[1]
        self.ahead = {job.log: job.cost.seconds(on_gpu) for job in left}
        if workflow.local_exec:  # until more have been seen to run together
            gpus = workflow.global_resources["gpu"].value if on_gpu else None
            threads = workflow.globals["CONFIG"].compute.threads
            self._at_once = max(1, min(gpus or workflow.cores // threads, len(left)))
        terminal.say(f"Snakemake's full log: {os.path.relpath(log)}")
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _stop_jobs)

    def emit(self, record: LogRecord) -> None:
        event = vars(record)
        match event.get("event"):
            case _ if self._is_stopping:  # the jobs that we end have not failed
                pass
            case "run_info":
                self.total = event["stats"]["total"]
                if self.progress.console.is_terminal:
                    self.progress.start()
            case "job_info":
                self._started(event)
            case "job_finished":
                self._finished(self.running.pop(event["job_id"]))
            case "job_error":
                self._failed(self.running[event["jobid"]])
            case _ if event.get("is_ending"):
                self._conclude(record.getMessage(), event["report"])
            case _ if record.getMessage().startswith("Terminating processes"):
                self._stop_bar()
                self._is_stopping = True
                print("Stopping. Run the same command again to go on from here.", file=sys.stderr)
            case _ if record.getMessage().startswith("Nothing to be done"):
                terminal.say(record.getMessage())
            case _ if record.levelno >= ERROR and not self.has_failed:
                print(record.getMessage(), file=sys.stderr)

    def close(self) -> None:
        self._stop_bar()
        if self.has_failed:
            print("The target `partial` makes the report from what has finished.", file=sys.stderr)
        self.has_failed = False

    def _started(self, event: dict[str, Any]) -> None:
        which = (v for name, v in event["wildcards"].items() if name not in ("run", "key"))
        log = next(map(Path, event["log"]), None)
        name = " ".join([event["rule_name"], *which])
        self.running[event["jobid"]] = Started(name, log, time.monotonic())
        self._at_once = max(self._at_once, sum(j.log in self.ahead for j in self.running.values()))

    def _finished(self, job: Started) -> None:
        self.done += 1
        if job.log in self.ahead:
            self.estimated += self.ahead.pop(job.log)
            self.taken += time.monotonic() - job.time
        # A job's warnings are in its own log, where nobody would look.
        for line in logs.lines(job.log, NOTE_PREFIX) if job.log else []:
            self._say_once(line, sys.stdout)
        if self.progress.console.is_terminal:
            text = f"{self.done} of {self.total} jobs{self._left()}"
            self.progress.update(self.bar, completed=self.done, total=self.total, description=text)
        else:
            terminal.say(f"[{self.done}/{self.total}] {job.name}{self._left()}")

    def _failed(self, job: Started) -> None:
        self.has_failed = True
        cause = job.log and logs.state(job.log).cause
        self._say_once(display.failure(job.name, cause or "see its log", job.log), sys.stderr)

    def _say_once(self, text: str, stream: Any) -> None:
        if text not in self._said:
            self._said.add(text)
            print(text, file=stream, flush=True)

    def _conclude(self, ending: str, report: str | None) -> None:
        """A run ends with its own results. The verdicts on the paper are in its report."""
        self._stop_bar()
        self.has_failed = False  # a retry has mended it
        tables = (Path(report).parent / f"tables/{n}.json" for n in ("copying", "n50") if report)
        for table in filter(Path.is_file, tables):
            header, *rows = formats.read_json(table)["grid"]
            shown = [dict(zip(header, row, strict=True)) for row in rows[:MOST_CURVES]]
            terminal.say("\n" + terminal.table(shown, header[:5]) if shown else "")
            if len(rows) > MOST_CURVES:
                terminal.say(f"and {len(rows) - MOST_CURVES} more in {table.with_suffix('.md')}")
        terminal.say(f"\n{ending}")

    def _stop_bar(self) -> None:
        if self.progress.live.is_started:
            self.progress.stop()

    def _left(self) -> str:
        if self.done >= self.total:
            return ""
        measuring = sum(self.ahead.values()) * self.taken / self.estimated
        begun = sum(time.monotonic() - j.time for j in self.running.values() if j.log in self.ahead)
        analysis = (self.total - self.done - len(self.ahead)) * ANALYSIS_SECONDS
        seconds = (max(measuring - begun, measuring / 10) + analysis) / self._at_once
        return f", about {terminal.duration(seconds / 3600)} left"


def _stop_jobs(number: int, frame: object) -> None:
    """Snakemake would wait for its local jobs to end, unless a terminal signals them too."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()
    raise KeyboardInterrupt
