#!/usr/bin/python3 -B
"""Checks that two binaries give the same bytes at --precision f32 on this machine: same_bits.py OLD NEW

It runs 0.1.0's command lines, whole pages included, and larger arrays and models with each instruction set.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from inputs import TinyModel, save_safetensors
from running import command_lines, outputs_of, shell

RELEASE = Path(__file__).parent / "0.1.0"
OUTPUTS = "--precision f32 --json --per-document d.jsonl --debug-file t.jsonl"
LARGER = [
    f"score --weights wide.safetensors:weights wide.safetensors --shift --per-token t.npy {OUTPUTS}",
    "score --weights wide.safetensors:weights wide.safetensors --shift --precision f32 --per-token t.npy",
    f"score --weights wide.safetensors:half wide.safetensors --shift --softcap 9 --z-loss 0.1 {OUTPUTS}",
    f"score --logits wide.safetensors:rows --targets wide.safetensors:ids --label-smoothing 0.1 {OUTPUTS}",
    f"eval --model wide -t model long.txt {OUTPUTS}",
    f"eval --model wide -t model long.txt --stride 200 {OUTPUTS}",
    f"eval --model wide -t model choices.jsonl {OUTPUTS}",
]


def write_larger_inputs(folder):
    """These span several tiles and panels in each direction, and end in partial ones."""
    random = np.random.default_rng(1)
    weights = random.normal(0, 0.1, (5003, 1100)).astype("f4")
    save_safetensors(
        folder / "wide.safetensors",
        weights=weights,
        half=weights.astype("f2"),
        hidden=random.normal(size=(3, 211, 1100)).astype("f4"),
        labels=random.integers(5003, size=(3, 211)),
        rows=random.normal(0, 3, (70, 50257)).astype("f4"),
        ids=random.integers(50257, size=70),
    )
    TinyModel(folder / "wide", vocab_size=1500, n_positions=300, n_embd=320, n_head=5)
    (folder / "long.txt").write_bytes((folder / "story.txt").read_bytes() * 5)


old, new = sys.argv[1:]
lines = command_lines(RELEASE / "exact.sh")
lines += [line for line in command_lines(RELEASE / "close.sh") if "f32" in line or "merge" in line]
for level in "portable", "avx2", "avx512":
    if shell(f"TESSERA_CPU={level} tessera --version", old, ".").returncode == 0:
        lines += [f"TESSERA_CPU={level} tessera {line}" for line in LARGER]

differences = 0
with tempfile.TemporaryDirectory() as scratch:
    larger = shutil.copytree(RELEASE / "files", Path(scratch, "files"))
    write_larger_inputs(larger)
    for line in lines:
        files = larger if "wide" in line else RELEASE / "files"
        (before, wanted), (after, got) = outputs_of(line, old, files), outputs_of(line, new, files)
        names = [name for name in wanted | got if wanted.get(name) != got.get(name)]
        if names or before.returncode != after.returncode or (line.endswith(OUTPUTS) and after.returncode):
            differences += 1
            print(f"{line}\n  exit {before.returncode}, then {after.returncode}; these differ: {names}")
print(f"{differences} of {len(lines)} command lines differ.")
sys.exit(differences != 0)
