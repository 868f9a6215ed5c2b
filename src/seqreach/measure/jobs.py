"""Run one job of the plan: read its inputs, measure, and store the result with its provenance."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from seqreach import formats, hub, labels, sources, targets
from seqreach.formats import Arrays, Json
from seqreach.measure import cells, copying, devices, lengths, plane, provenance, support, witness
from seqreach.measure import model as models
from seqreach.measure.checkpoint import Checkpoint
from seqreach.measure.engine import Engine
from seqreach.measure.head import Head
from seqreach.measure.searches import SEARCHES
from seqreach.pipeline.fetch import recorded_files
from seqreach.pipeline.plan import Job

LABELLED_TOKENS = 200


def run(job: Job, threads: int = 1, gpus: int = 0, batch_tokens: int | None = None) -> None:
    torch.set_flush_denormal(True)  # they stall Intel's processors; new threads inherit this
    torch.set_num_threads(threads)
    checkpoint = Checkpoint(Path(job.path).with_suffix(".progress"), job.key)
    with devices.claim(gpus) as device:
        getattr(Runner(job, device, batch_tokens, checkpoint), job.kind)()
    checkpoint.discard()


@dataclass
class Runner:
    """One method for each kind of job."""

    job: Job
    device: torch.device
    batch_tokens: int | None
    checkpoint: Checkpoint

    def targets(self) -> None:
        settings, context = self.job.settings, self.job.context
        tokens, choices = sources.sample(
            context["entry"],
            self.tokenizer,
            settings["count"],
            settings["seed"],
            settings["first_token"],
            context["cache"],
        )
        self._save({"tokens": tokens}, choices=choices)

    def pilot(self) -> None:
        scouts = self._tokens[: self.job.settings["pilot_targets"]]
        centre, rates = lengths.pilot(self._engine, scouts, self.job.settings["m"], self.checkpoint)
        self._save({"n": np.array([*rates]), "rate": np.array([*rates.values()])}, centre=centre)

    def cram(self) -> None:
        engine, m, n = self._engine, self.job.settings["m"], self._length()
        targets.check_fits(m, n, self.model.window, self._tokens.shape[1], "the shortest target")
        tokens = self._tokens[:, :n]
        results = engine.run(tokens, m, self.checkpoint.restore(), self.checkpoint.offer)
        witnesses = engine.witnesses(tokens, results)
        witnesses.statistics["bits"] = witness.precisions(self.model, witnesses)
        choices = self._input("targets")[1]["choices"]
        witnesses.details = self._details(choices=choices, recipe=vars(engine.search))
        witnesses.save(Path(self.job.path))

    def support(self) -> None:
        pool = targets.ordinary_tokens(self.tokenizer)
        arrays = support.measure(
            self.model, pool, batch_tokens=self.batch_tokens, progress=True, **self.job.settings
        )
        self._save(arrays, vocab=self.model.vocab)

    def count(self) -> None:
        points, seed, shard = (self.job.settings[name] for name in ("points", "seed", "shard"))
        counts = cells.count(self._decoder(), points, seed, shard, self.checkpoint, progress=True)
        self._save({"counts": counts}, labels=self._label_largest(counts))

    def sample(self) -> None:
        settings = self.job.settings
        tokens = cells.draw_tokens(self.model.vocab, settings["sampled_tokens"], settings["seed"])
        points, seed = settings["points_per_token"], settings["seed"]
        self._save(cells.sample(self._decoder(), tokens, points, seed, progress=True))

    def plane(self) -> None:
        prompts = [targets.encode(self.tokenizer, text) for text in self.job.settings["prompts"]]
        arrays = plane.measure(self.model, prompts)
        self._save(arrays, labels=self._label_largest(np.bincount(arrays["winners"].ravel())))

    def finetune(self) -> None:
        settings = dict(self.job.settings)
        rows = copying.symbol_rows(self.tokenizer, settings.pop("vocabulary"))
        network = self._small_vocabulary_network(rows)
        checks = copying.finetune(network, copying.Recipe(**settings), self.checkpoint, True)
        weights = {name: values.cpu().numpy() for name, values in copying.weights(network).items()}
        self._save(weights, checks=checks)

    def copy(self) -> None:
        weights, training = self._input("weights")
        network = self._small_vocabulary_network(list(range(len(copying.SYMBOLS))))
        copying.set_weights(network, {name: torch.tensor(array) for name, array in weights.items()})
        settings = self.job.settings
        copied = copying.evaluate(
            network, settings["lengths"], settings["strings"], settings["seed"]
        )
        self._save(
            {"length": np.array([*copied]), "copied": np.array([*copied.values()])},
            checks=training["checks"],
            training=training["provenance"],
            longest=copying.longest_string(models.context_window(network.config)),
        )

    @cached_property
    def files(self) -> hub.ModelFiles:
        return recorded_files(self.job.inputs["model"])

    @cached_property
    def model(self) -> models.LanguageModel:
        return models.LanguageModel.load(self.files, self.device)

    @cached_property
    def tokenizer(self) -> Any:
        return models.load_tokenizer(self.files)

    @cached_property
    def _tokens(self) -> Tensor:
        return torch.tensor(self._input("targets")[0]["tokens"])

    @cached_property
    def _engine(self) -> Engine:
        settings = self.job.settings
        search = SEARCHES[settings["search"]](steps=settings["steps"])
        options = {name: settings[name] for name in ("seed", "first_token", "autocast")}
        return Engine(self.model, search, batch_tokens=self.batch_tokens, progress=True, **options)

    def _length(self) -> int:
        settings = self.job.settings
        if "n" in settings:
            return settings["n"]
        centre = self._input("pilot")[1]["centre"]
        limits = lengths.limits(self._engine, self._tokens, settings["m"])
        placed = lengths.place(centre, settings["cells"], settings["spread"], *limits)
        return placed[settings["index"]]

    def _decoder(self) -> Head:
        box = self._input("support")[0]
        low, high = torch.tensor(box["low"][-1]), torch.tensor(box["high"][-1])
        return cells.cube_decoder(self.model.head, low, high, self.job.settings["rule"])

    def _label_largest(self, counts: np.ndarray) -> dict[int, str]:
        largest = np.argsort(-counts, kind="stable")[:LABELLED_TOKENS].tolist()
        return {token: labels.label_of(self.tokenizer, token) for token in largest}

    def _small_vocabulary_network(self, rows: list[int]) -> Any:
        network = models.load_network(self.files)
        models.keep_rows(network, rows)
        return network.to(self.device)

    def _input(self, role: str) -> tuple[Arrays, Json]:
        return formats.read_arrays(Path(self.job.inputs[role]))

    def _details(self, **findings: Any) -> Json:
        record = {
            "kind": self.job.kind,
            "settings": self.job.settings,
            "model": self.files.path,
            "revision": self.files.revision,
            "dtype": "float32",
            "seconds": round(self.checkpoint.seconds, 1),
            **provenance.environment(self.device),
        }
        return {"provenance": record, **findings}

    def _save(self, arrays: Arrays, **findings: Any) -> None:
        formats.write_arrays(Path(self.job.path), arrays, self._details(**findings))
