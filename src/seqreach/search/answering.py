"""From a question and its targets to witnesses. Commands and jobs both come through here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, starmap

from seqreach.lm.handle import ModelHandle
from seqreach.lm.model import LanguageModel
from seqreach.search import finding
from seqreach.search.base import Search, Setup
from seqreach.search.engine import Engine
from seqreach.search.question import Question
from seqreach.store import mixed
from seqreach.store.checkpoint import Checkpoint
from seqreach.store.finished import Finished
from seqreach.store.witnesses import Witnesses
from seqreach.texts.targets import Targets

Addition = Callable[[Engine, Witnesses, Targets], None]  # puts more into a batch's witnesses


@dataclass
class Searcher:
    handle: ModelHandle
    model: Callable[[], LanguageModel]  # a job loads it only if something is left to search
    search: Search
    finished: Finished
    batch_tokens: int | None = None
    progress: bool = False
    _engines: dict[Setup, Engine] = field(default_factory=dict)

    def answer(
        self,
        question: Question,
        targets: Targets,
        add: Addition = lambda *_: None,
        start: Witnesses | None = None,
        known: Mapping[range, Witnesses] = {},
    ) -> Witnesses:
        """Search the targets that are neither `known` by their numbers, nor finished earlier."""

        def search(wanted: Targets, checkpoint: Checkpoint) -> Witnesses:
            engine = self.engine(question.setup)
            found = finding.find(engine, wanted, checkpoint, start)
            found.details["question"] = question.plain()
            add(engine, found, wanted)
            return found

        pieces = []
        for numbers in _stretches(targets.numbers, list(known)):
            wanted = targets.part(numbers.start - targets.first, numbers.stop - targets.first)
            n = wanted.lengths.max()
            name = f"{numbers[0]}-{numbers[-1]}-m{question.setup.m}-n{n}"
            name += f"-free{question.setup.free}" if question.setup.free else ""
            found = known.get(numbers)
            pieces.append(found or self.finished.witnesses(name, partial(search, wanted.cut(n))))
        return mixed.joined(pieces)

    def engine(self, setup: Setup) -> Engine:
        """That of one token is kept beside the last, since it holds a pass over all tokens."""
        if setup not in self._engines:
            kept = setup.changed(m=1)
            self._engines = {kept: self._engines[kept]} if kept in self._engines else {}
            self._engines[setup] = finding.engine_for(
                self.model(),
                self.handle.tokenizer,
                self.search,
                setup,
                self.batch_tokens,
                self.progress,
            )
        return self._engines[setup]


def _stretches(numbers: range, known: list[range]) -> Iterator[range]:
    """`numbers`, cut at the ends of the known stretches, which must not overlap."""
    ends = {
        numbers.start,
        numbers.stop,
        *(end for each in known for end in (each.start, each.stop)),
    }
    return starmap(range, pairwise(sorted(ends)))
