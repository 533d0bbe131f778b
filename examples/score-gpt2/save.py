"""Saves GPT-2's output layer, two batches of hidden states and their float64 losses: save.py TEXT FOLDER"""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "openai-community/gpt2"
BATCHES, LENGTH = 2, 256


def main(text: Path, folder: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    start = text.read_text(encoding="utf-8")[:4000]
    ids = torch.tensor(AutoTokenizer.from_pretrained(MODEL)(start).input_ids[: BATCHES * LENGTH])
    weights = model.get_output_embeddings().weight.detach()
    save_file({"weights": weights}, folder / "head.safetensors")

    losses = np.zeros((BATCHES, LENGTH))
    for index, labels in enumerate(ids.view(BATCHES, 1, LENGTH)):
        hidden = model.base_model(labels).last_hidden_state
        save_file({"hidden": hidden, "labels": labels}, folder / f"batch-{index}.safetensors")
        logits = hidden[0, :-1].double() @ weights.double().T
        losses[index, 1:] = torch.nn.functional.cross_entropy(logits, labels[0, 1:], reduction="none").numpy()
    np.save(folder / "float64.npy", losses)


if __name__ == "__main__":
    with torch.no_grad():
        main(Path(sys.argv[1]), Path(sys.argv[2]))
