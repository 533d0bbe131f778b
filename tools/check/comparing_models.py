"""Compares SmolLM2 with its Instruct version and its quantized files, and checks each token's KL.

The reference is transformers in float64, with a GGUF file's weights as the gguf package dequantizes them.
Without --quick, llama-quantize must be on the PATH.
"""

# needs: gguf pytest

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from llama_perplexity import SMOL, write_gguf
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, logging

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "cli"))
from gguf_models import tensors_of
from support import tessera
from two_models import check_no_difference, plain_kl, plain_summary

CONFIG = json.loads((SMOL / "config.json").read_text())
INSTRUCT = Path("HuggingFaceTB/SmolLM2-135M-Instruct")


def load(path: Path) -> Any:
    is_gguf = path.suffix == ".gguf"
    model = AutoModelForCausalLM.from_pretrained(
        SMOL if is_gguf else str(path), dtype=torch.float64, local_files_only=True
    )
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors} if is_gguf else {}
    for name, weight in model.named_parameters() if is_gguf else ():
        # Converting the rows' numbers tells where the converter put each row.
        [(gguf_name, rows)] = tensors_of(CONFIG, {name: np.arange(len(weight))}).items()
        values = gguf.dequantize(stored[gguf_name].data, stored[gguf_name].tensor_type)
        weight[rows] = torch.tensor(values, dtype=torch.float64)
    return model


def log_probabilities(path: Path, windows: NDArray[np.int64]) -> list[NDArray[np.float64]]:
    model = load(path)
    return [
        model(torch.tensor(ids[None, :-1]), use_cache=False).logits[0].log_softmax(-1).numpy()
        for ids in windows
    ]


def other_models(scratch: Path, quick: bool) -> Iterator[Path]:
    yield INSTRUCT
    weights = {name: tensor.float().numpy() for name, tensor in load_file(SMOL / "model.safetensors").items()}
    if quick:
        yield write_gguf(scratch / "Q8_0.gguf", CONFIG, weights, "Q8_0", bos=False)
        return
    wide = write_gguf(scratch / "bf16.gguf", CONFIG, weights, "BF16", bos=False)
    for kind in "Q8_0", "Q4_K_M":
        subprocess.run(
            ["llama-quantize", wide, scratch / f"{kind}.gguf", kind], check=True, capture_output=True
        )
        yield scratch / f"{kind}.gguf"


def check(file: Path, quick: bool, scratch: Path) -> list[bool]:
    count, window = (2, 64) if quick else (3, 256)
    tokenizer = Tokenizer.from_file(str(SMOL / "tokenizer.json"))
    ids = tokenizer.encode(file.read_text("utf-8")[: 20 * count * window]).ids[: count * window]
    windows = np.reshape(ids, (count, window))
    text, rows, saved = scratch / "text.txt", scratch / "rows.jsonl", scratch / "saved.baseline"
    text.write_text(tokenizer.decode(ids), "utf-8")

    def ours(model: Path, baseline: Path, *options: str | Path) -> tuple[dict[str, Any], list[float]]:
        words = ["--window", window, "--stride", window, "--json", "--debug-file", rows, *options]
        summary = json.loads(tessera("eval", "--model", model, "--baseline", baseline, *words, text))
        kls = [json.loads(line)["kl"] for line in rows.read_bytes().splitlines()]
        return summary, [kl for kl in kls if kl is not None]

    check_no_difference(ours(SMOL, SMOL, "--save-baseline", saved)[0])
    baseline = log_probabilities(SMOL, windows)
    results = []
    print("| Model | kl | Worst token's error | Its share of the bound | delta_nll_stderr | NumPy's |")
    for path in other_models(scratch, quick):
        summary, kls = ours(path, saved)
        units = list(zip(log_probabilities(path, windows), baseline, windows[:, 1:], strict=True))
        exact = np.concatenate([plain_kl(model, base) for model, base, _ in units])
        errors = np.abs(kls - exact)
        share = (errors / (2e-5 + 1e-3 * exact)).max()
        stderr, expected = summary["delta_nll_stderr"], plain_summary(units)["delta_nll_stderr"]
        figures = f"{summary['kl']:.6f} | {errors.max():.1e} | {share:.0%} | {stderr:.7f} | {expected:.7f}"
        print(f"| {path.stem} | {figures} |", flush=True)
        results += [share <= 1, abs(stderr - expected) < 1e-5, ours(path, SMOL) == (summary, kls)]
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tools/check/run comparing_models", description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text")
    parser.add_argument("--quick", action="store_true", help="fewer tokens, and no llama-quantize")
    arguments = parser.parse_args()
    logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        passed = all(check(arguments.file, arguments.quick, Path(folder)))
    sys.exit(0 if passed else "a result differs from float64, or a live baseline from the saved one")
