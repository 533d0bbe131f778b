"""Compares each token's loss from `eval` with transformers in float64, and fails if one is past its bound."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from harness import TESSERA, require
from transformers import AutoModelForCausalLM, AutoTokenizer, logging

MODELS = ("openai-community/gpt2", "distilbert/distilgpt2")
BOUNDS = {"auto": 2e-3, "f32": 5e-4, "bf16": float("inf")}


def reference_losses(name: str, ids: list[int]) -> torch.Tensor:
    """Rolling windows: the BOS token first, and a last window that reaches back to full length."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float64, local_files_only=True)
    window = model.config.n_positions
    sequence = torch.tensor([model.config.bos_token_id, *ids])
    losses = []
    for done in range(0, len(ids), window):
        end = min(done + window, len(ids))
        logits = model(sequence[None, max(0, end - window) : end], use_cache=False).logits[0, done - end :]
        losses.append(
            torch.nn.functional.cross_entropy(logits, sequence[done + 1 : end + 1], reduction="none")
        )
    return torch.cat(losses)


def our_losses(name: str, text: str, ids: list[int], precision: str) -> torch.Tensor:
    command = [TESSERA, "eval", "--model", name, "--precision", precision, "-o", "/dev/null"]
    with tempfile.TemporaryDirectory() as scratch:
        debug_file = Path(scratch, "rows.jsonl")
        subprocess.run([*command, "--debug-file", str(debug_file)], input=text.encode(), check=True)
        rows = [json.loads(line) for line in debug_file.read_bytes().splitlines()]
    require([row["id"] for row in rows] == ids, "ids equal those of transformers")
    return torch.tensor([row["nll"] for row in rows], dtype=torch.float64)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/eval-error", description=__doc__)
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
    print("| Model | `--precision` | Worst token | Mean over tokens | Error of `mean_nll` |")
    print("|---|---|--:|--:|--:|")
    for name in args.model:
        tokenizer = AutoTokenizer.from_pretrained(name, local_files_only=True)
        start = args.file.read_text("utf-8")[: 20 * args.tokens]
        text = tokenizer.decode(
            tokenizer.encode(start, verbose=False)[: args.tokens], clean_up_tokenization_spaces=False
        )
        ids = tokenizer.encode(text, verbose=False)
        expected = reference_losses(name, ids)
        for precision in args.precision:
            errors = our_losses(name, text, ids, precision) - expected
            figures = (errors.abs().max(), errors.abs().mean(), errors.mean().abs())
            print(f"| {name} | `{precision}` |", *(f"{figure:.1e} |" for figure in figures), flush=True)
            within_bounds &= bool(figures[0] <= BOUNDS[precision])
    sys.exit(0 if within_bounds else "a token's error is past the bound")


if __name__ == "__main__":
    main()
