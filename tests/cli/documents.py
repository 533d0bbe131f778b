"""Texts that are hard on every format, and the check that an input gives their ids however it is divided."""

import random

from plain_gpt2 import id_lines
from support import run, tessera

BITS = ["the", " cat", " ", "\n", "\r\n", "\r", "\t", ",", ";", '"', '""', "\\", "#", "é", "日本", "🙂", "42"]


def random_texts(count, seed=1):
    choose = random.Random(seed)
    return ["".join(choose.choices(BITS, k=choose.choice([0, 1, 2, 9, 60]))) for _ in range(count)]


def check_reading(texts, *args, shards=(3,)):
    expected = id_lines(texts)
    for split in ("-j", 1), ("-j", 3, "--chunk-bytes", 50):
        result = run("encode", *args, *split)
        assert (result.stderr, result.stdout) == (b"", expected), split
    for count in shards:
        assert b"".join(tessera("encode", *args, "--shard", f"{i}/{count}") for i in range(count)) == expected


def warning_of(*args, **options):
    """The one warning of a run that succeeds."""
    result = run(*args, **options)
    lines = result.stderr.decode().splitlines()
    assert result.returncode == 0 and len(lines) == 1 and lines[0].startswith("tessera: warning: "), lines
    return lines[0]
