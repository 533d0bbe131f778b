"""Compares each token's loss from `eval` with transformers in float64, and fails if one is past its bound."""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from harness import CACHE, TESSERA, require
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, __version__, logging

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M", "EleutherAI/pythia-160m")
BOUNDS = {"f32": 5e-4, "auto": 2e-3, "i16": float("inf"), "bf16": float("inf")}
MAX_I16_ERROR_OF_MEAN = 1e-4  # 0.01% of the perplexity


def reference_losses(name: str, ids: list[int], dtype: torch.dtype) -> torch.Tensor:
    """Rolling windows: the BOS token first, and a last window that reaches back to full length."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, local_files_only=True)
    window = min(model.config.max_position_embeddings, 4096)
    sequence = torch.tensor([model.config.bos_token_id, *ids])
    losses = []
    for done in range(0, len(ids), window):
        end = min(done + window, len(ids))
        logits = model(sequence[None, max(0, end - window) : end], use_cache=False).logits[0, done - end :]
        losses.append(
            torch.nn.functional.cross_entropy(logits, sequence[done + 1 : end + 1], reduction="none")
        )
    return torch.cat(losses)


def cached_losses(name: str, ids: list[int], dtype: torch.dtype) -> torch.Tensor:
    key = hashlib.sha256(repr((name, ids, dtype, __version__)).encode()).hexdigest()[:16]
    path = CACHE / "losses" / f"{key}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(reference_losses(name, ids, dtype).tolist()))
    return torch.tensor(json.loads(path.read_text()), dtype=torch.float64)


def our_losses(name: str, text: str, ids: list[int], precision: str) -> tuple[torch.Tensor, float]:
    """Each token's, and the seconds that the process took."""
    command = [TESSERA, "eval", "--model", name, "--precision", precision, "--top-k", "0", "-o", "/dev/null"]
    with tempfile.TemporaryDirectory() as scratch:
        debug_file = Path(scratch, "rows.jsonl")
        start = time.perf_counter()
        subprocess.run([*command, "--debug-file", str(debug_file)], input=text.encode(), check=True)
        seconds = time.perf_counter() - start
        rows = [json.loads(line) for line in debug_file.read_bytes().splitlines()]
    require([row["id"] for row in rows] == ids, "ids equal those of transformers")
    return torch.tensor([row["nll"] for row in rows], dtype=torch.float64), seconds


def report(name: str, arithmetic: str, errors: torch.Tensor, speed: str = "") -> float:
    """Prints a row of the table, and returns the worst token's error."""
    figures = (errors.abs().max(), errors.abs().mean(), errors.mean().abs())
    print(f"| {name} | {arithmetic} |", *(f"{figure:.1e} |" for figure in figures), speed, "|", flush=True)
    return float(figures[0])


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/run eval_error", description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text")
    parser.add_argument(
        "--tokens", type=int, default=4096, help="how many of its first to use (default: 4096)"
    )
    parser.add_argument("--model", nargs="+", default=MODELS, metavar="NAME")
    parser.add_argument("--precision", nargs="+", default=list(BOUNDS), choices=BOUNDS)
    args = parser.parse_args()
    torch.set_grad_enabled(False)
    logging.disable_progress_bar()

    within_bounds = True
    print(
        "| Model | `--precision` | Worst token | Mean over tokens | Error of `mean_nll` | Tokens a second |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for name in args.model:
        # AutoTokenizer would drop a step of SmolLM2's tokenizer.json.
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", local_files_only=True))
        start = args.file.read_text("utf-8")[: 20 * args.tokens]
        text = tokenizer.decode(tokenizer.encode(start).ids[: args.tokens])
        ids = tokenizer.encode(text).ids
        expected = cached_losses(name, ids, torch.float64)
        theirs = report(name, "transformers in f32", cached_losses(name, ids, torch.float32) - expected)
        worst = {}
        for precision in args.precision:
            losses, seconds = our_losses(name, text, ids, precision)
            errors = losses - expected
            ours = worst[precision] = report(name, f"`{precision}`", errors, f"{len(ids) / seconds:,.0f}")
            # Some models, such as Pythia, lose more than the bound in any f32 arithmetic.
            within_bounds &= ours <= max(BOUNDS[precision], 2 * theirs)
            if precision == "i16" and theirs <= BOUNDS["f32"]:
                within_bounds &= abs(float(errors.mean())) <= MAX_I16_ERROR_OF_MEAN
        if "auto" in worst and "f32" in worst:
            within_bounds &= worst["auto"] <= max(BOUNDS["auto"], 2 * worst["f32"])
    sys.exit(0 if within_bounds else "an error is past its bound")


if __name__ == "__main__":
    main()
