"""The display of `seqreach run`, driven by the events that Snakemake hands to a logger."""

import os
import re
import sys
from logging import ERROR, LogRecord
from pathlib import Path
from typing import NamedTuple

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from seqreach.commands import display
from seqreach.errors import ERROR_PREFIX, NOTE_PREFIX
from seqreach.pipeline import activity, status
from seqreach.pipeline.forecast import Forecast
from seqreach.pipeline.plan import Plan
from seqreach.stages.cramming.settings import Cramming
from seqreach.store import formats

ANALYSIS_SECONDS = 1.5  # a figure or table


class Started(NamedTuple):
    rule: str
    wildcards: list[str]  # only a measurement has two
    logs: list[str]


class Watcher:
    def __post_init__(self) -> None:
        self.done = self.total = 0
        self.started: dict[int, Started] = {}  # by Snakemake's number
        self.has_failed = self._is_stopping = False
        self._at_once = 1
        self._said: set[str] = set()
        text = TextColumn("{task.description}", markup=False)
        self.progress = Progress(BarColumn(), TimeElapsedColumn(), text, transient=True)
        self.bar = self.progress.add_task("starting", total=None)

    def watch(self, plan: Plan, log: str = "") -> None:
        """The rules hand over their plan."""
        self.plan, self.forecast = plan, Forecast(plan)
        display.say(f"Snakemake's full log: {os.path.relpath(log)}")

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
                job = Started(event["rule_name"], list(event["wildcards"].values()), event["log"])
                self.started[event["jobid"]] = job
            case "job_finished":
                self._finished(self.started[event["job_id"]])
            case "job_error":
                self._failed(event["rule_name"], event["log"])
            case _ if event.get("is_ending"):
                self._conclude(record.getMessage(), event["report"])
            case _ if record.getMessage().startswith("Terminating processes"):
                self._stop_bar()
                self._is_stopping = True
                print("Stopping. Run the same command again to go on from here.", file=sys.stderr)
            case _ if record.getMessage().startswith("Nothing to be done"):
                display.say(record.getMessage())
            case _ if record.levelno >= ERROR and not self.has_failed:
                print(record.getMessage(), file=sys.stderr)

    def close(self) -> None:
        self._stop_bar()
        if self.has_failed and any(j.done for j in self.plan.jobs.values() if not j.settings.local):
            print("The target `partial` makes the report from what has finished.", file=sys.stderr)
        self.has_failed = False

    def _finished(self, job: Started) -> None:
        self.done += 1
        # A job's warnings are in its own log, where nobody would look.
        for line in _lines(job.logs, NOTE_PREFIX):
            if line not in self._said:
                self._said.add(line)
                display.say(line)
        if self.progress.console.is_terminal:
            text = f"{self.done} of {self.total} jobs{self._left()}"
            self.progress.update(self.bar, completed=self.done, total=self.total, description=text)
        else:
            name = " ".join([job.rule, *job.wildcards[-1:]])
            display.say(f"[{self.done}/{self.total}] {name}{self._left()}")

    def _failed(self, rule: str, logs: list[str]) -> None:
        self.has_failed = True
        jobs = [job for job in self.plan.jobs.values() if str(self.plan.log(job)) in logs]
        name = f"{jobs[0].kind}/{jobs[0].name}" if jobs else rule
        causes = [activity.of(job).cause for job in jobs] + _lines(logs, ERROR_PREFIX)
        text = display.failure(name, next(filter(None, causes), "see its log"), ", ".join(logs))
        if text not in self._said:
            self._said.add(text)
            print(text, file=sys.stderr)

    def _conclude(self, ending: str, report: str | None) -> None:
        self._stop_bar()
        self.has_failed = False  # a retry has mended it
        if report:
            from seqreach.report import tally  # imports pandas

            header, *rows = formats.read_json(Path(report).parent / "tables/claims.json")["grid"]
            claims = [dict(zip(header, row, strict=True)) for row in rows]
            sides = [name for name in header if name.startswith("with ")]
            display.say("\n" + display.table(claims, ["claim", "verdict", "ours", *sides]))
            display.say(tally.sentence(claim["verdict"] for claim in claims))
            if "cramming" in self.plan.description.stages:
                for caveat in self.plan.description.section(Cramming).caveats():
                    display.say(caveat)
        display.say(f"{ending}\nThe report is {report}" if report else ending)

    def _stop_bar(self) -> None:
        if self.progress.live.is_started:
            self.progress.stop()

    def _left(self) -> str:
        if self.done >= self.total:
            return ""
        self.forecast.learn()
        measuring = any(job.wildcards[1:] for job in self.started.values())
        pending = [(job, activity.of(job)) for job in self.plan.pending()] if measuring else []
        going = [(job, now) for job, now in pending if now.state != "failed"]
        self._at_once = max(self._at_once, sum(now.state == "running" for _, now in going))
        analysis = max(0, self.total - self.done - len(pending)) * ANALYSIS_SECONDS / self._at_once
        seconds = status.seconds_left(self.forecast, going, self._at_once) + analysis
        return f", about {display.duration(seconds / 3600)} left"


def _lines(logs: list[str], prefix: str) -> list[str]:
    texts = (Path(log).read_text(errors="replace") for log in logs if Path(log).is_file())
    return [line for text in texts for line in re.findall(f"{prefix}.*", text)]
