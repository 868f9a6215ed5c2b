"""The one module that knows how transformers models are loaded and called."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from seqreach.errors import SeqreachError, first_line
from seqreach.hub import ModelFiles
from seqreach.measure import kernels
from seqreach.measure.head import Head

UNSTATED_WINDOW = 2048  # for models whose config names no context window
LOCAL_ONLY = {"local_files_only": True, "trust_remote_code": False}


def load_config(files: ModelFiles) -> Any:
    """The config of a causal language model; anything else is refused."""
    config = _load("config", transformers.AutoConfig, files)
    causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type)
    saved_as = config.architectures or [causal]
    if causal is None or not any(
        name == causal or name.endswith(("ForCausalLM", "LMHeadModel")) for name in saved_as
    ):
        kind = saved_as[0] or config.model_type
        raise SeqreachError(f"{files.path} is not a causal language model: it is a {kind}")
    return config


def load_tokenizer(files: ModelFiles) -> Any:
    tokenizer = _load("tokenizer", transformers.AutoTokenizer, files)
    if not tokenizer("the text", add_special_tokens=False)["input_ids"]:
        raise SeqreachError(f"{files.path} has no tokenizer files")
    return tokenizer


def load_network(files: ModelFiles, dtype: str = "float32") -> Any:
    network, report = _load(
        "weights",
        transformers.AutoModelForCausalLM,
        files,
        config=load_config(files),
        dtype=getattr(torch, dtype),
        use_safetensors=True,
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise SeqreachError(f"{files.path} lacks weights of a causal language model: {missing[0]}")
    return network


def _load(what: str, loader: Any, files: ModelFiles, **options: Any) -> Any:
    try:
        with _quiet():
            return loader.from_pretrained(files.folder, **LOCAL_ONLY, **options)
    except Exception as error:  # damaged files raise many kinds, from several libraries
        message = f"cannot load the {what} of {files.path}: {first_line(error)}"
        raise SeqreachError(message) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """We raise an error for each warning that matters, and the rest would bury it."""
    logging = transformers.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def context_window(config: Any) -> int:
    return getattr(config.get_text_config(), "max_position_embeddings", None) or UNSTATED_WINDOW


def keep_rows(network: Any, rows: list[int]) -> None:
    """Shrink the vocabulary to `rows`, in place. Tied embeddings stay tied."""
    inputs, outputs = network.get_input_embeddings(), network.get_output_embeddings()
    tied = inputs.weight is outputs.weight
    inputs.weight = nn.Parameter(inputs.weight.detach()[rows])
    outputs.weight = inputs.weight if tied else nn.Parameter(outputs.weight.detach()[rows])
    if outputs.bias is not None:
        outputs.bias = nn.Parameter(outputs.bias.detach()[rows])
    inputs.padding_idx = None
    inputs.num_embeddings = outputs.out_features = len(rows)


def token_logits(network: Any, tokens: Tensor) -> Tensor:
    return network(input_ids=tokens, use_cache=False).logits


def _frozen_twin(network: Any, device: torch.device) -> Any:
    """A copy to freeze and patch. It shares the weights if they are already fit for use."""
    dtype = torch.float64 if network.dtype == torch.float64 else torch.float32
    shared = {
        id(weight): nn.Parameter(weight.detach().to(device, dtype), requires_grad=False)
        for weight in network.parameters()
    }
    return copy.deepcopy(network, shared).to(device, dtype).eval()


class LanguageModel:
    """A frozen causal LM, split into a body that makes states and a head that makes logits."""

    def __init__(self, network: Any, device: torch.device, name: str, revision: str) -> None:
        if network.get_output_embeddings() is None:
            raise SeqreachError(f"{name} is not a causal language model: it has no output matrix")
        self.name, self.revision, self.device = name, revision, device
        self.plain = _frozen_twin(network, device)  # judges witnesses, so it is never patched
        self.window = context_window(network.config)
        self.parameters = sum(weight.numel() for weight in network.parameters())
        pack = self.parameters <= kernels.MAX_PACKED_PARAMETERS

        self._body = _frozen_twin(self.plain, device).base_model
        if pack:
            kernels.replace_linears(self._body)
        config, outputs = network.config.get_text_config(), self.plain.get_output_embeddings()
        scale = (getattr(config, "logit_scale", None) or 1) / getattr(config, "logits_scaling", 1)
        cap = getattr(config, "final_logit_softcapping", None)
        self.head = Head(outputs.weight, outputs.bias, scale, cap, pack)
        self.vocab, self.dim = outputs.weight.shape
        self.dtype = outputs.weight.dtype
        self._check_split()

    @classmethod
    def load(cls, files: ModelFiles, device: torch.device, dtype: str = "float32") -> Any:
        return cls(load_network(files, dtype), device, files.path, files.revision)

    @property
    def dtype_name(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def embed(self, tokens: Tensor) -> Tensor:
        return self.plain.get_input_embeddings()(tokens)  # not `.weight`: Gemma scales in here

    @cached_property
    def embedding_std(self) -> float:
        rows = torch.arange(len(self.plain.get_input_embeddings().weight), device=self.device)
        sums = torch.zeros(2, dtype=torch.float64, device=self.device)
        for some in rows.split(4096):
            vectors = self.embed(some).double()
            sums += torch.stack([vectors.sum(), vectors.square().sum()])
        count = len(rows) * self.dim
        return float(((sums[1] - sums[0] ** 2 / count) / (count - 1)).sqrt())

    def states(self, inputs: Tensor) -> Tensor:
        """[batch, length, d]: what the output matrix multiplies, after the final norm."""
        return self._body(inputs_embeds=inputs, use_cache=False).last_hidden_state.to(self.dtype)

    def layer_states(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """The embeddings, then each layer's output. The last is `states`."""
        output = self._body(inputs_embeds=inputs, use_cache=False, output_hidden_states=True)
        return (*output.hidden_states[:-1], output.last_hidden_state)

    def forced_states(self, prompts: Tensor, tokens: Tensor) -> Tensor:
        """[batch, n, d]: the state that predicts each token, given all before it."""
        inputs = torch.cat([prompts, self.embed(tokens[:, :-1])], dim=1)
        return self.states(inputs)[:, prompts.shape[1] - 1 :]

    @torch.no_grad()
    def greedy(self, prompt: Tensor) -> Iterator[Tensor]:
        """Decode from one prompt [m, d], without end. Yield the logits [V] of each step."""
        accepted = inspect.signature(self.plain.forward).parameters
        names = ("cache", "past_key_values", "cache_params")
        keyword = next((name for name in names if name in accepted), names[1])
        inputs, cache = prompt[None], None
        while True:
            output = self.plain(inputs_embeds=inputs, use_cache=True, **{keyword: cache})
            logits = output.logits[0, -1]
            yield logits
            cache = next((output[name] for name in names if name in output), None)
            newest = self.embed(logits.argmax()[None, None])
            inputs = newest if cache is not None else torch.cat([inputs, newest], dim=1)

    @torch.no_grad()
    def _check_split(self) -> None:
        """Refuse a model that looks ahead, or whose logits are not head(body(inputs))."""
        tokens = torch.tensor([[3, 4, 5], [3, 4, 6]], device=self.device) % self.vocab
        inputs = self.embed(tokens)
        if inputs.shape[-1] != self.dim:
            raise SeqreachError(f"{self.name} is not supported: its inputs and states differ in d")
        expected = token_logits(self.plain, tokens)
        if not expected.isfinite().all():
            raise SeqreachError(f"{self.name} gives non-finite logits: its weights are damaged")
        tolerance = 1e-3 * float(expected.abs().max())
        if (expected[0, :2] - expected[1, :2]).abs().max() > tolerance / 10:
            raise SeqreachError(f"{self.name} is not a causal language model: it looks ahead")
        ours = nn.functional.linear(self.states(inputs), self.head.weight, self.head.bias)
        if (self.head.capped(ours) - expected).abs().max() > tolerance:
            raise SeqreachError(f"{self.name} is not supported: its head is not a linear map")
