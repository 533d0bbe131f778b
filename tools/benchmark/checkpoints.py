"""Checkpoints of real shapes with random weights, written about as fast as a disk takes them."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Config = dict[str, Any]
Shape = tuple[int, ...]

LLAMA_3B: Config = {
    "model_type": "llama",
    "vocab_size": 128256,
    "hidden_size": 3072,
    "intermediate_size": 8192,
    "num_hidden_layers": 28,
    "num_attention_heads": 24,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
    "tie_word_embeddings": True,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
QWEN3_30B: Config = {
    "model_type": "qwen3_moe",
    "vocab_size": 151936,
    "hidden_size": 2048,
    "moe_intermediate_size": 768,
    "num_experts": 128,
    "num_experts_per_tok": 8,
    "norm_topk_prob": True,
    "num_hidden_layers": 48,
    "num_attention_heads": 32,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "max_position_embeddings": 40960,
    "rope_theta": 1000000.0,
    "tie_word_embeddings": False,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
QWEN35_SMALL: Config = {  # 0.8B
    "model_type": "qwen3_5_text",
    "vocab_size": 248320,
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "full_attention_interval": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_conv_kernel_dim": 4,
    "tie_word_embeddings": True,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
PERIOD = 1_000_003  # a prime, so that no two rows of a matrix are equal
BF16_ONE = 0x3F80


def delta_rule_shapes(config: Config) -> dict[str, Shape]:
    width, heads = config["hidden_size"], config["linear_num_value_heads"]
    values = heads * config["linear_value_head_dim"]
    channels = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"] + values
    shapes: dict[str, Shape] = {
        "in_proj_qkv": (channels, width),
        "in_proj_z": (values, width),
        "in_proj_b": (heads, width),
        "in_proj_a": (heads, width),
        "conv1d": (channels, 1, config["linear_conv_kernel_dim"]),
        "dt_bias": (heads,),
        "A_log": (heads,),
        "norm": (config["linear_value_head_dim"],),
        "out_proj": (width, values),
    }
    return {f"linear_attn.{name}": shape for name, shape in shapes.items()}


def shapes_of(config: Config) -> dict[str, Shape]:
    """For the families llama, qwen3, qwen3_moe and qwen3_5_text."""
    width, head = config["hidden_size"], config["head_dim"]
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head

    def perceptron(name: str, inner: int) -> dict[str, Shape]:
        inward: dict[str, Shape] = {f"{name}.{part}_proj": (inner, width) for part in ("gate", "up")}
        return inward | {f"{name}.down_proj": (width, inner)}

    layer: dict[str, Shape] = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
    }
    if config["model_type"].startswith("qwen3"):
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    if experts := config.get("num_experts"):
        layer["mlp.gate"] = (experts, width)
        for expert in range(experts):
            layer |= perceptron(f"mlp.experts.{expert}", config["moe_intermediate_size"])
    else:
        layer |= perceptron("mlp", config["intermediate_size"])

    recurrent = layer
    if interval := config.get("full_attention_interval"):
        layer["self_attn.q_proj"] = (2 * queries, width)  # with gates
        recurrent = delta_rule_shapes(config) | {k: v for k, v in layer.items() if "self_attn" not in k}

    shapes: dict[str, Shape] = {"model.embed_tokens": (config["vocab_size"], width), "model.norm": (width,)}
    for number in range(config["num_hidden_layers"]):
        own = recurrent if interval and (number + 1) % interval else layer
        shapes |= {f"model.layers.{number}.{name}": shape for name, shape in own.items()}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = shapes["model.embed_tokens"]
    return {
        name if name.endswith(("dt_bias", "A_log")) else f"{name}.weight": shape
        for name, shape in shapes.items()
    }


def weights_of(config: Config) -> Iterator[tuple[str, NDArray[np.uint16]]]:
    """The bits of bf16. Gains are 1, and each matrix repeats the same noise, from a place of its own."""
    random = np.random.default_rng(0)
    noise = (random.normal(0, 0.02, PERIOD).astype("<f4").view("<u4") >> 16).astype("<u2")
    for name, shape in shapes_of(config).items():
        if len(shape) == 1:
            yield name, np.full(shape, BF16_ONE, "<u2")
        else:
            yield name, np.resize(np.roll(noise, random.integers(PERIOD)), shape)


def write_checkpoint(folder: Path, config: Config) -> Path:
    """Writes config.json and model.safetensors, in bf16, and returns the path of the latter."""
    header, end = {}, 0
    for name, shape in shapes_of(config).items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    with (path := folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for _, tensor in weights_of(config):
            file.write(tensor.data)
    return path
