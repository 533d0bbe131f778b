"""Has each library quantize a small model, and then dequantize it in f32. Every token's loss from `eval` must
have the same bits for the two files. Usage: stored_types [LIBRARY...]

`llama.cpp` needs llama-quantize on the PATH."""

# needs: gguf pytest accelerate auto-round bitsandbytes compressed-tensors mlx[cpu] mlx-lm nvidia-modelopt

import copy
import importlib.machinery
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
import families  # noqa: E402
import gguf_models  # noqa: E402
from quantized import write_quantized  # noqa: E402
from tiny_model import losses_of  # noqa: E402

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


def check_checksums() -> int:
    """Those in the C++ test must be of gguf's values for the same bytes."""
    source = (ROOT / "tests" / "tensor" / "test_quantized.cpp").read_text()
    cases = re.findall(r"\{ElementType::(\w+), (0x\w+)\}", source)
    failures = int(len(cases) != 25)
    for name, checksum in cases:
        expected = checksum_of(name.upper())
        failures += expected != int(checksum, 16)
        print(f"{name:40} checksum {expected:#x}{'' if expected == int(checksum, 16) else ' differs'}")
    return failures


def checksum_of(name: str) -> int:
    size = 18 if name == "Q2_0" else gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]][1]
    blocks = (np.random.RandomState(1).randint(0, 2**32, (256, size), "u4") >> 24).astype("u1")
    if name in ("Q1_0", "Q2_0"):  # the package cannot read these
        bits = np.unpackbits(blocks[:, 2:], axis=1, bitorder="little").astype("f4")
        levels = 2 * bits - 1 if name == "Q1_0" else bits[:, ::2] + 2 * bits[:, 1::2] - 1
        values = (blocks[:, :2].copy().view("f2").astype("f4") * levels).ravel()
    else:
        values = gguf.dequantize(blocks, gguf.GGMLQuantizationType[name]).ravel()
    bits = np.where(np.isnan(values), np.uint32(0), values.view("u4")).astype("u8")
    return int((bits * (2 * np.arange(bits.size, dtype="u8") + 1)).sum())


def llama_cpp(scratch: Path) -> Pairs:
    model = new_llama(torch.float32)
    config = {**SIZES, "model_type": "llama", "num_key_value_heads": 2, "rms_norm_eps": 1e-6}
    tensors = gguf_models.tensors_of(
        config, {key: value.numpy() for key, value in model.state_dict().items()}
    )
    (scratch / "f32.gguf").write_bytes(gguf_models.gguf_bytes(gguf_models.metadata_of(config), tensors))
    importance = {
        "general.type": "imatrix",
        "imatrix.datasets": ["none"],
        "imatrix.chunk_count": 1,
        "imatrix.chunk_size": 1,
    }
    ones = {f"{name}.in_sum2": np.ones(value.shape[-1], "f4") for name, value in tensors.items()}
    ones |= {f"{name}.counts": np.ones(1, "f4") for name in tensors}
    (scratch / "imatrix.gguf").write_bytes(gguf_models.gguf_bytes(importance, ones) + bytes(32))

    def quantize(*arguments: Any) -> None:
        subprocess.run(["llama-quantize", *arguments, "1"], check=True, capture_output=True)

    for kind in gguf.GGMLQuantizationType:
        if not re.fullmatch(r"[IT]?Q\d.*|..FP4", kind.name) or kind.name in ("Q8_1", "Q8_K"):
            continue
        path, plain = scratch / f"{kind.name}.gguf", scratch / f"{kind.name}-plain.gguf"
        options = ["--imatrix", scratch / "imatrix.gguf", "--tensor-type", f"attn_k|attn_v={kind.name}"]
        quantize(*options, scratch / "f32.gguf", path, "Q8_0")
        assert kind in {tensor.tensor_type for tensor in gguf.GGUFReader(path).tensors}, kind
        quantize("--allow-requantize", path, plain, "F32")
        yield kind.name, path, plain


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
        yield with_plain(folder, lambda own, schemes=schemes: values(own, schemes))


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


def rounded_to_nearest(module: Any, bits: int, group: int) -> tuple[Any, Any]:
    """The scales and zero points, as [outputs, groups]."""
    blocks = module.weight.data.float().unflatten(1, (-1, group))
    scales = ((blocks.amax(2) - blocks.amin(2)) / (2**bits - 2)).half().float()
    return scales, (-blocks.amin(2) / scales).ceil().clamp(1, 2**bits - 1)


def auto_round(scratch: Path) -> Pairs:
    from auto_round_extension.torch import qlinear_torch, qlinear_torch_zp

    def pack(module: Any, linear: Any, bits: int, is_reordered: bool) -> dict[str, Any]:
        packed = linear(bits, 64, module.in_features, module.out_features, False)
        packed.device = "cpu"
        packed.pack(module, *rounded_to_nearest(module, bits, 64), device="cpu")
        order = {"g_idx": (torch.randperm(module.in_features) // 64).int()} if is_reordered else {}
        return {**packed.state_dict(), **order}

    def values(own: dict[str, Any], linear: Any, bits: int) -> Any:
        inputs, outputs = len(own["qweight"]) * 32 // bits, own["qweight"].shape[1]
        packed = linear(bits, 64, inputs, outputs, False)
        for key, value in own.items():
            setattr(packed, key, value.float() if key == "scales" else value)
        return packed(torch.eye(inputs)).T

    for version, linear in ("gptq", qlinear_torch_zp.QuantLinear), ("gptq_v2", qlinear_torch.QuantLinear):
        for bits in 2, 3, 4, 8:
            for order in False, True:
                folder = scratch / f"{version}-{bits}{'-reordered' * order}"
                settings = {
                    "quant_method": "gptq",
                    "checkpoint_format": version,
                    "bits": bits,
                    "group_size": 64,
                    "desc_act": order,
                }
                save_packed(
                    folder,
                    new_llama(torch.float16),
                    lambda module, how=(linear, bits, order): pack(module, *how),
                    settings,
                )
                yield with_plain(folder, lambda own, how=(linear, bits): values(own, *how))

    # Its whole procedure, in each of its formats. The feed-forward has other settings than the rest.
    from auto_round import AutoRound
    from auto_round.export.export_to_awq.utils import dequantize_gemm

    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M")
    for kind, is_symmetric in (
        ("auto_gptq", True),
        ("auto_round", True),
        ("auto_round", False),
        ("auto_awq", False),
    ):
        others = {} if kind == "auto_awq" else {"mlp": {"bits": 8}}
        search = AutoRound(
            new_llama(torch.float16),
            tokenizer,
            iters=0,
            disable_opt_rtn=True,
            group_size=64,
            sym=is_symmetric,
            layer_config=others,
            device_map="cpu",
        )
        search.quantize_and_save(str(scratch / f"{kind}-{is_symmetric}"), format=kind)
        folder = next((scratch / f"{kind}-{is_symmetric}").rglob("config.json")).parent
        for file in folder.glob("tokenizer*"):  # it has more tokens than the model
            file.unlink()
        settings = json.loads((folder / "config.json").read_text())["quantization_config"]
        packing = settings.get("packing_format", kind)

        def exported(own: dict[str, Any], packing: str = packing) -> Any:
            if "awq" in packing:
                return dequantize_gemm(own["qweight"], own["qzeros"], own["scales"].float(), 4, 64).T
            linear = qlinear_torch_zp if packing.endswith("auto_gptq") else qlinear_torch
            return values(own, linear.QuantLinear, 32 * own["qzeros"].shape[1] // own["scales"].shape[1])

        yield f"{kind}, packed as {packing}", *with_plain(folder, exported)[1:]


def autoawq(scratch: Path) -> Pairs:
    # Its own dependencies would bring CUDA, and its __init__ needs transformers 4.
    home = scratch / "package"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", home, "autoawq"],
        check=True,
        capture_output=True,
    )
    for package in "awq", "awq.modules", "awq.modules.linear":
        spec = importlib.machinery.ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(home / package.replace(".", "/"))]
        sys.modules[package] = importlib.util.module_from_spec(spec)
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    def pack(module: Any) -> dict[str, Any]:
        scales, zeros = rounded_to_nearest(module, 4, 128)
        return dict(WQLinear_GEMM.from_linear(module, 4, 128, scales=scales.T, zeros=zeros.T).state_dict())

    save_packed(
        scratch / "gemm",
        new_llama(torch.float16),
        pack,
        {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm", "zero_point": True},
    )
    yield with_plain(
        scratch / "gemm",
        lambda own: dequantize_gemm(own["qweight"], own["qzeros"], own["scales"].float(), 4, 128).T,
    )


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

LIBRARIES = {
    "llama.cpp": llama_cpp,
    "compressed-tensors": compressed_tensors,
    "bitsandbytes": bitsandbytes,
    "auto-round": auto_round,
    "autoawq": autoawq,
    "transformers": transformers_fp8,
    "modelopt": modelopt,
    "mlx": mlx,
}


def difference(quantized: Path, plain: Path) -> float:
    ours, theirs = (
        losses_of(model, [families.IDS[:24]], "--precision", "f32", "-j", 1, "--bos-id", 0)
        for model in (quantized, plain)
    )
    assert len(ours) >= 23
    return float(np.abs(np.subtract(ours, theirs)).max())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    failed = check_checksums()
    for library in sys.argv[1:] or LIBRARIES:
        with tempfile.TemporaryDirectory() as scratch:
            for case, *models in LIBRARIES[library](Path(scratch)):
                worst = difference(*models)
                failed += worst != 0
                print(
                    f"{library + ' ' + case:40} {'equal' if worst == 0 else f'differs by {worst:.1e}'}",
                    flush=True,
                )
    print(f"{failed} failed.")
    sys.exit(failed != 0)
