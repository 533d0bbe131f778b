"""Each command on several threads against one thread. CI also runs this under ThreadSanitizer."""

import json
import random
import re
import string

import pytest
from sharded import write_corpus, write_head
from support import pyarrow, run, tessera
from test_conversations import random_conversations, write, write_tokenizer
from tiny_model import TinyModel

SMALL = "--chunk-bytes 2000"
LINES = [
    f"encode corpus --eos -f bin {SMALL}",
    f"count corpus --json --per-document - -o counts.json {SMALL}",
    f"stats corpus -t gpt2 -t model --json {SMALL}",
    f"dump corpus --limit 5000 -f tsv {SMALL}",
    f"encode chat.jsonl -t model -f jsonl {SMALL}",
    "decode ids.bin --batch-tokens 500",
    "grep tide ids.bin --json",
    "pack ids.bin --shuffle --length 64 -f bin",
    "pack ids.bin --fit --length 64 -f jsonl",
    "pack --mix 1:ids.bin --mix 2:more.bin -f bin",
    "eval --model model chat.jsonl --limit 20 --json",
    "eval --model model --baseline model chat.jsonl --limit 20 --precision i16 --json",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    write_corpus(folder / "corpus")
    write(folder / "chat.jsonl", [{"messages": messages} for messages in random_conversations(0, 200)])
    write_tokenizer(TinyModel(folder / "model", vocab_size=260, n_positions=128).folder)
    tessera("encode", "corpus", "--eos", "-o", "ids.bin", cwd=folder)
    tessera("encode", "corpus/d.jsonl", "--eos", "-o", "more.bin", cwd=folder)
    return folder


@pytest.mark.parametrize("line", LINES)
def test_threads_change_nothing(folder, line):
    alone = tessera(*line.split(), "-j", 1, cwd=folder)
    assert alone and tessera(*line.split(), "-j", 4, cwd=folder) == alone


def test_many_threads_share_their_merges_and_change_no_id(tmp_path):
    """The shared cache needs eight threads and 65,536 merges."""
    letters = random.Random(0).choices(string.ascii_lowercase + " " * 4, k=700_000)
    (tmp_path / "words.txt").write_text("".join(letters) * 2)
    words = "encode", tmp_path / "words.txt", "-f", "bin", *SMALL.split()
    assert tessera(*words, "-j", 16) == tessera(*words, "-j", 1)


def test_verbose_tells_the_time_of_the_serial_stages(folder):
    told = run("count", folder / "corpus", "-v", *SMALL.split()).stderr.decode()
    times = re.search(
        r"([\d.]+) s of work, ([\d.]+) s of it in serial stages, ([\d.]+) s in the longest", told
    )
    work, serial, longest = map(float, times.groups())
    assert work > serial >= longest


def test_threads_change_no_score(tmp_path):
    options, losses = write_head(tmp_path, vocabulary=3001)
    summary = tessera("score", *options, "--token-tile", 12, "--vocab-tile", 256, "--json", "-j", 4)
    assert json.loads(summary)["sum_nll"] == pytest.approx(losses.sum(), rel=1e-5)


def test_threads_change_no_parquet(folder):
    pyarrow()
    tessera("encode", "chat.jsonl", "-t", "model", *SMALL.split(), "-j", 4, "-o", "rows.parquet", cwd=folder)
    rows = tessera("encode", "chat.jsonl", "-t", "model", "-f", "jsonl", "-j", 1, cwd=folder)
    assert tessera("pack", "rows.parquet", "-f", "jsonl", "-j", 4, cwd=folder) == rows
