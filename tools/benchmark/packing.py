"""`pack`: a shuffle beside a plain copy, and how its time and memory grow."""

from pathlib import Path

import numpy as np
from harness import TESSERA, Bench, Contestant, corpus, process, require
from numpy.typing import NDArray

EOS = 50256


def repeated(ids: NDArray[np.uint16], path: Path, size: int) -> Path:
    """A file of about `size` bytes that holds the documents over and over, and ends with a whole one."""
    with path.open("wb") as file:
        for _ in range(size // ids.nbytes):
            ids.tofile(file)
        rest = ids[: size % ids.nbytes // 2]
        rest[: np.flatnonzero(rest == EOS).max(initial=-1) + 1].tofile(file)
    return path


def document_sums(path: Path) -> NDArray[np.int64]:
    """A number for each document, sorted, to tell that two files hold the same ones."""
    ids = np.memmap(path, np.uint16, "r")
    ends, total = [], np.zeros(1, np.int64)
    for part in np.array_split(ids, 64):
        total = total[-1] + np.cumsum(part, dtype=np.int64)
        ends.append(total[part == EOS])
    return np.sort(np.diff(np.concatenate(ends), prepend=0))


def race_shuffle(
    bench: Bench, kind: str, ids: NDArray[np.uint16], size: int, against_cp: float | None
) -> None:
    title = f"pack --shuffle, {size / 1e6:,.0f} MB of {kind}"
    whole, tenth, out = (bench.scratch / name for name in ("whole.bin", "tenth.bin", "out.bin"))

    def shuffle(path: Path, *options: str) -> Contestant:
        command = [TESSERA, "pack", str(path), "--shuffle", *options, "-j", str(bench.threads)]
        return process([*command, "-o", out], fresh=[out])

    contestants = {
        "cp": process(["cp", "--reflink=never", repeated(ids, whole, size), out], fresh=[out]),
        "tessera, a tenth of the documents": shuffle(repeated(ids, tenth, size // 10)),
        "tessera, as if larger than memory": shuffle(whole, "--cache-bytes", "0"),
        "tessera": shuffle(whole),
    }
    copy, small, spilled, ours = bench.race(title, contestants, warm_up=True).values()
    sums = document_sums(whole)
    require(np.array_equal(document_sums(out), sums), f"{title} keeps every document")
    bench.goal(title, "cp", ours.seconds / copy.seconds, against_cp, at_most=True)
    bench.goal(title, "cp, as if larger than memory", spilled.seconds / copy.seconds, None, at_most=True)
    bench.goal(title, "a tenth of the documents", ours.seconds / small.seconds, 13, at_most=True)
    bench.goal(
        title, f"memory for {len(sums):,} documents, with nothing mapped", spilled.peak_mb or 0, None, " MB"
    )
    for path in whole, tenth, out:
        path.unlink()


def run(bench: Bench) -> None:
    path = bench.scratch / "documents.bin"
    for kind, source, size, goal in (
        ("documents", [corpus("prose.jsonl")], 10**9, 3),
        ("lines", [corpus("prose.txt"), "--lines"], 200_000_000, None),
    ):
        if bench.wants(f"pack --shuffle, {kind}"):
            process([TESSERA, "encode", *source, "--eos", "-o", path])()
            race_shuffle(bench, kind, np.fromfile(path, np.uint16), size, goal)
