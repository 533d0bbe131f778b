"""Parts are checked whole, by `merge` and by --resume."""

import json
import os
import random

import pytest
from sharded import write_head
from support import SANITIZER, refused, run, tessera
from tiny_model import TinyModel


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choose = random.Random(1)
    lines = (" ".join(map(str, choose.choices(range(1000), k=20))) for _ in range(40000))
    (tmp_path / "text").write_text("\n".join(lines))
    (tmp_path / "parts").mkdir()
    return tmp_path


def command(name, folder):
    if name == "score":
        return ["score", *write_head(folder)[0]]
    if name == "eval":
        TinyModel(folder / "model")
        (folder / "ids").write_text("1 2 3\n4 5\n")
        return ["eval", "--model", "model", "--ids", "ids"]
    return [*name.split(), "text", "--lines", "--eos"]


@pytest.mark.parametrize(
    "name",
    [
        *(f"encode -f {each}" for each in ["ids", "jsonl", "bin", "npy", "llmc", "megatron"]),
        "encode -f npy --file-tokens 400000",
        "count",
        "score",
        "eval",
    ],
)
def test_a_byte_flipped_anywhere_is_caught(folder, name):
    tessera(*command(name, folder), "--shard", "0/1", "-o", "parts/p")
    files = sorted((folder / "parts").iterdir())
    tessera("merge", *files, "-o", "whole")
    choose = random.Random(name)
    for path in files:
        whole = path.read_bytes()
        edges = [at for at in (0, 8, 4095, 4096, len(whole) - 1) if at < len(whole)]
        for at in [*edges, *choose.choices(range(len(whole)), k=1 if SANITIZER else 12)]:
            with path.open("r+b", buffering=0) as file:
                os.pwrite(file.fileno(), bytes([whole[at] ^ 1 << choose.randrange(8)]), at)
                assert "parts/p" in refused("merge", *files, "-o", "merged"), (path, at)
                os.pwrite(file.fileno(), whole[at : at + 1], at)
    assert not list(folder.glob("merged*"))


def test_no_part_passes_for_one_of_version_1(folder):
    tessera("count", "text", "--shard", "0/1", "-o", "count")
    (folder / "count").write_bytes(b"TESSPART\1" + (folder / "count").read_bytes()[9:])
    assert "damaged" in refused("merge", "count")
    tessera("encode", "text", "--shard", "0/1", "-o", "p")
    manifest = folder / "p.manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 3', '"version": 1'))
    assert "damaged" in refused("merge", "p")


def test_a_manifest_may_be_saved_anew(folder):
    tessera("encode", "text", "--shard", "0/1", "-o", "p")
    manifest = folder / "p.manifest.json"
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()), sort_keys=True, indent=4), newline="\r\n"
    )
    assert tessera("merge", "p") == (folder / "p").read_bytes()


def test_zeros_inside_a_part_are_refused_and_redone(folder):
    words = ["encode", "text", "--dtype", "u32", "--shard", "0/1", "-o", "p.bin"]
    tessera(*words)
    whole = (folder / "p.bin").read_bytes()
    assert len(whole) > 3_000_000
    (folder / "p.bin").write_bytes(whole[:100_000] + bytes(65536) + whole[165_536:])
    assert "p.bin: changed since its manifest" in refused("merge", "p.bin", "-o", "train.bin")
    assert b"already done" not in run(*words, "--resume").stderr
    assert (folder / "p.bin").read_bytes() == whole
    assert b"already done" in run(*words, "--resume").stderr


@pytest.mark.parametrize("name", ["encode", "count"])
def test_content_decides_whether_an_input_changed_between_shards(folder, name):
    def parts_after(*shards):
        for shard in shards:
            tessera(name, "text", "--lines", "--shard", f"{shard}/2", "--resume", "-o", "parts/{shard}")
        return ["merge", *(folder / "parts").iterdir(), "-o", "out"]

    parts_after(0)
    os.utime("text", (1, 1))
    assert run(*parts_after(1)).stderr == b""
    with open("text", "r+b") as file:
        os.pwrite(file.fileno(), b"xy", 100_000)
    os.utime("text", (1, 1))
    assert "other inputs" in refused(*parts_after(1))
    assert run(*parts_after(0, 1)).stderr == b""


def test_times_decide_where_the_inputs_are_too_many_to_read(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for number in range(10_500):
        (corpus / f"{number:05}.txt").write_text("a")
    parts = [tmp_path / "0", tmp_path / "1"]
    for shard, part in enumerate(parts):
        os.utime(corpus / "00001.txt", (shard, shard))
        tessera("count", corpus, "--shard", f"{shard}/2", "-o", part)
    assert "--ignore-times" in refused("merge", *parts)
    assert tessera("merge", *parts, "--ignore-times").split()[-4] == b"10500"
