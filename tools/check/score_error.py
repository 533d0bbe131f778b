"""Compares each token's loss from `score --hidden` with float64 on real models' hidden states.

It fails if one is past its bound. The first run takes a few minutes for each model, and caches its arrays.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import TESSERA
from numpy.typing import NDArray
from real_heads import MODELS, exact_losses, real_head

BOUNDS = {"auto": 2e-3, "i16": 2e-3, "f32": 5e-4, "bf16": float("inf")}


def our_losses(paths: dict[str, Path], precision: str) -> tuple[NDArray[np.float32], float]:
    """Each token's, and the seconds that the process took."""
    with tempfile.TemporaryDirectory() as scratch:
        losses = Path(scratch, "nll.npy")
        arrays = [f"--{name}={path}" for name, path in paths.items()]
        start = time.perf_counter()
        command = [TESSERA, "score", *arrays, f"--precision={precision}", f"--per-token={losses}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.load(losses), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/run score_error", description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text")
    parser.add_argument("--tokens", type=int, default=20000, help="how many to use (default: 20000)")
    parser.add_argument("--model", nargs="+", default=list(MODELS), choices=MODELS)
    parser.add_argument("--precision", nargs="+", default=["auto", "f32", "bf16"], choices=BOUNDS)
    args = parser.parse_args()

    within_bounds = True
    print(
        "| Model | `--precision` | Worst token | Mean over tokens | Error of `mean_nll` | Tokens a second |"
    )
    print("|---|---|--:|--:|--:|--:|")
    for name in args.model:
        paths = real_head(name, args.file, args.tokens)
        expected = exact_losses(paths)
        for precision in args.precision:
            losses, seconds = our_losses(paths, precision)
            errors = losses - expected
            figures = (np.abs(errors).max(), np.abs(errors).mean(), abs(errors.mean()))
            cells = [*(f"{figure:.1e} |" for figure in figures), f"{len(losses) / seconds:,.0f} |"]
            print(f"| {name} | `{precision}` |", *cells, flush=True)
            within_bounds &= bool(figures[0] <= BOUNDS[precision])
    sys.exit(0 if within_bounds else "a token's error is past the bound")


if __name__ == "__main__":
    main()
