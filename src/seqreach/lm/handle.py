"""The model under study, named or already loaded. Checks need only its config and tokenizer."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from seqreach.errors import SeqreachError
from seqreach.libraries import ModelConfig, Network, Tokenizer, torch
from seqreach.lm import hub
from seqreach.lm.decoding import Dtype
from seqreach.store import older
from seqreach.store.fingerprints import LOCAL

if TYPE_CHECKING:
    from seqreach.lm.model import LanguageModel

ADAPTER_STATE = ("active_adapters", "disable_adapters", "merged_adapters", "scaling")


@dataclass(eq=False)
class ModelHandle:
    """It has either `files` or a network in memory. Reading anything of it imports torch."""

    name: str
    revision: str
    files: hub.ModelFiles | None = None
    in_memory: Network | None = None
    given_tokenizer: Tokenizer | None = None
    reading: Callable[[], AbstractContextManager[object]] = nullcontext  # guards each read

    @classmethod
    def of(
        cls,
        model: str | Path | Network,
        tokenizer: Tokenizer | None = None,
        revision: str | None = None,
        allow_pickle: bool = False,
    ) -> ModelHandle:
        if isinstance(model, str | Path):
            files = hub.fetch(str(model), revision, weights=False, allow_pickle=allow_pickle)
            name = hub.shared_name(files.path, files.revision)
            return cls(name, files.revision, files, given_tokenizer=tokenizer)
        from seqreach.lm import loading

        network = loading.unwrapped(model)
        name, revision = network.name_or_path or type(network).__name__, revision or hub.IN_MEMORY
        return cls(hub.shared_name(name, revision), revision, None, network, tokenizer)

    @classmethod
    def named_in_file(cls, name: str, revision: str, allow_pickle: bool = False) -> ModelHandle:
        """Only a name that is known to be the Hub's is sent there."""
        if revision == hub.IN_MEMORY and not hub.is_at_hand(name):
            raise SeqreachError(f"It was made from a model in memory, and {name} is not at hand")
        return cls.of(name, None, None if revision == hub.IN_MEMORY else revision, allow_pickle)

    def is_model_of(self, identity: str, revision: str) -> bool | None:
        """Whether a stored result is this model's. None where nothing identifies one of the two."""
        if self.files is None and identity != revision:  # both are known by their weights
            return self.identity == identity
        if hub.IN_MEMORY in (self.revision, revision):
            return None
        return revision == self.revision or revision == self.older_revision

    @cached_property
    def older_revision(self) -> str:
        """As releases before format 5 had it."""
        if self.files is None:
            return self.revision
        folders = [self.files.folder]
        if self.files.adapter not in (None, self.files.folder):
            folders.insert(0, str(self.files.adapter))
        then = (
            older.folder_fingerprint(Path(folder)) if now.startswith(LOCAL) else now
            for folder, now in zip(folders, self.revision.split("+"), strict=False)
        )
        return "+".join(then)

    @cached_property
    def config(self) -> ModelConfig:
        from seqreach.lm import loading

        with self.reading():
            return loading.load_config(self.files) if self.files else self.network().config

    @cached_property
    def tokenizer(self) -> Tokenizer:
        from seqreach.lm import loading

        if self.given_tokenizer is not None:
            return self.given_tokenizer
        if self.files is None:
            raise SeqreachError("give a model's name, or a transformers model and its tokenizer")
        with self.reading():
            return loading.load_tokenizer(self.files)

    @cached_property
    def identity(self) -> str:
        """Its revision, or for a model in memory a hash of what it computes with."""
        if self.in_memory is None:
            return self.revision
        network = self.in_memory
        rules = getattr(network, "generation_config", None)
        digest = hashlib.sha256(f"{network.config.to_json_string()}{rules}".encode())
        for layer in self.adapted_layers:
            digest.update(repr([getattr(layer, name, None) for name in ADAPTER_STATE]).encode())
        for weight in (each for each in network.parameters() if not each.is_meta):
            digest.update(weight.detach().flatten().contiguous().cpu().view(torch.uint8).numpy())
        return digest.hexdigest()

    @property
    def adapted_layers(self) -> list[object]:
        """Of a model in memory: those that peft has wrapped."""
        layers = [] if self.in_memory is None else self.in_memory.modules()
        return [layer for layer in layers if hasattr(layer, "base_layer")]

    @property
    def window(self) -> int:
        from seqreach.lm import loading

        return loading.context_window(self.config)

    @property
    def vocab(self) -> int:
        return int(self.config.get_text_config(decoder=True).vocab_size)

    def dtype_of(self, dtype: str) -> str:
        """What `auto` stands for. It stays for float64, which only a model in memory can have."""
        if dtype != "auto":
            return dtype
        stated = (self.files and self.config.dtype) or self.network(dtype).dtype
        name = str(stated).removeprefix("torch.")
        return name if name in get_args(Dtype) else dtype

    def network(self, dtype: str = "float32") -> Network:
        from seqreach.lm import loading

        if self.files is None:
            return self.in_memory
        with self.reading():
            return loading.load_network(self.files.with_weights(), dtype)

    def load(self, device: str | None = None, dtype: str = "float32") -> LanguageModel:
        """A model in memory stays on its device, unless another is named."""
        from seqreach.lm import devices

        stays = self.in_memory is not None and not device
        place = self.network().device if stays else devices.choose(device)
        if stays and place.type not in ("cpu", "cuda"):
            raise SeqreachError(
                f"the model is on {place}, and only cpu and cuda are supported: give device='cpu'"
            )
        return self.load_on(place, dtype)

    def load_on(self, device: torch.device, dtype: str = "float32") -> LanguageModel:
        from seqreach.lm import loading
        from seqreach.lm.model import LanguageModel

        network = self.network(dtype)
        wanted = network.dtype if dtype == "auto" else getattr(torch, dtype)
        if wanted not in loading.HALF:
            return LanguageModel(network, device, self.name, self.revision, wanted)
        exact = LanguageModel(self.network(), device, self.name, self.revision)
        return exact.in_half_precision(network, wanted)
