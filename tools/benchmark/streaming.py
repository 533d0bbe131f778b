"""What surrounds the tokenizer: archives, small files, decoding to a file, and flat memory."""

import filecmp
import itertools
import shlex
import subprocess
from pathlib import Path

import numpy as np
import references
from harness import TESSERA, Bench, Contestant, call, corpus, process, require

PACKERS = {"gz": "igzip", "zst": "zstd"}


def count(bench: Bench, *args: str | Path, threads: int | None = None) -> Contestant:
    return process([TESSERA, "count", "-q", "-j", threads or bench.threads, *args])


def total_tokens(output: bytes) -> int:
    return int(output.splitlines()[-1].split()[0])


def pack(packer: str, source: Path, target: Path) -> None:
    with source.open("rb") as plain, target.open("wb") as packed:
        subprocess.run([packer, "-c"], stdin=plain, stdout=packed, check=True)


def race_archive(bench: Bench, name: str, extension: str) -> None:
    title = f"count, {name}.{extension}"
    if not bench.wants(title):
        return
    packer, packed = PACKERS[extension], bench.scratch / f"{name}.{extension}"
    pack(packer, corpus(name), packed)
    contestants = {
        "tessera": count(bench, packed),
        "tessera, plain input": count(bench, corpus(name)),
        "tessera, plain input, one thread": count(bench, corpus(name), threads=1),
        f"{packer} -t": process([packer, "-t", "-q", packed]),
    }
    ours, plain, alone, unpacking = bench.race(title, contestants).values()
    require(total_tokens(ours.output) == total_tokens(plain.output), f"{title} equals the plain count")
    longer = max(plain.seconds, unpacking.seconds)
    bench.goal(title, "the longer of unpacking and plain input", ours.seconds / longer, 1.2, at_most=True)
    shared = max((alone.seconds + unpacking.seconds) / bench.threads, unpacking.seconds)
    bench.goal(title, "both jobs shared evenly by the threads", ours.seconds / shared, None, at_most=True)


def race_small_files(bench: Bench) -> None:
    title = "count, prose in files of 8 KB"
    if not bench.wants(title):
        return
    folder = bench.scratch / "small"
    folder.mkdir()
    with corpus("prose.txt").open("rb") as file:
        for number, lines in enumerate(iter(lambda: file.readlines(8000), [])):
            (folder / f"{number:06}.txt").write_bytes(b"".join(lines))
    contestants = {"all threads": count(bench, folder), "one thread": count(bench, folder, threads=1)}
    many, one = bench.race(title, contestants, warm_up=True).values()
    require(many.output == one.output, f"{title} is the same on any threads")
    bench.goal(title, "one thread", one.seconds / many.seconds, 0.9 * bench.threads)


def race_decoding(bench: Bench, name: str) -> None:
    title = f"decode to a file, {name}"
    if not bench.wants(title):
        return
    ids, ours, theirs = (bench.scratch / file for file in ("ids.bin", "ours.txt", "theirs.txt"))
    process([TESSERA, "encode", corpus(f"{name}.txt"), "-o", ids])()
    encoding = references.tiktoken_encoding(references.write_r50k(bench.scratch))

    def decode_with_tiktoken() -> None:
        parts = np.array_split(np.fromfile(ids, np.uint16), 256)
        with theirs.open("wb") as file:
            file.writelines(
                encoding.decode_bytes_batch([p.tolist() for p in parts], num_threads=bench.threads)
            )

    contestants = {
        "tessera": process([TESSERA, "decode", ids, "-j", bench.threads, "-o", ours], fresh=[ours]),
        "tiktoken, without import or loading": call(decode_with_tiktoken),
    }
    tessera, peer = bench.race(title, contestants, rounds=min(bench.rounds, 3)).values()
    require(filecmp.cmp(ours, theirs, shallow=False), f"{title} equals tiktoken's")
    bench.goal(title, "tiktoken", peer.seconds / tessera.seconds, 5)


def race_memory(bench: Bench) -> None:
    title = "encode, memory"
    if not bench.wants(title):
        return
    contestants: dict[str, Contestant] = {}
    for copies in 1, 9:
        plain, packed = bench.scratch / f"{copies}.txt", bench.scratch / f"{copies}.gz"
        with plain.open("wb") as file:
            file.writelines(itertools.repeat(corpus("prose.txt").read_bytes(), copies))
        pack("igzip", plain, packed)
        encode = [TESSERA, "encode", "-q", "-j", str(bench.threads), "-o", str(bench.scratch / "out")]
        size = f"{plain.stat().st_size / 1e6:.0f} MB"
        contestants |= {
            f"{size}, one document, a file": process([*encode, "-f", "bin", plain]),
            f"{size}, one document, a pipe": process(
                ["sh", "-c", f"cat {shlex.quote(str(plain))} | {shlex.join(encode)} -f bin"]
            ),
            f"{size}, lines, gzip to megatron": process([*encode, "-f", "megatron", "--lines", packed]),
        }
    peak = max(result.peak_mb or 0 for result in bench.race(title, contestants, rounds=1).values())
    bench.goal("encode, 1 GB from a file, a pipe or gzip", "resident memory", peak, 256, " MB", at_most=True)


def run(bench: Bench) -> None:
    for name, extension in itertools.product(("prose.txt", "multilingual.jsonl"), PACKERS):
        race_archive(bench, name, extension)
    race_small_files(bench)
    for name in "prose", "multilingual":
        race_decoding(bench, name)
    race_memory(bench)
