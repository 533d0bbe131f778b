"""Tiny random checkpoints of every family, with each feature of its config, and LoRA adapters for them.

family_losses.json holds what transformers and peft make of them in float64. `tools/check/models` checks that
file, and writes it when given --write.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from tiny_model import write_safetensors

LOSSES = Path(__file__).with_name("family_losses.json")
KEPT = slice(4, None, 6)  # of the losses, in that file
IDS = np.random.RandomState(0).randint(0, 97, 150).tolist()

SIZES = {
    "vocab_size": 97,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
}
GROUPED = {"num_key_value_heads": 2}
GEMMA = {**GROUPED, "head_dim": 24, "sliding_window": 37, "query_pre_attn_scalar": 24}
FAMILIES = {
    "llama": {},
    "mistral": {**GROUPED, "sliding_window": None},
    "qwen2": {**GROUPED, "sliding_window": 20, "max_window_layers": 1},
    "qwen3": {**GROUPED, "head_dim": 32},
    "gemma2": GEMMA,
    "gemma3_text": {**GEMMA, "sliding_window_pattern": 2},
    "phi3": GROUPED,
    "olmo2": GROUPED,
    "gpt_neox": {},
    "gpt2": {"n_inner": 96},
}

LINEAR = {"rope_type": "linear", "factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LLAMA3 = {**YARN, "rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONGROPE = {"type": "longrope", "short_factor": [1 + i / 4 for i in range(8)], "long_factor": [9.0] * 8}
ONE_SLIDES = ["sliding_attention", "full_attention"]

# A case is a family, or "family/feature". Most are spelled as transformers 4 wrote them.
FEATURES = {
    "llama/grouped": GROUPED,
    "llama/one-key-head": {"num_key_value_heads": 1},
    "llama/head-width": {"head_dim": 10},
    "llama/attention-bias": {"attention_bias": True},
    "llama/mlp-bias": {"mlp_bias": True},
    "llama/tied": {"tie_word_embeddings": True},
    "llama/epsilon": {"rms_norm_eps": 0.1},
    "llama/gelu": {"hidden_act": "gelu"},
    "llama/theta": {"rope_theta": 500.0},
    "llama/linear": {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama/llama3": {"rope_scaling": LLAMA3},
    "llama/yarn": {"rope_scaling": YARN},
    "llama/yarn-betas": {"rope_scaling": {**YARN, "beta_fast": 4, "beta_slow": 0.5, "truncate": False}},
    "llama/yarn-mscale": {"rope_scaling": {**YARN, "mscale": 2.0, "mscale_all_dim": 0.5}},
    "llama/yarn-attention": {"rope_scaling": {**YARN, "attention_factor": 0.8}},
    "llama/dynamic": {"rope_scaling": {"type": "dynamic", "factor": 2.0}, "rope_theta": 900.0},
    "llama/parameters": {"rope_parameters": {**LLAMA3, "rope_theta": 700.0}},
    "mistral/sliding": {"sliding_window": 70},
    "mistral/sees-itself": {"sliding_window": 1},
    "mistral/layer-types": {"sliding_window": 30, "layer_types": ONE_SLIDES, "head_dim": 16},
    "qwen2/sliding": {"use_sliding_window": True},
    "qwen2/layer-types": {"use_sliding_window": True, "layer_types": ONE_SLIDES},
    "qwen2/yarn": {"rope_scaling": YARN},
    "qwen3/attention-bias": {"attention_bias": True},
    "qwen3/sliding": {"use_sliding_window": True, "sliding_window": 64, "max_window_layers": 0},
    "gemma2/attention-cap": {"attn_logit_softcapping": 2.0},
    "gemma2/logit-cap": {"final_logit_softcapping": 3.0},
    "gemma2/no-caps": {"attn_logit_softcapping": None, "final_logit_softcapping": None},
    "gemma2/query-scalar": {"query_pre_attn_scalar": 50},
    "gemma2/untied": {"tie_word_embeddings": False},
    "gemma3_text/pattern": {"sliding_window_pattern": 6},
    "gemma3_text/thetas": {"rope_theta": 3000.0, "rope_local_base_freq": 200.0},
    "gemma3_text/linear": {"rope_scaling": LINEAR},
    "gemma3_text/logit-cap": {"final_logit_softcapping": 3.0},
    "gemma3_text/parameters": {
        "layer_types": ONE_SLIDES[::-1],
        "rope_parameters": {
            "full_attention": {**LINEAR, "rope_theta": 5000.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
        },
    },
    "phi3/sliding": {"sliding_window": 45},
    "phi3/partial": {"partial_rotary_factor": 0.75},
    "phi3/longrope": {"rope_scaling": LONGROPE, "original_max_position_embeddings": 160},
    "olmo2/attention-bias": {"attention_bias": True},
    "gpt_neox/sequential": {"use_parallel_residual": False},
    "gpt_neox/rotary": {"rotary_pct": 0.5, "rotary_emb_base": 400},
    "gpt_neox/linear": {"rope_scaling": LINEAR},
    "gpt_neox/no-bias": {"attention_bias": False},
    "gpt_neox/tied": {"tie_word_embeddings": True},
}
CASES = [*FAMILIES, *FEATURES]

# An adapter is "case+feature", with fields of adapter_config.json.
EVERY_MATRIX = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
ADAPTERS = {
    "llama+plain": {},
    "llama+all": {"target_modules": EVERY_MATRIX},
    "llama+rslora": {"use_rslora": True},
    "llama+patterns": {"rank_pattern": {"v_proj": 7}, "alpha_pattern": {"layers.1.self_attn.q_proj": 20}},
    "llama+head": {"modules_to_save": ["lm_head"]},
    "llama/tied+embeddings": {"modules_to_save": ["embed_tokens"]},
    "qwen2+biases": {"bias": "lora_only"},
    "gemma2+all": {"target_modules": EVERY_MATRIX},
    "phi3+fused": {"target_modules": ["qkv_proj", "gate_up_proj"]},
    "gpt_neox+fused": {"target_modules": ["query_key_value", "dense_h_to_4h"]},
    "gpt2+transposed": {"target_modules": ["c_attn", "c_proj", "c_fc"], "fan_in_fan_out": True},
}


def config_of(case):
    family = case.split("/")[0]
    return {"model_type": family, **SIZES, **FAMILIES[family], **FEATURES.get(case, {})}


def layer_modules(config):
    """Each module's name, its weight's shape, and whether it has a bias."""
    family, width, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    heads = config["num_attention_heads"]
    head = config.get("head_dim", width // heads)
    queries, keys = heads * head, config.get("num_key_value_heads", heads) * head
    biased = config.get("attention_bias", family == "gpt_neox")
    if family == "gpt2":
        shapes = {"ln_1": (width,), "attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
        shapes |= {"ln_2": (width,), "mlp.c_fc": (width, inner), "mlp.c_proj": (inner, width)}
        return [(name, shape, True) for name, shape in shapes.items()]
    if family == "gpt_neox":
        return [
            ("input_layernorm", (width,), True),
            ("attention.query_key_value", (3 * width, width), biased),
            ("attention.dense", (width, width), biased),
            ("post_attention_layernorm", (width,), True),
            ("mlp.dense_h_to_4h", (inner, width), True),
            ("mlp.dense_4h_to_h", (width, inner), True),
        ]
    norms = {"post_attention_layernorm": width}
    norms["post_feedforward_layernorm" if family == "olmo2" else "input_layernorm"] = width
    if family.startswith("gemma"):
        norms |= {"pre_feedforward_layernorm": width, "post_feedforward_layernorm": width}
    if family in ("qwen3", "gemma3_text"):
        norms |= {"self_attn.q_norm": head, "self_attn.k_norm": head}
    if family == "olmo2":
        norms |= {"self_attn.q_norm": queries, "self_attn.k_norm": keys}
    attention = {"qkv": queries + 2 * keys} if family == "phi3" else {"q": queries, "k": keys, "v": keys}
    mlp = {"gate_up": 2 * inner} if family == "phi3" else {"gate": inner, "up": inner}
    return [
        *((name, (size,), False) for name, size in norms.items()),
        *(
            (f"self_attn.{n}_proj", (size, width), biased or family == "qwen2")
            for n, size in attention.items()
        ),
        ("self_attn.o_proj", (width, queries), biased),
        *((f"mlp.{n}_proj", (size, width), config.get("mlp_bias")) for n, size in mlp.items()),
        ("mlp.down_proj", (width, inner), config.get("mlp_bias")),
    ]


def random_tensor(name, shape, mean, spread):
    """RandomState's numbers are the same in every release of NumPy."""
    return np.random.RandomState(zlib.crc32(name.encode())).normal(mean, spread, shape).astype("f4")


def weights_of(config):
    family, width = config["model_type"], config["hidden_size"]
    trunk, embeddings, layers, norm, head = {
        "gpt2": ("transformer", "wte", "h", "ln_f", "lm_head"),
        "gpt_neox": ("gpt_neox", "embed_in", "layers", "final_layer_norm", "embed_out"),
    }.get(family, ("model", "embed_tokens", "layers", "norm", "lm_head"))
    table = (config["vocab_size"], width)
    modules = [(f"{trunk}.{embeddings}", table, False), (f"{trunk}.{norm}", (width,), "gpt" in family)]
    if family == "gpt2":
        modules.append((f"{trunk}.wpe", (config["max_position_embeddings"], width), False))
    if not config.get("tie_word_embeddings", family in ("gpt2", "gemma2", "gemma3_text")):
        modules.append((head, table, False))
    for layer in range(config["num_hidden_layers"]):
        modules += [(f"{trunk}.{layers}.{layer}.{name}", *rest) for name, *rest in layer_modules(config)]
    weights = {}
    for name, shape, has_bias in modules:
        mean, spread = (0, 0.2) if len(shape) == 2 else (0 if "gemma" in family else 1, 0.3)
        weights[f"{name}.weight"] = random_tensor(name, shape, mean, spread)
        if has_bias:
            weights[f"{name}.bias"] = random_tensor(f"{name}.bias", shape[-(family == "gpt2")], 0, 0.3)
    return weights


def write_checkpoint(folder, case, **changes):
    """`changes` affect only config.json."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**config_of(case), **changes}))
    write_safetensors(folder / "model.safetensors", weights_of(config_of(case)))
    return folder


def adapter_of(name):
    """Its config and its weights."""
    base = config_of(name.split("+")[0])
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": 4, "lora_alpha": 6}
    config |= {"target_modules": ["q_proj", "v_proj"], **ADAPTERS[name]}
    shapes = {}
    for key, tensor in weights_of(base).items():
        module, kind = key.rsplit(".", 1)
        last = module.rsplit(".", 1)[-1]
        if last in config.get("modules_to_save", []):
            shapes[key] = tensor.shape
        elif last in config["target_modules"] and kind == "weight":
            outputs, inputs = tensor.shape[::-1] if config.get("fan_in_fan_out") else tensor.shape
            rank = config.get("rank_pattern", {}).get(last, config["r"])
            shapes |= {f"{module}.lora_A.weight": (rank, inputs), f"{module}.lora_B.weight": (outputs, rank)}
        elif last in config["target_modules"] and "bias" in config:
            shapes[f"{module}.base_layer.bias"] = tensor.shape
    named = {f"base_model.model.{key}": shape for key, shape in shapes.items()}
    return config, {key: random_tensor(key, shape, 0, 0.15) for key, shape in named.items()}


def write_adapter(folder, name, base, **changes):
    config, weights = adapter_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    fields = {**config, "base_model_name_or_path": str(base), **changes}
    (folder / "adapter_config.json").write_text(json.dumps(fields))
    write_safetensors(folder / "adapter_model.safetensors", weights)
    return folder
