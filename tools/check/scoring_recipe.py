"""Runs the manual's recipe for saving batches."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import Any

import torch
from harness import ROOT
from transformers import GPT2Config, GPT2LMHeadModel

LENGTHS = [[3, 17, 9], [12, 5]]  # of each batch's sequences


def padded(sequences: list[torch.Tensor], side: str) -> dict[str, torch.Tensor]:
    def pad(rows: list[torch.Tensor]) -> torch.Tensor:
        return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_side=side)

    return {"input_ids": pad(sequences), "attention_mask": pad([torch.ones_like(ids) for ids in sequences])}


def summed_loss(model: Any, ids: torch.Tensor) -> float:
    """Of one sequence by itself, so with no padding."""
    logits = model(ids[None]).logits[0, :-1].double()
    return float(torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum"))


def main() -> None:
    recipe = re.search(
        r"```python\n(.*?)```\s+tessera (.*?)\n", (ROOT / "docs/scoring.md").read_text(), re.DOTALL
    )
    if recipe is None:
        sys.exit("the manual has no recipe")
    torch.manual_seed(0)
    # Large weights make the loss depend strongly on the positions.
    sizes = {"vocab_size": 99, "n_embd": 32, "n_layer": 2, "n_head": 2}
    config = GPT2Config(**sizes, initializer_range=0.3, bos_token_id=0, eos_token_id=0)
    model = GPT2LMHeadModel(config).eval()
    batches = [[torch.randint(99, (length,)) for length in lengths] for lengths in LENGTHS]
    expected = sum(summed_loss(model, ids) for batch in batches for ids in batch)

    for side in "left", "right":
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(recipe[1], {"model": model, "loader": [padded(batch, side) for batch in batches]})
            command = f'"{os.environ["TESSERA"]}" {recipe[2]} --json'
            summary = json.loads(subprocess.check_output(command, shell=True))
        print(f"padded on the {side}: {summary['sum_nll']:.4f} nats, and {expected:.4f} without padding")
        if abs(summary["sum_nll"] - expected) > 2e-3 * summary["tokens"]:
            sys.exit("that is too far")


if __name__ == "__main__":
    with torch.no_grad():
        main()
