"""compressed-tensors, bitsandbytes, transformers and ModelOpt."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import families
import torch
import transformers
from quantized import write_quantized
from safetensors.torch import load_file, save_file

from .folders import Pairs, linears, new_llama, save_packed, with_plain


def compressed_tensors(scratch: Path) -> Pairs:
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.compressors.mx_utils import decompress_mx_scale
    from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
    from compressed_tensors.compressors.pack_quantized import PackedQuantizationCompressor
    from compressed_tensors.quantization.lifecycle.forward import dequantize
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    def calibrate(module: Any) -> None:
        settings, weight = module.quantization_scheme.weights, module.weight.data
        rows, columns = module.weight_scale.shape if module.weight_scale.ndim == 2 else (1, 1)
        blocks = weight.reshape(rows, weight.shape[0] // rows, columns, -1)
        overall = None
        if hasattr(module, "weight_global_scale"):
            overall = generate_gparam(weight.min(), weight.max())
            module.weight_global_scale.data.copy_(overall)
        scales, zeros = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), settings, overall)
        module.weight_scale.data.copy_(scales.reshape(module.weight_scale.shape))
        module.weight_zero_point.data.copy_(zeros.reshape(module.weight_scale.shape))

    def values(own: dict[str, Any], schemes: list[Any]) -> Any:
        """Its compressors round floats to bf16, so those take the same steps in f32."""
        scale = own["weight_scale"]
        own["weight_scale"] = (decompress_mx_scale(scale) if scale.dtype == torch.uint8 else scale).float()
        packed = own.get("weight_packed")
        if packed is not None and packed.dtype == torch.int32:
            return PackedQuantizationCompressor.decompress(own, schemes[0])["weight"]
        codes = (
            own["weight"]
            if packed is None
            else unpack_fp4_from_uint8(packed, len(packed), 2 * packed.shape[1])
        )
        return dequantize(
            codes.float(),
            own["weight_scale"],
            own.get("weight_zero_point"),
            schemes[-1].weights,
            dtype=torch.float32,
            global_scale=own.get("weight_global_scale"),
        )

    def integers(bits: int, **fields: Any) -> Any:
        weights = quantization.QuantizationArgs(num_bits=bits, symmetric=False, **fields)
        return quantization.QuantizationScheme(targets=["Linear"], weights=weights)

    presets = ["W4A16", "W4A16_ASYM", "W8A16", "W8A8", "FP8", "FP8_DYNAMIC", "FP8_BLOCK"]
    presets += ["NVFP4", "NVFP4A16", "MXFP4", "MXFP8"]
    cases = {name: [quantization.preset_name_to_scheme(name, ["Linear"])] for name in presets}
    cases |= {f"int{bits}": [integers(bits, group_size=32)] for bits in (2, 3, 5, 6, 7, 8)}
    cases |= {f"int4-{way}": [integers(4, strategy=way)] for way in ("channel", "tensor")}
    cases["mixed"] = [
        quantization.preset_name_to_scheme(name, [modules])
        for name, modules in (("W4A16", "re:.*mlp.*proj"), ("FP8_BLOCK", "re:.*attn.*proj"))
    ]
    for name, schemes in cases.items():
        model, folder = new_llama(), scratch / name
        groups = {f"group_{i}": scheme for i, scheme in enumerate(schemes)}
        quantization.apply_quantization_config(
            model, quantization.QuantizationConfig(config_groups=groups, ignore=["lm_head"])
        )
        for module in linears(model).values():
            calibrate(module)
        compressor = ModelCompressor.from_pretrained_model(model)
        compressor.compress_model(model)
        model.save_pretrained(folder)
        compressor.update_config(folder)
        yield with_plain(folder, partial(values, schemes=schemes))


def bitsandbytes(scratch: Path) -> Pairs:
    from bitsandbytes import functional

    def values(own: dict[str, Any]) -> Any:
        if "SCB" in own:
            return functional.int8_vectorwise_dequant(own["weight"], own["SCB"])
        codes = own.pop("weight")
        state = functional.QuantState.from_dict(own, torch.device("cpu"))
        state.dtype = torch.float32
        return functional.dequantize_4bit(codes, state)

    new_llama().save_pretrained(scratch / "base")
    cases: dict[str, dict[str, Any]] = {"int8": {"load_in_8bit": True}}
    for kind in "nf4", "fp4":
        cases[kind] = {"load_in_4bit": True, "bnb_4bit_quant_type": kind}
        cases[f"{kind}-double"] = {**cases[kind], "bnb_4bit_use_double_quant": True}
    cases["nf4-in-bf16"] = {**cases["nf4"], "bnb_4bit_quant_storage": "bfloat16"}
    for name, fields in cases.items():
        settings = transformers.BitsAndBytesConfig(**fields)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            scratch / "base", quantization_config=settings, device_map="cpu"
        )
        model.save_pretrained(scratch / name)
        yield with_plain(scratch / name, values)


def transformers_fp8(scratch: Path) -> Pairs:
    from types import SimpleNamespace

    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    for scale_format in "float", "ue8m0":
        settings = transformers.FineGrainedFP8Config(scale_fmt=scale_format)
        quantizer = Fp8Quantize(SimpleNamespace(quantization_config=settings))

        def pack(module: Any, quantizer: Any = quantizer) -> dict[str, Any]:
            made = quantizer.convert({"a.weight": [module.weight.data]})
            return {key.removeprefix("a."): value for key, value in made.items()}

        save_packed(scratch / scale_format, new_llama(), pack, settings.to_dict())
        yield with_plain(
            scratch / scale_format,
            lambda own: Fp8Dequantize(None)._dequantize_one(
                own["weight"], own["weight_scale_inv"], torch.float32
            ),
        )

    # It quantizes to MXFP4 only on a GPU, so these codes are random.
    folder, plain = write_quantized(scratch / "mxfp4", "gpt-oss")
    weights = load_file(folder / "model.safetensors")
    for stack in [name.removesuffix("_blocks") for name in weights if name.endswith("_blocks")]:
        blocks, scales = weights.pop(f"{stack}_blocks"), weights.pop(f"{stack}_scales")
        weights[stack] = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).contiguous()
    save_file(weights, plain / "model.safetensors")
    yield "mxfp4", folder, plain


def modelopt(scratch: Path) -> Pairs:
    from modelopt.torch import export, quantization
    from modelopt.torch.export.quant_utils import from_quantized_weight
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    def values(own: dict[str, Any]) -> Any:
        codes, scales = own["weight"], own["weight_scale"]
        if codes.dtype != torch.uint8:
            return from_quantized_weight(codes, scales, "fp8", torch.float32)
        tensor = NVFP4QTensor(torch.Size([len(codes), 2 * codes.shape[1]]), torch.float32, codes)
        return tensor.dequantize(scale=scales, double_scale=own["weight_scale_2"], block_sizes={-1: 16})

    for name in "FP8", "NVFP4":
        settings = copy.deepcopy(getattr(quantization, f"{name}_DEFAULT_CFG"))
        model = quantization.quantize(
            new_llama(), settings, lambda model: model(torch.tensor([families.IDS]))
        )
        export.export_hf_checkpoint(model, export_dir=scratch / name)
        yield with_plain(scratch / name, values)
