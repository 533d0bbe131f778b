"""A small model, and the folders that hold it quantized and plain."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import families
import torch
import transformers
from safetensors.torch import load_file, save_file

# A name, the quantized model, and the same in f32.
Pairs = Iterator[tuple[str, Path, Path]]
SIZES = {**families.SIZES, "hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1}


def new_llama(dtype: torch.dtype = torch.bfloat16) -> Any:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SIZES, num_key_value_heads=2, initializer_range=0.1)
    config.architectures = ["LlamaForCausalLM"]
    return transformers.LlamaForCausalLM(config).to(dtype)


def linears(model: Any) -> dict[str, Any]:
    return {name: module for name, module in model.named_modules() if name.endswith("_proj")}


def with_plain(folder: Path, values: Callable[[dict[str, Any]], Any]) -> tuple[str, Path, Path]:
    """`values` gives a module's weight from its stored tensors."""
    stored = {key: value for file in folder.glob("*.safetensors") for key, value in load_file(file).items()}
    weights = {key: value.float() for key, value in stored.items() if "_proj." not in key}
    for name in {key.split("_proj.")[0] + "_proj." for key in stored if "_proj." in key}:
        own = {key.removeprefix(name): value for key, value in stored.items() if key.startswith(name)}
        weights[name + "weight"] = values(own).float().contiguous()
    plain = folder.with_name(folder.name + "-plain")
    plain.mkdir()
    config = json.loads((folder / "config.json").read_text())
    (plain / "config.json").write_text(json.dumps({**config, "quantization_config": None}))
    save_file(weights, plain / "model.safetensors")
    return folder.name, folder, plain


def save_packed(folder: Path, model: Any, pack: Callable[[Any], dict[str, Any]], settings: Any) -> None:
    """For libraries whose whole procedure needs a GPU or an old transformers, but whose packing does not."""
    tensors = model.state_dict()
    for name, module in linears(model).items():
        del tensors[f"{name}.weight"]
        tensors |= {f"{name}.{key}": value.contiguous() for key, value in pack(module).items()}
    model.config.quantization_config = settings
    model.config.save_pretrained(folder)
    save_file(tensors, folder / "model.safetensors")
