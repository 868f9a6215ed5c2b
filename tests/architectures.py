"""Each causal architecture of transformers, tiny and random, through cram, verify and bound.

`python tests/architectures.py` sweeps them all. CI runs a few of each family.
"""

import re
import sys
import tempfile
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from unittest import mock

import tiny
import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

import seqreach
from seqreach.commands import geometry
from seqreach.runs.stages import Prompts

SIZES = {
    tiny.VOCAB: "vocab_size vocab_size_per_layer_input unpadded_vocab_size",
    64: """intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim n_inner dff d_inner
        ffn_hidden_size max_position_embeddings n_positions n_ctx max_seq_len max_target_positions
        context_length dim_ff mamba_d_ssm intermediate_size_mlp prefix_dense_intermediate_size""",
    32: """hidden_size n_embd d_model embedding_size word_embed_proj_dim emb_dim lru_width
        embedding_dim attention_hidden_size moe_intermediate_size shared_expert_intermediate_size
        expert_ffn_hidden_size shared_intermediate_size moe_shared_expert_intermediate_size
        input_embedding_size output_embedding_size""",
    16: """q_lora_rank kv_lora_rank mamba_d_head mamba_head_dim mamba_headdim chunk_size
        mamba_chunk_size o_lora_rank""",
    8: """head_dim d_head kv_channels v_head_dim qk_rope_head_dim qk_nope_head_dim global_head_dim
        linear_key_head_dim linear_value_head_dim linear_head_dim state_size mamba_d_state
        ssm_state_size hidden_size_per_layer_input dim_head swa_head_dim swa_v_head_dim
        index_head_dim""",
    4: """num_attention_heads n_head n_heads num_heads decoder_attention_heads
        encoder_attention_heads num_key_value_heads num_experts num_local_experts n_routed_experts
        moe_num_experts rotary_dim linear_num_key_heads linear_num_value_heads linear_num_heads
        mamba_n_heads mamba_num_heads zero_expert_num index_n_heads swa_num_attention_heads
        swa_num_key_value_heads""",
    2: "num_experts_per_tok num_experts_per_token moe_topk moe_k top_k_experts",
    1: "n_group topk_group n_groups mamba_n_groups o_groups n_shared_experts",
    0: "num_kv_shared_layers",
}
SMALL = {key: size for size, keys in SIZES.items() for key in keys.split()}
LAYER_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "decoder_layers")
LAYER_KEYS += ("encoder_layers", "num_blocks", "depth")
SPECIAL = {
    "lfm2_moe": {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
    "mimo_v2_flash": {"num_key_value_heads": 2},
    "mamba2": {"num_heads": 8},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]]},
    "xlm": {"causal": True},
    "xlnet": {"attn_type": "uni"},
    "xmod": {"default_language": "en_XX"},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * 2},
    "dbrx": {"attn_config": {"kv_n_heads": 4, "rope_theta": 1e4, "clip_qkv": 8.0}},
    "xlstm": {"hidden_size": 128, "embedding_dim": 128},
}


def small_settings(config, layers):
    """Only what differs from the defaults, so that the config works out the rest anew."""
    defaults = config.to_dict()
    settings = {key: SMALL[key] for key in defaults.keys() & SMALL.keys()}
    depth = next((defaults[key] for key in LAYER_KEYS if defaults.get(key)), None)
    if layers:
        settings |= dict.fromkeys(defaults.keys() & set(LAYER_KEYS), layers)
    for key, value in defaults.items():
        if isinstance(
            part := getattr(config, key, None) if isinstance(value, dict) else None,
            transformers.PreTrainedConfig,
        ):
            settings[key] = small_settings(part, layers) | {"model_type": part.model_type}
        elif key.endswith(("_token_id", "_token_index")) and isinstance(value, int | list):
            settings[key] = 0 if isinstance(value, list) or value >= tiny.VOCAB else value
        elif isinstance(value, list) and len(value) == depth and layers:
            kinds = list(dict.fromkeys(map(str, value)))
            firsts = [next(item for item in value if str(item) == kind) for kind in kinds]
            settings[key] = (firsts * layers)[:layers]
        elif key in ("initializer_range", "init_std"):
            settings[key] = 0.2
        elif key == "is_decoder":
            settings[key] = True
    return settings


def build(name, **overrides):
    """A tiny model that plain transformers runs on token ids, or None if we find no such config."""
    for layers in (2, 4, None):
        with suppress(Exception):
            settings = small_settings(transformers.AutoConfig.for_model(name), layers)
            config = transformers.AutoConfig.for_model(
                name, **settings | SPECIAL.get(name, {}) | overrides
            )
            with torch.device("meta"):
                size = transformers.AutoModelForCausalLM.from_config(config).num_parameters()
            if size < 20e6:
                torch.manual_seed(0)
                net = transformers.AutoModelForCausalLM.from_config(config).float().eval()
                if net(input_ids=tiny.random_tokens(1, 5), use_cache=False).logits.isfinite().all():
                    return net
    return None


def takes_vectors(net):
    with suppress(Exception):
        vectors = net.get_input_embeddings()(tiny.random_tokens(1, 5)) + 0.1
        return net(inputs_embeds=vectors, use_cache=False).logits.isfinite().all()
    return False


def _unnamed(refusal, folder):
    return re.sub(rf"^({re.escape(str(folder))}|{folder.name}) ", "it ", str(refusal))


def outcome(net, folder):
    """ "works", or the refusal. A traceback or a false witness raises."""
    tiny.save(folder, net)
    out = folder.with_name("w.safetensors")
    try:
        answer = seqreach.cram(folder, random=4, n=2, m=4, steps=60, out=out, progress=False)
    except seqreach.SeqreachError as refusal:
        return "refused: " + _unnamed(refusal, folder)
    solved = answer.witnesses.success.nonzero()[0]
    for row in solved:
        assert tiny.plain_greedy(net, torch.tensor(answer.prompts[row]), 2) == answer.tokens[row]
    assert seqreach.verify(out, model=folder)["verified"] == bool(len(solved))
    try:
        with mock.patch.object(geometry, "PROMPTS", [Prompts(length=1024, count=8)]):
            assert seqreach.bound(folder, progress=False)["slopes"]["ball"] > 0
    except seqreach.SeqreachError as refusal:
        return "works, but bound is refused: " + _unnamed(refusal, folder)
    return "works" if len(solved) else "runs, but found no witness"


if __name__ == "__main__":
    transformers.logging.set_verbosity(50)
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    groups = defaultdict(list)
    for name in sys.argv[1:] or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                net = build(name)
                result = outcome(net, Path(scratch, "model")) if net else "no tiny config was found"
            except Exception as error:
                result = f"FAULT: {error!r}"
        result += " [plain transformers takes no vectors]" * bool(net and not takes_vectors(net))
        groups[
            result.split(" (")[0] + " [no vectors]" * (" (" in result and result.endswith("]"))
        ].append(name)
        print(f"{name}: {result:.300}", file=sys.stderr, flush=True)
    for result, names in sorted(groups.items()):
        print(f"{len(names)} {result}: {', '.join(names)}")
    sys.exit(any(result.startswith("FAULT") for result in groups))
