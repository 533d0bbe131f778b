"""More than one machine, measured on one: what a second MPI rank gains, and a vocabulary shard's memory."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
from harness import TESSERA, Bench, Contestant, process, require
from numpy.typing import ArrayLike

VOCABULARY, WIDTH = 50257, 768
MPIRUN = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"),
]


def write_arrays(folder: Path, tokens: int, vocabulary: int) -> list[str | Path]:
    random = np.random.default_rng(0)
    arrays: dict[str, ArrayLike] = {
        "hidden": random.standard_normal((tokens, WIDTH), dtype=np.float32),
        "weights": (random.random((vocabulary, WIDTH), dtype=np.float32) - 0.5) / 4,
        "targets": random.integers(vocabulary, size=tokens),
    }
    options: list[str | Path] = ["-j", "1", "--precision", "f32"]
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        options += [f"--{name}", folder / f"{name}.npy"]
    return options


def same_loss(one: bytes, other: bytes) -> bool:
    return math.isclose(json.loads(one)["sum_nll"], json.loads(other)["sum_nll"], rel_tol=1e-6)


def race_ranks(bench: Bench) -> None:
    title = "tessera-mpi score, 6,144 tokens, one thread a rank"
    if not bench.wants(title):
        return
    if not (Path(f"{TESSERA}-mpi").exists() and shutil.which("mpirun")):
        print("skipped: needs tessera-mpi and Open MPI's mpirun")
        return
    options = write_arrays(bench.scratch, 6144, VOCABULARY)

    def ranks(count: int, *more: str) -> Contestant:
        return process(
            [*MPIRUN, "-n", count, f"{TESSERA}-mpi", "score", *options, "--json", *more], memory=False
        )

    contestants = {
        "one rank": ranks(1),
        "two ranks, by tokens": ranks(2),
        "two ranks, by vocabulary": ranks(2, "--vocab-ranks", "2"),
    }
    results = bench.race(title, contestants, rounds=min(bench.rounds, 3))
    one = results.pop("one rank")
    for name, two in results.items():
        require(same_loss(one.output, two.output), f"{name} give the loss of one")
        bench.goal(f"score on {name}", "one rank, with mpirun's start", one.seconds / two.seconds, 1.8)


def race_vocabulary_shards(bench: Bench) -> None:
    title = "score, a shard of a vocabulary of 128,256"
    if not bench.wants(title):
        return
    score: list[str | Path] = [TESSERA, "score", *write_arrays(bench.scratch, 128, 128256)]
    contestants = {"whole": process([*score, "--json"])}
    parts = [bench.scratch / f"{index}.part" for index in range(4)]
    for index, part in enumerate(parts):
        contestants[f"--vocab-shard {index}/4"] = process([*score, "--vocab-shard", f"{index}/4", "-o", part])
    whole, *shards = bench.race(title, contestants, rounds=1).values()
    merged = process([TESSERA, "merge", *parts, "--json"])()
    require(same_loss(whole.output, merged.output), "merged vocabulary shards give the loss of the whole")
    share = max(shard.peak_mb or math.inf for shard in shards) / (whole.peak_mb or math.nan)
    bench.goal("memory of one of 4 vocabulary shards", "the whole", share, 0.3, at_most=True)


def run(bench: Bench) -> None:
    race_ranks(bench)
    race_vocabulary_shards(bench)
