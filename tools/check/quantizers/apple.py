"""MLX, through mlx-lm."""

from pathlib import Path
from typing import Any

import families
import transformers
from quantized import write_quantized
from safetensors.torch import load_file, save_file

from .folders import Pairs, new_llama

# The fields that its classes need beside those of transformers.
MLX_FIELDS: dict[str, dict[str, Any]] = {
    "gpt2": {
        "n_ctx": 256,
        "n_embd": 64,
        "n_head": 4,
        "n_layer": 2,
        "n_positions": 256,
        "layer_norm_epsilon": 1e-5,
    },
    "gpt_neox": {"rotary_emb_base": 10000, "rotary_pct": 0.25},
    "mixtral": {},
    "qwen3_moe": {"head_dim": 16, "rope_scaling": None},
    "qwen3_next": {},
    "qwen3_5": {},
    "lfm2": {"block_dim": 64, "block_ff_dim": 96},
    "gemma4_text/experts": {},
    "nemotron_h/experts": {},
    "granitemoehybrid": {},
    "granitemoehybrid/dense": {"intermediate_size": 40},
}


def mlx(scratch: Path) -> Pairs:
    from mlx import core
    from mlx_lm import utils

    def save(folder: Path, model: Any, config: dict[str, Any]) -> Path:
        utils.save_model(folder, model)
        utils.save_config(dict(config), folder / "config.json")
        return folder

    def quantized(base: Path, name: str, *settings: Any, **more: Any) -> tuple[str, Path, Path]:
        model, config = utils.load_model(base)
        folder = save(scratch / name, *utils.quantize_model(model, config, *settings, **more))
        model.set_dtype(core.float32)
        return name, folder, save(scratch / f"{name}-plain", utils.dequantize_model(model), config)

    base = scratch / "base"
    new_llama().save_pretrained(base)
    for bits in 2, 3, 4, 5, 6, 8:
        yield quantized(base, f"affine{bits}", 64, bits)
    for mode in "mxfp4", "mxfp8", "nvfp4":
        yield quantized(base, mode, None, None, mode)
    yield quantized(
        base,
        "mixed",
        64,
        4,
        quant_predicate=lambda path, _: "k_proj" not in path
        and ("mlp" not in path or {"bits": 8, "group_size": 32}),
    )

    # Each family whose names, shapes or norms it changes. Its classes have few defaults.
    for case, fields in MLX_FIELDS.items():
        name, config = case.replace("/", "-"), families.config_of(case)
        base = families.write_checkpoint(scratch / f"{name}-base", case)
        if case in ("gpt2", "gpt_neox"):  # it knows only the usual width
            config |= {"intermediate_size": 256, "n_inner": 256}
            transformers.AutoModelForCausalLM.from_config(
                transformers.AutoConfig.for_model(**config)
            ).save_pretrained(base)
        weights = load_file(base / "model.safetensors")
        (base / "model.safetensors").unlink()
        save_file(
            {key.removeprefix("transformer."): value for key, value in weights.items()},
            base / "model.safetensors",
        )
        defaults = transformers.AutoConfig.from_pretrained(base).to_dict()
        defaults |= defaults.get("rope_parameters") or {}
        model, _ = utils.load_model(base, model_config={**defaults, **config, **fields})
        yield f"{name}-renamed", save(scratch / f"{name}-renamed", model, config), base
        folder = save(scratch / name, *utils.quantize_model(model, config, 32, 4))
        yield name, folder, save(scratch / f"{name}-plain", utils.dequantize_model(model), config)

    base, _ = write_quantized(scratch / "gpt_oss-base", "gpt-oss")
    model, config = utils.load_model(base)
    yield "gpt_oss", save(scratch / "gpt_oss", model, config), base
    yield (
        "gpt_oss-as-published",
        base,
        save(scratch / "gpt_oss-plain", utils.dequantize_model(model), families.config_of("gpt_oss")),
    )
