"""`pack`: a shuffle beside a plain copy, `--fit` beside TRL, and how their time and memory grow."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import TESSERA, Bench, Contestant, Result, Sample, corpus, process, require, self_timed
from numpy.typing import NDArray

EOS = 50256
ROW_LENGTH = 2048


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


def write_documents(text: NDArray[np.uint16], count: int, path: Path) -> None:
    """Real text, cut into log-normal lengths: the median is 100 tokens, and one in a hundred is over 640."""
    lengths = np.random.default_rng(0).lognormal(np.log(100), 0.8, count).astype(int).clip(2, ROW_LENGTH)
    with path.open("wb") as file:
        for part in np.array_split(lengths, -(-count // 500_000)):
            ids = np.resize(text, part.sum())
            ids[np.cumsum(part) - 1] = EOS
            ids.tofile(file)


def race_fit(bench: Bench, text: NDArray[np.uint16], count: int, with_trl: bool) -> dict[str, Result]:
    title = f"pack --fit, {count:,} documents"
    names = "documents.bin", "documents.parquet", "rows.npy", "rows.parquet"
    flat, table, flat_rows, table_rows = (bench.scratch / name for name in names)
    write_documents(text, count, flat)
    process([TESSERA, "pack", flat, "-o", table])()

    def fit(source: Path, output: Path) -> Contestant:
        options = ["--length", str(ROW_LENGTH), "--fit", "--json", "-j", str(bench.threads)]
        return process([TESSERA, "pack", source, *options, "-o", output], fresh=[output])

    def trl() -> Sample:
        with tempfile.TemporaryDirectory(dir=bench.scratch) as cache:
            peer = Path(__file__).with_name("packing_peer.py")
            return self_timed(process([sys.executable, peer, table, f"{cache}/rows", ROW_LENGTH, cache]))()

    contestants = {
        "tessera, Parquet to Parquet": fit(table, table_rows),
        "tessera, bin to npy": fit(flat, flat_rows),
    }
    results = bench.race(title, contestants | ({"TRL, Parquet to Parquet": trl} if with_trl else {}))
    from_table, from_flat, *peers = results.values()
    summary = json.loads(from_table.output)
    require(
        summary["documents"] == count and summary["tokens"] == flat.stat().st_size // 2, f"{title} keeps all"
    )
    require(summary["rows"] == json.loads(from_flat.output)["rows"], f"{title} fits both formats alike")
    for theirs in peers:
        call = statistics.median(float(sample.output.split()[1]) for sample in theirs.samples)
        bench.goal(title, "TRL, both from Parquet to Parquet", theirs.seconds / from_table.seconds, 10)
        bench.goal(title, "TRL's pack_dataset alone, with ours from bin to npy", call / from_flat.seconds, 10)
        bench.goal(
            title,
            "TRL's pack_dataset alone, with ours from Parquet to Parquet",
            call / from_table.seconds,
            None,
        )
        bench.goal(
            title, "TRL's number of rows", summary["rows"] / int(theirs.output.split()[0]), 1, at_most=True
        )
    for path in flat, table, flat_rows, table_rows:
        path.unlink()
    return results


def race_fits(bench: Bench, text: NDArray[np.uint16], count: int) -> None:
    small, large = race_fit(bench, text, count, True), race_fit(bench, text, 10 * count, False)
    for name in (name for name in small if name.startswith("tessera")):
        title = f"pack --fit, {10 * count:,} documents{name.removeprefix('tessera')}"
        memory = (large[name].peak_mb or 0) / (small[name].peak_mb or 1)
        bench.goal(
            title, "a tenth of them, in time", large[name].seconds / small[name].seconds, 13, at_most=True
        )
        bench.goal(title, "a tenth of them, in memory", memory, 11, at_most=True)


def run(bench: Bench) -> None:
    path = bench.scratch / "documents.bin"
    for kind, source, size, goal in (
        ("documents", [corpus("prose.jsonl")], 10**9, 3),
        ("lines", [corpus("prose.txt"), "--lines"], 200_000_000, 8),
    ):
        if bench.wants(f"pack --shuffle, {kind}"):
            process([TESSERA, "encode", *source, "--eos", "-o", path])()
            race_shuffle(bench, kind, np.fromfile(path, np.uint16), size, goal)
    if bench.wants("pack --fit"):
        process([TESSERA, "encode", corpus("prose.txt"), "-o", path])()
        race_fits(bench, np.fromfile(path, np.uint16), 1_000_000)
