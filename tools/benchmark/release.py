"""This build beside an earlier one, which $TESSERA_RELEASE names. It shows what a change has cost."""

import csv
import filecmp
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from harness import TESSERA, Bench, corpus, process, require
from tokenizer_peers import documents

SMOL = "HuggingFaceTB/SmolLM2-135M"

# These run among the inputs. Each one's output must be the same byte for byte, or for scores within 1e-6.
EXACT = [
    "encode --text Hello",
    "encode prose.txt -f bin",
    "encode prose.jsonl --eos -f bin",
    "encode multilingual.jsonl --eos -f bin",
    "encode prose.txt --lines --eos -f bin",
    "encode prose.jsonl --eos -f megatron",
    "encode prose.jsonl -f jsonl",
    "encode prose.parquet --eos -f bin",
    "encode prose.jsonl.zst --eos -f bin",
    "count prose.csv --field text",
    "count files",
    f"count prose.txt -t {SMOL}",
    "count prose.txt -t google-t5/t5-small",
    "count multilingual.txt -t google-bert/bert-base-uncased",
    "decode ids.bin",
    "decode ids.jsonl",
    "dump multilingual.jsonl --limit 5000000 -f tsv",
    "pack ids.bin --shuffle -f bin",
    "pack ids.bin --length 1024 -f npy",
]
CLOSE = [
    "score --logits logits.npy --targets targets.npy",
    "score --hidden hidden.npy --weights weights.npy --targets targets.npy",
    "eval --model openai-community/gpt2 --precision f32 short.txt",
    f"eval --model {SMOL} --window 1024 --precision f32 short.txt",
    f"eval --model {SMOL} --window 1024 --precision i16 short.txt",
]


def write_inputs(folder: Path, release: str) -> None:
    for name in "prose.txt", "prose.jsonl", "multilingual.txt", "multilingual.jsonl":
        (folder / name).symlink_to(corpus(name))
    texts = documents(corpus("prose.jsonl"))
    pyarrow.parquet.write_table(pyarrow.table({"text": texts}), folder / "prose.parquet", row_group_size=1000)
    with (folder / "prose.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    (folder / "files").mkdir()
    for number, text in enumerate(texts[:10_000]):
        (folder / f"files/{number}.txt").write_text(text)
    with corpus("prose.txt").open() as prose:
        (folder / "short.txt").write_text(prose.read(6000))
    subprocess.run(["zstd", "-q", corpus("prose.jsonl"), "-o", folder / "prose.jsonl.zst"], check=True)
    for name in "ids.bin", "ids.jsonl":
        subprocess.run([release, "encode", "-q", "prose.jsonl", "--eos", "-o", name], cwd=folder, check=True)
    random = np.random.default_rng(0)
    for name, shape in ("logits", (2048, 50257)), ("hidden", (2048, 768)), ("weights", (50257, 768)):
        np.save(folder / f"{name}.npy", random.standard_normal(shape, np.float32) / 4)
    np.save(folder / "targets.npy", random.integers(50257, size=2048))


def race(bench: Bench, line: str, release: str, folder: Path) -> None:
    words = [*shlex.split(line), "-q", "-j", str(bench.threads), *(["--json"] if line in CLOSE else [])]
    outputs = [folder / (name + ".bin" * ("megatron" in line)) for name in ("new", "old")]
    contestants = {
        name: process(["env", "-C", folder, binary, *words, "-o", name], fresh=[output], memory=False)
        for name, binary, output in zip(("new", "old"), (TESSERA, release), outputs, strict=True)
    }
    new, old = bench.race(line, contestants).values()
    if line in CLOSE:
        losses = [json.loads(output.read_text())["mean_nll"] for output in outputs]
        require(abs(losses[0] - losses[1]) < 1e-6, f"{line} gives the release's loss")
    else:
        require(filecmp.cmp(outputs[0], outputs[1], shallow=False), f"{line} gives the release's bytes")
    bench.goal(line, "the release's time", new.seconds / old.seconds, 1.1, at_most=True)
    for path in [*folder.glob("new*"), *folder.glob("old*")]:
        path.unlink()


def run(bench: Bench) -> None:
    if not (release := os.environ.get("TESSERA_RELEASE")):
        return print("skipped: needs an earlier build's binary in $TESSERA_RELEASE")
    folder = bench.scratch / "release"
    folder.mkdir()
    write_inputs(folder, release)
    for line in filter(bench.wants, EXACT + CLOSE):
        race(bench, line, release, folder)
