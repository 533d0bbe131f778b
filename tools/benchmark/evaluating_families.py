"""`eval` of a few layers of Qwen3-30B-A3B's shape and of Qwen 3.5 0.8B's, beside transformers in f32.

The weights are random. The vocabulary is cut as the layers are, so that the head keeps its share of the work.
Tessera is timed as a whole process, and transformers once it is loaded and warm.
"""

import json
import math
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from checkpoints import QWEN3_30B, QWEN35_SMALL, Config, shapes_of, write_checkpoint
from evaluating import start_peer
from harness import TESSERA, Bench, process, require
from scoring import fma_peak

WINDOW, WINDOWS, MAX_ROUNDS = 1024, 4, 2
MODELS = {"Qwen3-30B-A3B": (QWEN3_30B, 2), "Qwen 3.5 0.8B": (QWEN35_SMALL, 4)}


def cut_to(layers: int, config: Config) -> Config:
    vocabulary = config["vocab_size"] * layers // config["num_hidden_layers"]
    return config | {"num_hidden_layers": layers, "vocab_size": vocabulary}


def active_weights(config: Config) -> float:
    """Those that multiply each token, in a model with experts and a head of its own."""
    share = config["num_experts_per_tok"] / config["num_experts"]
    return float(
        sum(
            math.prod(shape) * (share if ".experts." in name else 1)
            for name, shape in shapes_of(config).items()
            if len(shape) == 2 and "embed_tokens" not in name
        )
    )


def race(bench: Bench, title: str, config: Config, folder: Path) -> None:
    write_checkpoint(folder, config)
    os.sync()  # or writing back would compete with the race
    documents = np.random.default_rng(0).integers(config["vocab_size"], size=(WINDOWS, WINDOW)).tolist()
    ids, sequences = folder / "ids.txt", folder / "sequences.json"
    ids.write_text("".join(" ".join(map(str, row)) + "\n" for row in documents))
    sequences.write_text(json.dumps([([config["bos_token_id"], *row], WINDOW) for row in documents]))
    ours = process([TESSERA, "eval", "--model", folder, "--ids", "--json", "-j", bench.threads, ids])
    with ExitStack() as running:
        peer = start_peer("transformers", "f32", str(folder), sequences, bench.threads, running)
        results = bench.race(title, {"transformers, f32": peer, "auto": ours}, min(bench.rounds, MAX_ROUNDS))

    theirs, own = results.values()
    loss, expected = (json.loads(result.output)["sum_nll"] for result in (own, theirs))
    require(math.isclose(loss, expected, rel_tol=2e-5), "the loss equals that of transformers")
    bench.goal(title, "transformers, f32", theirs.seconds / own.seconds, 2)
    if "num_experts" in config:
        at_peak = 2 * active_weights(config) * WINDOWS * WINDOW / fma_peak(bench)
        bench.goal(title, "the FMA peak, on active weights", 100 * at_peak / own.seconds, 60, "%")


def run(bench: Bench) -> None:
    for name, (config, layers) in MODELS.items():
        title = f"eval, {layers} layers of {name}'s shape, {WINDOWS} windows of {WINDOW:,}"
        if bench.wants(title):
            with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                race(bench, title, cut_to(layers, config), Path(folder))
