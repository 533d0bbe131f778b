"""Real models' last hidden states on real text, with their heads and float64 losses. They are cached."""

from pathlib import Path

import numpy as np
import torch
from harness import CACHE
from numpy.typing import NDArray

MODELS = {
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M",
    "Pythia": "EleutherAI/pythia-160m",
}
WINDOW = 512


def real_head(name: str, text: Path, tokens: int) -> dict[str, Path]:
    """The npy files of hidden, weights and targets for the first tokens of the text, in whole windows."""
    count = -(-tokens // WINDOW) * WINDOW
    folder = CACHE / "heads" / f"{name}-{text.stem}-{count}"
    paths = {array: folder / f"{array}.npy" for array in ("hidden", "weights", "targets")}
    if paths["targets"].exists():
        return paths

    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODELS[name], dtype=torch.float32)
    start = text.read_text("utf-8")[: 20 * count]
    ids = torch.tensor(AutoTokenizer.from_pretrained(MODELS[name]).encode(start, verbose=False)[: count + 1])
    with torch.no_grad():
        windows = ids[:-1].split(WINDOW)
        hidden = torch.cat([model.base_model(w[None], use_cache=False).last_hidden_state[0] for w in windows])
    folder.mkdir(parents=True, exist_ok=True)
    np.save(paths["hidden"], hidden.numpy())
    np.save(paths["weights"], model.get_output_embeddings().weight.detach().numpy())
    np.save(paths["targets"], ids[1:].numpy())
    return paths


def exact_losses(paths: dict[str, Path]) -> NDArray[np.float64]:
    """Each token's loss from those arrays, in float64."""
    saved = paths["targets"].with_name("nll.npy")
    if not saved.exists():
        hidden, weights, targets = (torch.from_numpy(np.load(path)) for path in paths.values())
        weights = weights.double()
        losses = [
            torch.nn.functional.cross_entropy(rows.double() @ weights.T, ids, reduction="none")
            for rows, ids in zip(hidden.split(WINDOW), targets.split(WINDOW), strict=True)
        ]
        np.save(saved, torch.cat(losses).numpy())
    exact: NDArray[np.float64] = np.load(saved)
    return exact
