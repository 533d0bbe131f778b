"""Parquet and CSV beside the same records as JSONL, and memory on large Parquet files."""

import csv
import filecmp

import pyarrow
import pyarrow.parquet
from harness import TESSERA, Bench, corpus, process, require
from tokenizer_peers import documents
from tokenizing import Races

# pyarrow puts such a corpus into one row group, and the Hub's own files have groups of 1,000 rows.
ROW_GROUPS = {"one row group": None, "row groups of 1,000": 1000}


def race_parquet(bench: Bench, layout: str) -> None:
    title = f"GPT-2, prose.parquet to .bin, {layout}"
    if not bench.wants(title):
        return
    races, path, from_json = Races(bench), bench.scratch / "prose.parquet", bench.scratch / "json.bin"
    table = pyarrow.table({"text": documents(corpus("prose.jsonl"))})
    pyarrow.parquet.write_table(table, path, row_group_size=ROW_GROUPS[layout])
    command = [
        TESSERA,
        "encode",
        "-q",
        "-j",
        str(bench.threads),
        str(corpus("prose.jsonl")),
        "--no-eos",
        "-o",
        str(from_json),
    ]
    contestants = {
        "tessera": races.encode(path),
        "tessera, from JSONL": process(command, fresh=[from_json]),
        "gigatoken": races.peer("gigatoken", "encode", races.gpt2_ranks, path),
    }
    ours, json_lines, theirs = races.race_files(title, contestants)
    require(filecmp.cmp(races.ours, from_json, shallow=False), f"{title} equals the ids from JSONL")
    bench.goal(title, "gigatoken", theirs.seconds / ours.seconds, 2)
    bench.goal(title, "our time from JSONL", ours.seconds / json_lines.seconds, 1.3, at_most=True)


def race_csv(bench: Bench) -> None:
    title = "count, prose.csv"
    if not bench.wants(title):
        return
    path = bench.scratch / "prose.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(documents(corpus("prose.jsonl")))])
    count = [TESSERA, "count", "-q", "-j", str(bench.threads), "--field", "text"]
    contestants = {"CSV": process([*count, path]), "JSONL": process([*count, corpus("prose.jsonl")])}
    ours, json_lines = bench.race(title, contestants).values()
    require(ours.output.split()[:3] == json_lines.output.split()[:3], f"{title} equals the count from JSONL")
    bench.goal(title, "our time from JSONL", ours.seconds / json_lines.seconds, None, at_most=True)


def race_memory(bench: Bench, copies: int) -> None:
    title = f"encode, memory on Parquet, prose {copies} times"
    if not bench.wants(title):
        return
    table = pyarrow.concat_tables([pyarrow.table({"text": documents(corpus("prose.jsonl"))})] * copies)
    contestants = {}
    for layout, rows in ROW_GROUPS.items():
        path = bench.scratch / f"{rows}.parquet"
        pyarrow.parquet.write_table(table, path, row_group_size=rows or len(table))
        contestants[layout] = process(
            [TESSERA, "encode", "-q", "-j", bench.threads, path, "--no-eos", "-o", bench.scratch / "out.bin"]
        )
    peak = max(result.peak_mb or 0 for result in bench.race(title, contestants, rounds=1).values())
    bench.goal(
        f"encode, {table.nbytes / 1e6:.0f} MB of text in Parquet",
        "resident memory",
        peak,
        400,
        " MB",
        at_most=True,
    )


def run(bench: Bench) -> None:
    for layout in ROW_GROUPS:
        race_parquet(bench, layout)
    race_csv(bench)
    for copies in 1, 9:
        race_memory(bench, copies)
