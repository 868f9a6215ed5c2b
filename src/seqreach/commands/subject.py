"""The model that a command studies: named or already loaded, and checked before long work."""

from functools import cached_property
from pathlib import Path
from typing import Any

from seqreach.errors import SeqreachError
from seqreach.lm import devices, hub, loading
from seqreach.lm.model import LanguageModel


class Subject:
    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        revision: str | None = None,
        device: str | None = None,
        allow_pickle: bool = False,
    ) -> None:
        self._tokenizer, self._allow_pickle = tokenizer, allow_pickle
        self._files: hub.ModelFiles | None = None
        if isinstance(model, str | Path):
            self.name, self._network, self.device = str(model), None, devices.choose(device)
            self._files = hub.fetch(self.name, revision, weights=False, allow_pickle=allow_pickle)
            self.revision, config = self._files.revision, loading.load_config(self._files)
        else:
            self._network = network = loading.unwrapped(model)
            self.name = network.name_or_path or type(network).__name__
            self.device = devices.choose(device) if device else network.device
            self.revision, config = revision or hub.IN_MEMORY, network.config
        self.window, self.vocab = loading.context_window(config), loading.vocab_size(config)

    @cached_property
    def tokenizer(self) -> Any:
        if self._tokenizer is not None:
            return self._tokenizer
        if self._files is None:
            raise SeqreachError("give a model's name, or a transformers model and its tokenizer")
        return loading.load_tokenizer(self._files)

    def load(self, dtype: str = "float32") -> LanguageModel:
        if self._network is not None:
            return LanguageModel(self._network, self.device, self.name, self.revision)
        files = hub.fetch(self.name, self.revision, allow_pickle=self._allow_pickle)
        return LanguageModel.load(files, self.device, dtype)
