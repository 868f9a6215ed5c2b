"""What a model's `generate` does to its logits even without sampling, and where it stops."""

import copy
import warnings
from types import MethodType

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, LogitsProcessorList

from seqreach.errors import SeqreachError
from seqreach.libraries import Network
from seqreach.lm import generation_keys, loading, probes


class Generation:
    """A model's generation config. With no model, the raw logits decide for ever."""

    def __init__(self, network: Network | None = None, name: str = "") -> None:
        self.network, self.name = network, name
        config = getattr(network, "generation_config", None) or GenerationConfig()
        self.settings = generation_keys.in_force(config.to_dict())
        self.penalty = float(self.settings.get("repetition_penalty", 1))
        ends = config.eos_token_id
        self.ends: list[int] = [ends] if isinstance(ends, int) else list(ends or [])
        self.typical_p = config.typical_p or 1

    def check(self, temperature: float | None) -> None:
        if temperature and self.typical_p < 1:  # every other cut keeps the likeliest token
            raise SeqreachError(
                f"{self.name} sets typical_p={self.typical_p}, which can drop the likeliest token "
                "from sampling: remove that key from its generation config"
            )
        for key in self.settings.keys() & generation_keys.OTHER_DECODERS:
            raise SeqreachError(
                f"{self.name} sets {key}={self.settings[key]}, so its `generate` does not take one "
                "best token at a time: remove that key from its generation config"
            )

    def require_stop(self, token: int, text: str) -> None:
        if token not in self.ends:
            raise SeqreachError(
                f"a reply of {self.name} ends in {text!r}, but its `generate` does not stop there: "
                f"add {token} to eos_token_id in its generation config"
            )

    def after(self, history: Tensor, vectors: int, n: int) -> LogitsProcessorList:
        """The processors of `generate`, asked for n tokens after the ids [batch, length], or with
        no ids after this many vectors."""
        if not self.settings:
            return LogitsProcessorList()
        assert self.network is not None

        def hand_over(*_: object, logits_processor: LogitsProcessorList, **__: object) -> object:
            return logits_processor

        # Some classes refuse vectors in `generate`, and their processors do not depend on that.
        network = copy.copy(self.network)
        usual = GenerationMixin.prepare_inputs_for_generation
        network.prepare_inputs_for_generation = MethodType(usual, network)
        config = copy.deepcopy(network.generation_config)
        # One token more, so that a forced last token does not replace the target's.
        config.update(do_sample=False, max_new_tokens=n + 1, num_return_sequences=1)
        inputs = {"input_ids": history}
        if not history.shape[1]:
            embed = network.get_input_embeddings()
            inputs = {"inputs_embeds": embed(history.new_zeros(len(history), vectors))}
        refusing = probes.refusing(self.name, "its generation config cannot be applied")
        with refusing, loading.quiet(), warnings.catch_warnings(action="ignore"), torch.no_grad():
            return network.generate(**inputs, generation_config=config, custom_generate=hand_over)
