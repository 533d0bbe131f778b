"""Encoding beside gigatoken, fastokens, tiktoken and Hugging Face tokenizers."""

import filecmp
import itertools
import sys
from pathlib import Path

import references
from harness import (
    TESSERA,
    Bench,
    Command,
    Contestant,
    Result,
    Sample,
    corpus,
    process,
    public_data,
    require,
    self_timed,
)

CORPORA = ("prose", "code", "multilingual")
PEER_SCRIPT = Path(__file__).with_name("tokenizer_peers.py")

# The slower peers get this much of a corpus, and Tessera the same beside them.
BATCH_BYTES = 120_000_000
TOKENIZERS_BYTES = 10_000_000


class Races:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.gpt2_json = references.hub_file("openai-community/gpt2", "tokenizer.json")
        self.gpt2_ranks = references.write_r50k(bench.scratch)
        self.ours, self.theirs = bench.scratch / "ours.bin", bench.scratch / "theirs.bin"

    def encode(self, source: Path, tokenizer: Path | str = "gpt2", threads: int = 0) -> Contestant:
        command: Command = [TESSERA, "encode", "-q", "-t", tokenizer, source, "--no-eos", "-o", self.ours]
        return process([*command, "-j", threads or self.bench.threads], fresh=[self.ours])

    def peer(self, name: str, job: str, tokenizer: Path, source: Path | str, threads: int = 0) -> Contestant:
        threads = threads or self.bench.threads
        command: Command = [
            sys.executable,
            "-B",
            PEER_SCRIPT,
            name,
            job,
            tokenizer,
            source,
            self.theirs,
            threads,
        ]
        return process(command, {"RAYON_NUM_THREADS": str(threads)}, [self.theirs], memory=job != "hello")

    def race_files(
        self, title: str, contestants: dict[str, Contestant], rounds: int | None = None
    ) -> list[Result]:
        results = self.bench.race(title, contestants, rounds)
        require(filecmp.cmp(self.ours, self.theirs, shallow=False), f"{title}: the files are equal")
        return list(results.values())

    def against_gigatoken(self, name: str) -> None:
        title, source = f"GPT-2, {name} to .bin", corpus(name)
        if not self.bench.wants(title):
            return
        count = process([TESSERA, "count", "-q", "-j", self.bench.threads, source])
        contestants = {
            "tessera": self.encode(source),
            "gigatoken": self.peer("gigatoken", "encode", self.gpt2_ranks, source),
            "tessera count": count,
        }
        ours, theirs, counting = self.race_files(
            f"{title}, {source.stat().st_size / 1e6:.0f} MB", contestants
        )
        require(
            int(counting.output.split()[0]) == self.theirs.stat().st_size // 2,
            f"{title}: the counts are equal",
        )
        their_call = Result([Sample(float(sample.output)) for sample in theirs.samples])
        self.bench.goal(title, "gigatoken", theirs.seconds / ours.seconds, 2)
        self.bench.goal(
            f"GPT-2, count, {name}", "gigatoken's call alone", their_call.seconds / counting.seconds, 1
        )

    def on_one_thread(self, name: str) -> None:
        title, source = f"GPT-2, {name} to .bin, one thread", corpus(name)
        if not self.bench.wants(title) or self.bench.threads == 1:
            return
        contestants = {
            "tessera": self.encode(source, threads=1),
            "gigatoken": self.peer("gigatoken", "encode", self.gpt2_ranks, source, 1),
        }
        ours, theirs = self.race_files(title, contestants, rounds=min(self.bench.rounds, 3))
        self.bench.goal(title, "gigatoken", theirs.seconds / ours.seconds, 2)

    def with_rank_file(self, ranks: Path, name: str) -> None:
        title, source = f"{ranks.stem.removesuffix('_base')}, {name} to .bin", corpus(name)
        if not self.bench.wants(title):
            return
        contestants = {
            "tessera": self.encode(source, ranks),
            "gigatoken": self.peer("gigatoken", "encode", ranks, source),
        }
        ours, theirs = self.race_files(title, contestants)
        self.bench.goal(title, "gigatoken", theirs.seconds / ours.seconds, 1.5)

    def against_reference(self, peer: str, name: str, max_bytes: int, goal: float | None) -> None:
        title = f"GPT-2, {name} to .bin, beside {peer}"
        if not self.bench.wants(title):
            return
        sample = self.bench.scratch / "sample.jsonl"
        with corpus(name).open("rb") as whole:
            sample.write_bytes(b"".join(whole.readlines(max_bytes)))
        theirs = self.peer(peer, "encode", self.gpt2_ranks if peer == "tiktoken" else self.gpt2_json, sample)
        contestants = {"tessera": self.encode(sample), f"{peer}, its batch call": self_timed(theirs)}
        ours, call = self.race_files(f"{title}, {sample.stat().st_size / 1e6:.0f} MB", contestants)
        self.bench.goal(f"GPT-2, {name} to .bin", f"{peer}, batch call", call.seconds / ours.seconds, goal)

    def start_up(self) -> None:
        title = 'encode --text "Hello world"'
        if not self.bench.wants(title):
            return
        contestants = {"tessera": process([TESSERA, "encode", "--text", "Hello world"], memory=False)}
        for peer in "gigatoken", "tiktoken", "tokenizers":
            tokenizer = self.gpt2_json if peer == "tokenizers" else self.gpt2_ranks
            contestants[peer] = self.peer(peer, "hello", tokenizer, "Hello world")
        ours, *peers = self.bench.race(
            title, contestants, rounds=2 * self.bench.rounds + 1, warm_up=True
        ).values()
        require(all(peer.output == ours.output for peer in peers), f"{title}: the ids are equal")
        self.bench.goal(title, "the quickest peer", min(peer.seconds for peer in peers) / ours.seconds, 20)


def run(bench: Bench) -> None:
    races = Races(bench)
    for name, extension in itertools.product(CORPORA, ("txt", "jsonl")):
        races.against_gigatoken(f"{name}.{extension}")
    for encoding in "cl100k", "o200k":
        if ranks := public_data(f"tokenizers/{encoding}_base.tiktoken"):
            for name in "prose.txt", "code.jsonl", "multilingual.txt":
                races.with_rank_file(ranks, name)
    for name in CORPORA:
        races.on_one_thread(f"{name}.txt")
        races.against_reference("tiktoken", f"{name}.jsonl", BATCH_BYTES, 20)
        races.against_reference("fastokens", f"{name}.jsonl", BATCH_BYTES, None)
        races.against_reference("tokenizers", f"{name}.jsonl", TOKENIZERS_BYTES, None)
    races.start_up()
