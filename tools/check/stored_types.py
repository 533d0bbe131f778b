"""Has each library quantize a small model, and then dequantize it in f32. Every token's loss from `eval` must
have the same bits for the two files. Usage: stored_types [LIBRARY...]

`llama.cpp` needs llama-quantize on the PATH."""

# needs: gguf pytest accelerate auto-round bitsandbytes compressed-tensors mlx[cpu] mlx-lm nvidia-modelopt

import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
import families  # noqa: E402
import gguf_models  # noqa: E402
from quantizers.apple import mlx  # noqa: E402
from quantizers.folders import SIZES, Pairs, new_llama  # noqa: E402
from quantizers.gptq import auto_round, autoawq  # noqa: E402
from quantizers.scaled import bitsandbytes, compressed_tensors, modelopt, transformers_fp8  # noqa: E402
from tiny_model import losses_of  # noqa: E402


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
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # bitsandbytes would compile its functions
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
