"""`seqreach run`: Snakemake, with its output in a file and one display in its place."""

import os
import re
import signal
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seqreach.bundle import ROOT
from seqreach.commands import api, display
from seqreach.errors import ERROR_PREFIX, NOTE_PREFIX, exit_on_error
from seqreach.pipeline import activity, status
from seqreach.pipeline.forecast import Forecast
from seqreach.pipeline.plan import Plan
from seqreach.store import formats

# With one of these Snakemake's own output is the answer, or it would work in another folder.
PASSED_THROUGH = re.compile(
    r"-[nhlSDqpd]\b.*|-[a-z]*n[a-z]*|--(dry-?run|help|version|unlock|report|lint|list.*|.*dag|.*graph"
    r"|.*summary|delete-.*|cleanup-.*|quiet|verbose|printshellcmds|directory|conda-create-envs-only)(=.*)?"
)
FINISHED = re.compile(r"Finished jobid: (\d+) \(Rule: (\w+)\)")
STEPS = re.compile(r"(?:(\d+) of |total +)(\d+)( steps .* done)?")
ANALYSIS_SECONDS = 1.5  # a figure or table
KEPT_LINES = 30


def run(arguments: list[str]) -> int:
    if not Path("profiles/slurm").exists():  # find the packaged profile from any folder
        packaged = str(ROOT / "profiles/slurm")
        arguments = [packaged if each == "profiles/slurm" else each for each in arguments]
    command = [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}", *arguments]
    if any(map(PASSED_THROUGH.fullmatch, arguments)) or not (plan := _plan(arguments)):
        os.execv(sys.executable, command)
    log = Path(
        ".snakemake/log", f"{plan.config.run}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.txt"
    )
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as snakemake:
        signal.signal(signal.SIGTERM, lambda *_: snakemake.terminate())
        signal.signal(signal.SIGINT, lambda *_: _interrupt(snakemake))
        display.say(f"Snakemake's full log: {log}")
        watcher = Watcher(plan)
        watcher.follow(snakemake, log)
    watcher.conclude(snakemake.returncode, "partial" in arguments)
    return snakemake.returncode if snakemake.returncode >= 0 else 128 - snakemake.returncode


def _interrupt(snakemake: "subprocess.Popen[bytes]") -> None:
    if not sys.stdin or not sys.stdin.isatty():  # a terminal tells Snakemake itself
        snakemake.send_signal(signal.SIGINT)


def _plan(arguments: list[str]) -> Plan | None:
    """None if only Snakemake can put the config together: from a profile, or a template."""
    values: dict[str, list[str]] = {}
    option = ""
    for argument in arguments:
        if argument.startswith("-"):
            option, _, argument = argument.partition("=")
        values.setdefault(option, []).extend(filter(None, [argument]))
    for name in values.get("--profile", []) + values.get("--workflow-profile", []):
        texts = (file.read_text() for file in Path(name).glob("*.yaml"))
        if not Path(name).is_dir() or any(re.search("^config", text, re.M) for text in texts):
            return None
    files = values.get("--configfile", []) + values.get("--configfiles", [])
    if any(b"__use_yte__" in Path(file).read_bytes() for file in files if Path(file).is_file()):
        return None
    with exit_on_error():
        return api.planned(files, values.get("--config", []) + values.get("-C", []))


class Watcher:
    """Reads Snakemake's log as it grows."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.forecast = plan, Forecast(plan)
        self.done = self.total = 0
        self.measuring = False
        self.errors: list[str] = []
        self.tail: deque[str] = deque(maxlen=KEPT_LINES)
        self.ending: list[str] = []
        self._wildcards: dict[str, str] = {}
        self._job, self._at_once = "", 1
        self._said: set[str] = set()
        console = Console(highlight=False)
        self.live = console.is_terminal
        columns: list[Any] = [
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        ]
        self.progress = Progress(*columns, console=console, disable=not self.live, transient=True)

    def follow(self, snakemake: "subprocess.Popen[bytes]", log: Path) -> None:
        task, shown = self.progress.add_task("planning", total=None), 0.0
        with log.open(errors="replace") as file, self.progress:
            rest, ended = "", False
            while not ended:
                time.sleep(0.1)
                ended = snakemake.poll() is not None
                *lines, rest = (rest + file.read()).split("\n")
                for line in lines:
                    self._read(line)
                if self.live and self.total and time.monotonic() - shown > 2:
                    text, shown = (
                        f"{self.done} of {self.total} jobs{self._left()}",
                        time.monotonic(),
                    )
                    self.progress.update(
                        task, completed=self.done, total=self.total, description=text
                    )

    def conclude(self, exit_status: int, partial: bool) -> None:
        if exit_status == 0:
            folder = self.plan.folder / ("partial" if partial else "")
            if (
                any("paper.pdf" in line for line in self.ending)
                and (folder / "paper.pdf").is_file()
            ):
                header, *rows = formats.read_json(folder / "tables/claims.json")["grid"]
                claims = [dict(zip(header, row, strict=True)) for row in rows]
                display.say("\n" + display.table(claims, ["claim", "verdict", "ours"]))
                self.ending.append(f"The report is {folder / 'paper.pdf'}")
            display.say("\n" + "\n".join(self.ending))
            return
        failed = [
            (job, now.cause) for job in self.plan.pending() if (now := activity.of(job)).cause
        ]
        lines = [
            display.failure(f"{j.kind}/{j.name}", cause, self.plan.log(j)) for j, cause in failed
        ]
        if not self.total or not self.measuring:
            lines = []  # those failures are an earlier run's
        lines += [
            error for error in self.errors if not any(c and c in error for _, c in failed if lines)
        ]
        print("\n".join(lines or self.tail), file=sys.stderr)
        if (
            any(job.done for job in self.plan.jobs.values() if not job.settings.local)
            and not partial
        ):
            print("The target `partial` makes the report from what has finished.", file=sys.stderr)

    def _read(self, line: str) -> None:
        self.tail.append(line)
        if line.startswith(NOTE_PREFIX):
            self._say(line)
        elif line.startswith(ERROR_PREFIX):
            self.errors += [line] * (line not in self.errors)
        elif line.startswith(("Results are in", "For the paper's size", "Nothing to be done")):
            self.ending.append(line)
        elif field := re.fullmatch(r" +(jobid|wildcards): (.*)", line):
            if field[1] == "jobid":
                self._job = field[2]
            else:
                self._wildcards[self._job] = field[2].rpartition("=")[2]
                self.measuring |= "kind=" in field[2]
        elif steps := STEPS.fullmatch(line.strip()):
            self.total = int(steps[2])
        elif finished := FINISHED.match(line):
            self.done += 1
            name = f"{finished[2]} {self._wildcards.get(finished[1], '')}".strip()
            self._repeat_warnings(self._wildcards.get(finished[1]))
            if not self.live:
                self._say(f"[{self.done}/{self.total}] {name}{self._left()}")

    def _repeat_warnings(self, name: str | None) -> None:
        """A job's warnings are in its own log, where nobody would look."""
        for log in (self.plan.log(job) for job in self.plan.jobs.values() if job.name == name):
            text = log.read_text(errors="replace") if log.is_file() else ""
            for line in re.findall(f"{NOTE_PREFIX}.*", text):
                self._say(line)

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            display.say(line)

    def _left(self) -> str:
        if self.done >= self.total:
            return ""
        self.forecast.learn()
        pending = [(job, activity.of(job)) for job in self.plan.pending()] if self.measuring else []
        going = [(job, now) for job, now in pending if now.state != "failed"]
        self._at_once = max(self._at_once, sum(now.state == "running" for _, now in going))
        analysis = max(0, self.total - self.done - len(pending)) * ANALYSIS_SECONDS / self._at_once
        seconds = status.seconds_left(self.forecast, going, self._at_once) + analysis
        return f", about {display.duration(seconds / 3600)} left"
