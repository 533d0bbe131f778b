"""Inputs and outputs that the tests of shards and of MPI ranks share."""

import gzip
import json
import random

import numpy as np
import pytest
from arrays import as_options, plain_nll
from support import tessera

WORDS = ["the", "tide", "went", "out", "Ærø", "潮", "12345", "\n", "boats,", "<b>"]


def write_corpus(folder):
    """Plain, empty and compressed files, with empty documents and one of over 32,768 tokens."""
    choose = random.Random(7)

    def records(*lengths):
        texts = (" ".join(choose.choices(WORDS, k=length)) for length in lengths)
        return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()

    folder.mkdir()
    (folder / "a.jsonl").write_bytes(records(*choose.choices([0, 1, 5, 300], k=200)))
    (folder / "b.jsonl").write_bytes(b"")
    (folder / "c.jsonl.gz").write_bytes(gzip.compress(records(0, 20000, 3, 0)))
    (folder / "d.jsonl").write_bytes(records(*choose.choices([0, 40], k=400)))
    return folder


def write_head(folder, vocabulary=301):
    """The options that score some hidden states, and each target's loss in float64."""
    generator = np.random.default_rng(3)
    hidden = generator.normal(size=(3, 37, 16)).astype("f4")
    weights = generator.normal(size=(vocabulary, 16)).astype("f4")
    targets = generator.integers(vocabulary, size=(3, 37))
    mask = generator.random((3, 37)) < 0.8
    losses = plain_nll(hidden.astype("f8") @ weights.T.astype("f8"), targets) * mask
    options = as_options(folder, hidden=hidden, weights=weights, targets=targets, mask=mask)
    return [*options, "--no-shift", "--precision", "f32"], losses


def shards(command, count, folder, *options, columns=1):
    """Runs every shard, and returns the files that they wrote, last first."""
    folder.mkdir(exist_ok=True)
    for row in range(count):
        for column in range(columns):
            grid = ["--vocab-shard", f"{column}/{columns}"] if columns > 1 else []
            output = [] if "-o" in options else ["-o", folder / "part-{shard}"]
            tessera(command, *options, "--shard", f"{row}/{count}", *grid, *output)
    return sorted(folder.iterdir(), reverse=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def agrees(summary):
    return pytest.approx(json.loads(summary), rel=1e-6)
