"""From a model's files, or from a notebook's model, to a network that is safe to work on."""

import copy
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from torch import nn

from seqreach.errors import SeqreachError, first_line
from seqreach.libraries import ModelConfig, Network, Tokenizer
from seqreach.lm.hub import ModelFiles

UNSTATED_WINDOW = 2048  # for models whose config names no context window
WINDOW_KEYS = ("max_position_embeddings", "max_seq_len", "max_target_positions", "context_length")
LANGUAGE_HEADS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
WRAPPER_PREFIXES = {r"^(?:_orig_mod\.|module\.)+": ""}  # left by torch.compile and DataParallel
# What accelerate sets on a model that it spreads over devices. Some of it calls the owner's model.
DISPATCHING = ("_hf_hook", "_old_forward", "hf_device_map", "to", "cuda")
WEIGHT_SCALE = re.compile(r"weight_scale|scale_weight")
HALF = (torch.float16, torch.bfloat16)
LOCAL_ONLY = {"local_files_only": True, "trust_remote_code": False}


def load_config(files: ModelFiles) -> ModelConfig:
    """The config of a causal language model; anything else is refused."""
    config = _load("config", transformers.AutoConfig, files.folder, files.path)
    causal = _auto_class(config)[1]
    saved_as = config.architectures or [causal]
    heads = LANGUAGE_HEADS[:-1] if getattr(config, "is_encoder_decoder", False) else LANGUAGE_HEADS
    if causal is None or not any(name == causal or name.endswith(heads) for name in saved_as):
        unknown = f"{config.model_type} model, which AutoModelForCausalLM does not load"
        kind = saved_as[0] if causal else unknown
        raise SeqreachError(f"{files.path} is not a causal language model: it is a {kind}")
    return config


def _auto_class(config: ModelConfig) -> tuple[Any, str | None]:
    """What loads it, and as which class. Some models that also see images have no other."""
    from transformers.models.auto import modeling_auto

    causal = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type)
    seeing = modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES.get(config.model_type)
    if causal or getattr(config, "is_encoder_decoder", False):
        return transformers.AutoModelForCausalLM, causal
    return transformers.AutoModelForImageTextToText, seeing


def load_tokenizer(files: ModelFiles) -> Tokenizer:
    folder = files.folder
    if files.adapter and Path(files.adapter, "tokenizer_config.json").is_file():
        folder = files.adapter
    tokenizer = _load("tokenizer", transformers.AutoTokenizer, folder, files.path)
    if not tokenizer("the text", add_special_tokens=False)["input_ids"]:
        raise SeqreachError(f"{files.path} has no tokenizer files")
    return tokenizer


def load_network(files: ModelFiles, dtype: str = "float32") -> Network:
    """In half precision an adapter stays beside its weights, since merging would round it away."""
    weights, config = files.weights(), load_config(files)
    if not getattr(config, "quantization_config", None):
        _refuse_coded_weights(weights, files.path)
    options = {
        "config": config,
        "dtype": dtype,
        "use_safetensors": weights[0].suffix == ".safetensors",
        "weights_only": True,
        "use_kernels": False,  # on a GPU they are code that is fetched from the Hub
        "output_loading_info": True,
    }
    with _without_adapter(files) as folder:
        loader = _auto_class(config)[0]
        network, report = _load("weights", loader, folder, files.path, **options)
        if report["missing_keys"] and report["unexpected_keys"]:
            options["key_mapping"] = WRAPPER_PREFIXES
            network, report = _load("weights", loader, folder, files.path, **options)
    if missing := sorted(report["missing_keys"]):
        instead = "".join(f", but has {name}" for name in sorted(report["unexpected_keys"])[:1])
        raise SeqreachError(
            f"{files.path} lacks weights of a causal language model: {missing[0]}{instead}"
        )
    if scales := sorted(filter(WEIGHT_SCALE.search, report["unexpected_keys"])):
        raise _coded(files.path, f"scaled weights, as in fp8 ({scales[0]})")
    return _with_adapter(network, files) if files.adapter else network


def _refuse_coded_weights(weights: list[Path], name: str) -> None:
    """transformers would take the codes for the weights, and leave out their scales."""
    for path in (each for each in weights if each.suffix == ".safetensors"):
        with suppress(SafetensorError), safe_open(path, "pt") as file:  # loading names the damage
            kinds = {key: file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118
            for key, kind in kinds.items():
                if kind.startswith("F8"):
                    raise _coded(name, f"fp8 weights ({key})")
                if kind in ("I8", "U8") and key.endswith("weight"):
                    raise _coded(name, f"int8 weights ({key})")


def _coded(name: str, what: str) -> SeqreachError:
    return SeqreachError(
        f"{name} has {what}, and its config has no quantization_config to say how they are "
        "read: use a copy with float16, bfloat16 or float32 weights"
    )


@contextmanager
def _without_adapter(files: ModelFiles) -> Iterator[str]:
    """transformers applies an adapter that lies beside the weights only if peft is installed."""
    if files.adapter != files.folder:
        yield files.folder
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in Path(files.folder).iterdir():
            if not file.name.startswith("adapter"):
                Path(folder, file.name).symlink_to(file)
        yield folder


def _with_adapter(network: Network, files: ModelFiles) -> Network:
    try:
        import peft
    except ImportError:
        message = f"{files.path} has a LoRA adapter, which needs peft: install seqreach[lora]"
        raise SeqreachError(message) from None
    adapter = Path(str(files.adapter))
    if not (adapter / "adapter_model.safetensors").is_file() and not (
        files.allow_pickle and (adapter / "adapter_model.bin").is_file()
    ):
        raise SeqreachError(
            f"{files.path} lacks adapter_model.safetensors; a .bin file needs --allow-pickle"
        )
    if (adapter / "tokenizer_config.json").is_file():  # it may have added tokens
        tokens = len(load_tokenizer(files))
        if tokens > len(network.get_input_embeddings().weight):
            with torch.random.fork_rng(devices=[]):  # in case the adapter brings no new rows
                torch.manual_seed(0)
                network.resize_token_embeddings(tokens, mean_resizing=False)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Found missing adapter keys")
            adapted = peft.PeftModel.from_pretrained(network, str(adapter), torch_device="cpu")
        _refuse_prompt_learning(adapted)
        if network.dtype in HALF:
            return adapted.get_base_model()
        _untie(network)
        return adapted.merge_and_unload()
    except Exception as error:
        message = f"cannot apply the adapter of {files.path}: {first_line(error):.200}"
        raise SeqreachError(message) from error


def _untie(network: Network) -> None:
    """An adapter on one of two tied matrices must not be merged into the other."""
    ends = network.get_input_embeddings(), network.get_output_embeddings()
    if any(hasattr(end, "base_layer") for end in ends):
        first, last = (getattr(end, "base_layer", end) for end in ends)
        if first.weight is last.weight:
            last.weight = nn.Parameter(last.weight.detach().clone())
            network.config.tie_word_embeddings = False


def _refuse_prompt_learning(adapted: Network) -> None:
    if any(config.is_prompt_learning for config in adapted.peft_config.values()):
        raise SeqreachError("this adapter learns a prompt; only those that change weights work")


def _load(what: str, loader: Any, folder: str, name: str, **options: object) -> Any:
    try:
        with quiet():
            return loader.from_pretrained(folder, **LOCAL_ONLY, **options)
    except Exception as error:  # damaged files raise many kinds, from several libraries
        raise SeqreachError(f"cannot load the {what} of {name}: {first_line(error)}") from error


@contextmanager
def quiet() -> Iterator[None]:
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


def context_window(config: ModelConfig) -> int:
    stated = (getattr(config.get_text_config(), key, None) for key in WINDOW_KEYS)
    return next((size for size in stated if isinstance(size, int) and size > 0), UNSTATED_WINDOW)


def unwrapped(model: Network) -> Network:
    """The transformers model inside torch.compile, DataParallel or peft. Adapters stay in it."""
    while isinstance(model, nn.Module) and not isinstance(model, transformers.PreTrainedModel):
        if hasattr(type(model), "get_base_model"):
            _refuse_prompt_learning(model)
            model = model.get_base_model()  # type: ignore[operator]
        else:
            model = model._modules.get("_orig_mod") or model._modules.get("module")
    if not isinstance(model, transformers.PreTrainedModel):
        raise SeqreachError("give a model's name, or a transformers model and its tokenizer")
    return model


def frozen_copy(
    network: Network, device: torch.device, dtype: torch.dtype | None = None
) -> Network:
    """A copy to freeze and patch. It shares the weights if they are already fit for use.

    Buffers never become less precise, just as `from_pretrained` keeps them in fp32.
    """
    if any(weight.is_meta or not weight.is_floating_point() for weight in network.parameters()):
        raise SeqreachError("the model is quantized or offloaded: load its whole float weights")
    if any(weight.itemsize == 1 for weight in network.parameters()):
        raise SeqreachError("the model has fp8 weights: load it in float16, bfloat16 or float32")
    shared: dict[int, torch.Tensor] = {}
    for weight in network.parameters():
        values = weight.detach().to(device, dtype or weight.dtype, copy=weight.is_inference())
        shared[id(weight)] = nn.Parameter(values, requires_grad=False)
    for module in network.modules():  # activations that a hook kept cannot be copied
        kept = (value for value in vars(module).values() if isinstance(value, torch.Tensor))
        shared |= {id(value): value.detach() for value in kept if not value.is_leaf}
    frozen = copy.deepcopy(network, shared)
    for module in frozen.modules():
        if "_hf_hook" in vars(module):
            vars(module).pop("forward", None)
        for name in ("_compiled_call_impl", "_use_kernels", *DISPATCHING):
            vars(module).pop(name, None)
        if hasattr(forward := vars(module).get("forward"), "_torchdynamo_orig_callable"):
            del module.forward, forward  # it would run the owner's model
    if hasattr(frozen, "_require_grads_hook"):
        frozen.disable_input_require_grads()
    if "flash" in str(frozen.config._attn_implementation) and frozen.dtype not in HALF:
        frozen.set_attn_implementation("sdpa")
    frozen.config.return_dict = True
    return frozen.to(device, None if dtype in HALF else dtype).eval()
