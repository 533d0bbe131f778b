"""AutoRound, for GPTQ, and AutoAWQ."""

import importlib.machinery
import importlib.util
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from .folders import Pairs, new_llama, save_packed, with_plain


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
                    partial(pack, linear=linear, bits=bits, is_reordered=order),
                    settings,
                )
                yield with_plain(folder, partial(values, linear=linear, bits=bits))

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
