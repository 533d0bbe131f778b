"""What `encode` gains from threads: measured on these cores, and derived from its serial stages."""

import csv
import filecmp
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow
import pyarrow.parquet
from harness import TESSERA, Bench, Contestant, corpus, process, require
from streaming import pack
from tokenizer_peers import documents

PLAIN_OUTPUTS = ("bin", "npy", "llmc", "megatron", "ids", "jsonl")
TIMES = re.compile(r"([\d.]+) s of work, ([\d.]+) s of it in serial stages, ([\d.]+) s in the longest")


def race_threads(bench: Bench, name: str, rounds: int) -> None:
    title = f"encode, {name} to .bin, by threads"
    if not bench.wants(title) or bench.threads == 1:
        return

    def encode(threads: int) -> Contestant:
        output = bench.scratch / f"{threads}.bin"
        return process([TESSERA, "encode", "-q", corpus(name), "-o", output, "-j", threads], fresh=[output])

    # More threads than cores show the work that is done again by each.
    counts = 1, bench.threads, 8 * bench.threads
    one, usual, crowd = bench.race(title, {f"-j {n}": encode(n) for n in counts}, rounds).values()
    first, *others = (bench.scratch / f"{n}.bin" for n in counts)
    require(all(filecmp.cmp(first, other, shallow=False) for other in others), f"{title}: equal files")
    bench.goal(title, "one thread", one.seconds / usual.seconds, 0.875 * bench.threads)
    bench.goal(f"the same, -j {counts[2]}", f"time at -j {counts[1]}", crowd.seconds / usual.seconds, None)


def write_csv(path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text",), *zip(documents(corpus("prose.jsonl")))])


def write_parquet(path: Path) -> None:
    pyarrow.parquet.write_table(pyarrow.table({"text": documents(corpus("prose.jsonl"))}), path)


def write_arrow(path: Path) -> None:
    table = pyarrow.table({"text": documents(corpus("prose.jsonl"))})
    with pyarrow.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, 1000)


def measure_shares(bench: Bench, title: str, arguments: list[str | Path], goal: float | None) -> None:
    """On one thread, where no stage waits for another or shares a core with it."""
    rows = []
    for _ in range(min(bench.rounds, 3)):
        for output in bench.scratch.glob("shares*"):
            output.unlink()
        start = time.perf_counter()
        done = subprocess.run([TESSERA, *arguments, "-v", "-j", "1"], capture_output=True, text=True)
        seconds = time.perf_counter() - start
        told = TIMES.search(done.stderr)
        require(done.returncode == 0 and told is not None, f"{title} tells its times: {done.stderr}")
        work, serial, longest = map(float, told.groups() if told else ())
        rows.append((100 * serial / work, work / longest, 1e3 * (seconds - work)))
    share, threads, apart = map(statistics.median, zip(*rows, strict=True))
    against = f"gains up to {threads:.0f} threads; {apart:.0f} ms to start and end"
    bench.goal(title, against, share, goal, "%", at_most=True)


def run(bench: Bench) -> None:
    for name in "prose.txt", "multilingual.txt":
        race_threads(bench, name, 2 * bench.rounds + 1)
    race_threads(bench, "code.txt", bench.rounds)

    # `count` writes nothing, so it shows an input's own share.
    writers: dict[str, Callable[[Path], None] | None] = {
        "txt": None,
        "jsonl": None,
        "csv": write_csv,
        "jsonl.gz": partial(pack, "igzip", corpus("prose.jsonl")),
        "jsonl.zst": partial(pack, "zstd", corpus("prose.jsonl")),
        "parquet": write_parquet,
        "arrow": write_arrow,
    }
    for extension, write in writers.items():
        if bench.wants(title := f"serial share, reading {extension}"):
            path = bench.scratch / f"input.{extension}" if write else corpus(f"prose.{extension}")
            if write:
                write(path)
            measure_shares(bench, title, ["count", path], 3 if extension in ("txt", "jsonl", "csv") else None)
    for name in *PLAIN_OUTPUTS, "parquet":
        if bench.wants(title := f"serial share, jsonl to {name}"):
            output: list[str | Path] = ["-f", name, "-o", bench.scratch / "shares"]
            goal = 3 if name in PLAIN_OUTPUTS else None
            measure_shares(bench, title, ["encode", corpus("prose.jsonl"), "--eos", *output], goal)
