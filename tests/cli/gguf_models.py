"""Checkpoints respelled as llama.cpp's converter spells them, and a small writer of GGUF files."""

import re
import struct

import numpy as np
from tiny_model import stored

MODULES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
    "o_proj": "attn_output",
    "gate": "ffn_gate_inp",
    **{"w1": "ffn_gate", "w3": "ffn_up", "w2": "ffn_down"},
    **{f"{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"{part}_norm": f"attn_{part}_norm" for part in "qk"},
    **{f"{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
}
TYPES = {"F32": 0, "F16": 1, "Q8_0": 8, "Q8_K": 15, "BF16": 30, "F8_E4M3": 43}


def metadata_of(config):
    name = {"mixtral": "llama", "qwen3_moe": "qwen3moe", "gemma3_text": "gemma3"}.get(
        config["model_type"], config["model_type"]
    )
    is_mixtral = config["model_type"] == "mixtral"
    scaling = config.get("rope_scaling") or {}
    kind = scaling.get("rope_type", scaling.get("type"))
    fields = {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": config["num_attention_heads"],
        "attention.head_count_kv": config.get("num_key_value_heads"),
        "attention.key_length": config.get("head_dim"),
        "attention.value_length": config.get("head_dim"),
        "attention.layer_norm_rms_epsilon": config.get("rms_norm_eps", 1e-5 if is_mixtral else 1e-6),
        "expert_count": config.get("num_experts", config.get("num_local_experts")),
        "expert_used_count": config.get("num_experts_per_tok"),
        "expert_feed_forward_length": config.get("moe_intermediate_size"),
        "rope.freq_base": float(config.get("rope_theta", 1e6 if name == "gemma3" or is_mixtral else 1e4)),
    }
    if kind in ("linear", "yarn"):
        fields["rope.scaling.type"], fields["rope.scaling.factor"] = kind, scaling["factor"]
        fields["rope.scaling.original_context_length"] = scaling.get("original_max_position_embeddings")
    if name == "gemma3":
        fields["attention.sliding_window"] = config["sliding_window"]
        fields["attention.sliding_window_pattern"] = config["sliding_window_pattern"]
        fields["rope.freq_base_swa"] = config.get("rope_local_base_freq")
        fields["final_logit_softcapping"] = config.get("final_logit_softcapping")
    return {"general.architecture": name} | {f"{name}.{k}": v for k, v in fields.items() if v is not None}


def llama3_divisors(scaling, head, theta):
    turns = (
        scaling["original_max_position_embeddings"] / theta ** (np.arange(0, head, 2) / head) / (2 * np.pi)
    )
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    kept = np.clip((turns - low) / (high - low), 0, 1)
    return (1 / ((1 - kept) / scaling["factor"] + kept)).astype("f4")


def tensors_of(config, weights):
    family = config["model_type"]
    head = config.get("head_dim", config["hidden_size"] // config["num_attention_heads"])
    modules = MODULES | ({"post_attention_layernorm": "post_attention_norm"} if "gemma" in family else {})
    tensors = {}
    for name, tensor in weights.items():
        *_, module, kind = name.split(".")
        if family in ("llama", "mixtral") and module in ("q_proj", "k_proj"):
            tensor = tensor.reshape(-1, 2, head // 2, *tensor.shape[1:]).swapaxes(1, 2).reshape(tensor.shape)
        if "gemma" in family and module.endswith("norm"):
            tensor = tensor + 1
        layer = re.search(r"\.\d+\.", name)
        stem = f"{'blk' + layer[0] if layer else ''}{modules[module]}"
        if ".experts." in name:
            stack = tensors.get(f"{stem}_exps.weight", [])
            tensors[f"{stem}_exps.weight"] = np.stack([*stack, tensor])
        else:
            tensors[f"{stem}.{kind}"] = tensor
    if (config.get("rope_scaling") or {}).get("rope_type") == "llama3":
        tensors["rope_freqs.weight"] = llama3_divisors(
            config["rope_scaling"], head, config.get("rope_theta", 1e4)
        )
    return tensors


def quantized(matrix):
    """The bytes of `matrix` in Q8_0, and the values that they stand for."""
    blocks = matrix.reshape(-1, 32)
    scales = (np.abs(blocks).max(axis=1, keepdims=True) / 127).astype("<f2")
    codes = np.round(blocks / scales).astype("i1")
    values = scales.astype("f4") * codes
    return np.hstack([scales.view("u1"), codes.view("u1")]).tobytes(), values.reshape(matrix.shape)


def text(string):
    return struct.pack("<Q", len(string.encode())) + string.encode()


def typed(value):
    """The code of a value's type, and its bytes."""
    if isinstance(value, str):
        return 8, text(value)
    if isinstance(value, list):
        return 9, struct.pack("<IQ", typed(value[0])[0], len(value)) + b"".join(typed(v)[1] for v in value)
    code, layout = {bool: (7, "<?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return code, struct.pack(layout, value)


def gguf_bytes(metadata, tensors, matrix_type="F32"):
    header, body = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        header += text(key) + struct.pack("<I", typed(value)[0]) + typed(value)[1]
    for name, tensor in tensors.items():
        kind = "F8_E4M3" if tensor.dtype == "S1" else matrix_type if tensor.ndim == 2 else "F32"
        body += bytes(-len(body) % 32)
        layout = f"<I{tensor.ndim}QIQ"
        header += text(name) + struct.pack(layout, tensor.ndim, *tensor.shape[::-1], TYPES[kind], len(body))
        body += (
            tensor.tobytes()
            if kind == "F8_E4M3"
            else (quantized(tensor) if "Q" in kind else stored(tensor, kind))[0]
        )
    return header + bytes(-len(header) % 32) + body
