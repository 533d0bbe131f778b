"""Runs SmolLM2 in three forms, and a tiny model of each GGUF architecture, through both programs.

Its argument is wikitext2-test.txt. llama-perplexity and llama-quantize must be on the PATH.
"""

# needs: gguf pytest

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "cli"))
import families
from gguf_models import metadata_of, tensors_of
from support import tessera

SMOL = Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "config.json", local_files_only=True)).parent
PUBLISHED = 16.827  # by llama-perplexity, and by transformers in f32
TINY = ["llama/llama3", "llama/yarn", "qwen2", "qwen3", "gemma3_text/linear"]


def write_gguf(path: Path, config: dict[str, Any], weights: dict[str, Any], kind: str, bos: bool) -> Path:
    """With SmolLM2's tokenizer."""
    metadata = metadata_of(config)
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture"))
    for key, value in metadata.items():
        {str: writer.add_string, int: writer.add_uint32, float: writer.add_float32}[type(value)](key, value)
    source = json.loads((SMOL / "tokenizer.json").read_text())
    tokens = sorted(source["model"]["vocab"], key=source["model"]["vocab"].get)
    special = {token["content"] for token in source["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(source["model"]["merges"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)
    writer.add_add_bos_token(bos)
    for name, tensor in tensors_of(config, weights).items():
        stored = gguf.GGMLQuantizationType[kind if tensor.ndim == 2 else "F32"]
        writer.add_tensor(name, gguf.quantize(tensor, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def first_tokens(path: Path, count: int) -> Path:
    tokenizer = Tokenizer.from_file(str(SMOL / "tokenizer.json"))
    ids = tokenizer.encode(Path(sys.argv[1]).read_text("utf-8")[: 20 * count]).ids
    path.write_text(tokenizer.decode(ids[:count]), "utf-8")
    return path


def ours(model: Path, text: Path, window: int) -> float:
    summary = tessera("eval", "--model", model, "--llama-cpp", "--window", window, "--json", text)
    return float(json.loads(summary)["perplexity"])


def theirs(model: Path, text: Path, window: int) -> float:
    command = ["llama-perplexity", "-m", str(model), "-f", str(text), "-c", str(window), "--no-escape"]
    output = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, errors="replace")
    return float(re.findall(r"Final estimate: PPL = ([\d.]+)", output)[0])


def agree(name: str, got: float, expected: float, tolerance: float) -> bool:
    print(f"{name:28} {got:12.4f} against {expected:12.4f}", flush=True)
    return abs(got / expected - 1) <= tolerance


def check(scratch: Path) -> list[bool]:
    results = []
    text = first_tokens(scratch / "short.txt", 300)
    for case in TINY:
        config = {**families.config_of(case), "vocab_size": 49152}
        model = write_gguf(scratch / "tiny.gguf", config, families.weights_of(case, 49152), "F32", bos=True)
        # llama.cpp keeps keys and values in f16.
        results.append(agree(case, ours(model, text, 128), theirs(model, text, 128), 3e-3))

    text = first_tokens(scratch / "long.txt", 4100)
    weights = {name: tensor.float().numpy() for name, tensor in load_file(SMOL / "model.safetensors").items()}
    config = json.loads((SMOL / "config.json").read_text())
    wide, narrow = write_gguf(scratch / "bf16.gguf", config, weights, "BF16", bos=False), scratch / "q4.gguf"
    subprocess.run(["llama-quantize", wide, narrow, "Q4_K_M"], check=True, capture_output=True)
    return [
        *results,
        agree("SmolLM2, safetensors", ours(SMOL, text, 512), PUBLISHED, 3e-5),
        agree("SmolLM2, bf16 GGUF", ours(wide, text, 512), PUBLISHED, 3e-5),
        # llama.cpp also rounds the activations to 8 bits.
        agree("SmolLM2, Q4_K_M", ours(narrow, text, 512), theirs(narrow, text, 512), 0.01),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if all(check(Path(folder))) else "a perplexity differs")
