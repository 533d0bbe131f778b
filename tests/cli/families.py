"""Tiny random checkpoints for the cases in family_configs.py, and LoRA adapters for them.

family_tensors.json holds the names and shapes that transformers saves for each, and family_losses.json what
transformers and peft make of them in float64. `tools/check/run models` checks both, or with --write
writes them.
"""

import functools
import itertools
import json
import re
import zlib
from pathlib import Path

import numpy as np
from family_configs import SIZES, config_of
from tiny_model import write_safetensors

LOSSES = Path(__file__).with_name("family_losses.json")
TENSORS = Path(__file__).with_name("family_tensors.json")
KEPT = slice(4, None, 6)  # of the losses, in that file
IDS = np.random.RandomState(0).randint(0, 97, 150).tolist()

# An adapter is "case+feature", with fields of adapter_config.json.
EVERY_MATRIX = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
STACKS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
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
    "llama+regex": {
        "alpha_pattern": {r"layers\.[1-9]\..*[qk]_proj": 20, "^model.layers.0.self_attn.(v|o)_proj": 2}
    },
    "llama+lora-head": {"target_modules": ["q_proj", "lm_head"]},
    "llama/tied+lora-head": {"target_modules": ["lm_head"]},
    "gemma2+lora-embeddings": {"target_modules": ["embed_tokens"]},
    "llama/tied+tied-copies": {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    "llama/tied+tied-lora": {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    "llama+dora": {"target_modules": [*EVERY_MATRIX, "lm_head"], "use_dora": True},
    "gpt2+dora": {"target_modules": ["c_attn", "c_proj", "c_fc"], "fan_in_fan_out": True, "use_dora": True},
    "qwen3_5+all": {"target_modules": [*EVERY_MATRIX, "in_proj_qkv", "in_proj_a", "out_proj", "qkv"]},
    "gemma3+plain": {},
    "gpt_oss+plain": {},
    "gpt_oss+experts": {"target_parameters": STACKS},
    "qwen3_moe+experts": {"target_parameters": STACKS, "alpha_pattern": {"down_proj": 20}},
    "qwen3_vl_moe+experts": {"target_parameters": STACKS[1:]},
    "mixtral+experts": {"target_parameters": STACKS[:1]},
    "gemma4_text/layer-inputs+all": {"target_modules": "all-linear"},
}


@functools.cache
def stored_tensors():
    return json.loads(TENSORS.read_text())


def shapes_of(case):
    """A line is a name, in which {0,1} stands for either, and a shape. A feature has only the lines in
    which it differs from its family."""
    family = case.split("/")[0]
    shapes = {}
    for line in sorted(
        {*stored_tensors()[family]} ^ {*([] if case == family else stored_tensors().get(case, []))}
    ):
        pattern, *shape = line.split()
        for parts in itertools.product(*(part.split(",") for part in re.split("[{}]", pattern))):
            shapes["".join(parts)] = tuple(map(int, shape))
    return dict(sorted(shapes.items()))


def random_tensor(name, shape, mean, spread):
    """RandomState's numbers are the same in every release of NumPy."""
    return np.random.RandomState(zlib.crc32(name.encode())).normal(mean, spread, shape).astype("f4")


def weights_of(case, vocabulary=SIZES["vocab_size"]):
    gains_lack_one = re.match("gemma[23]|qwen3_(5|next)", case)
    weights = {}
    for name, shape in shapes_of(case).items():
        if name.endswith("A_log"):
            mean, spread = -2, 1  # states that last from a few tokens to a hundred
        elif len(shape) == 3 and re.search("conv|gate_up_proj$", name):
            mean, spread = 0, 0.4  # enough to reach gpt-oss's limit
        elif len(shape) > 1:
            mean, spread = 0, 0.2
        elif name.endswith(("bias", "sinks")) or (gains_lack_one and "linear_attn" not in name):
            mean, spread = 0, 0.3
        else:
            mean, spread = 1, 0.3
        sized = [vocabulary if size == SIZES["vocab_size"] else size for size in shape]
        weights[name] = random_tensor(name.removesuffix(".weight"), sized, mean, spread)
    return weights


def write_checkpoint(folder, case, **changes):
    """`changes` affect only config.json."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**config_of(case), **changes}))
    write_safetensors(folder / "model.safetensors", weights_of(case))
    return folder


def shapes_for_experts(case, adapter):
    """peft wraps the experts once for each stack, the first innermost."""
    if "target_parameters" not in adapter:
        return {}
    config = config_of(case)
    trunk = "model.language_model" if "text_config" in config else "model"
    config = config.get("text_config", config)
    ranks = adapter["r"] * config.get("num_experts", config.get("num_local_experts"))
    width, inner = config["hidden_size"], config.get("moe_intermediate_size", config["intermediate_size"])
    shapes = {}
    for layer in range(config["num_hidden_layers"]):
        for depth, stack in enumerate(reversed(adapter["target_parameters"])):
            inputs, outputs = (inner, width) if stack.endswith("down_proj") else (width, 2 * inner)
            module = f"{trunk}.layers.{layer}.mlp.experts{depth * '.base_layer'}"
            shapes |= {
                f"{module}.lora_A.weight": (ranks, inputs),
                f"{module}.lora_B.weight": (outputs, ranks),
            }
    return shapes


def adapter_of(name):
    """Its config and its weights."""
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": 4, "lora_alpha": 6}
    config |= {"target_modules": ["q_proj", "v_proj"], **ADAPTERS[name]}
    shapes = {}
    base = shapes_of(name.split("+")[0])
    if "lm_head" in config["target_modules"]:
        base["lm_head.weight"] = base["model.embed_tokens.weight"]
    for key, shape in base.items():
        module, kind = key.replace("language_model.model", "model.language_model").rsplit(".", 1)
        last = module.rsplit(".", 1)[-1]
        is_linear = len(shape) == 2 and "embed" not in last
        is_target = (
            is_linear if config["target_modules"] == "all-linear" else last in config["target_modules"]
        )
        if last in config.get("modules_to_save", []):
            shapes[key] = shape
        elif is_target and kind == "weight":
            outputs, inputs = shape[::-1] if config.get("fan_in_fan_out") else shape
            rank = config.get("rank_pattern", {}).get(last, config["r"])
            if is_linear:
                shapes |= {
                    f"{module}.lora_A.weight": (rank, inputs),
                    f"{module}.lora_B.weight": (outputs, rank),
                }
            else:
                shapes |= {
                    f"{module}.lora_embedding_A": (rank, outputs),
                    f"{module}.lora_embedding_B": (inputs, rank),
                }
            if config.get("use_dora"):
                shapes[f"{module}.lora_magnitude_vector"] = (outputs,)
        elif is_target and "bias" in config:
            shapes[f"{module}.base_layer.bias"] = shape
    shapes |= shapes_for_experts(name.split("+")[0], config)
    named = {f"base_model.model.{key}": shape for key, shape in shapes.items()}
    weights = {key: random_tensor(key, shape, "magnitude" in key, 0.15) for key, shape in named.items()}
    if config.get("ensure_weight_tying") and "modules_to_save" in config:
        weights["base_model.model.lm_head.weight"] = weights["base_model.model.model.embed_tokens.weight"]
    return config, weights


def write_adapter(folder, name, base, **changes):
    config, weights = adapter_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    fields = {**config, "base_model_name_or_path": str(base), **changes}
    (folder / "adapter_config.json").write_text(json.dumps(fields))
    write_safetensors(folder / "adapter_model.safetensors", weights)
    return folder
