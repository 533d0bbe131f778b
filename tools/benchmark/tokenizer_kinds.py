"""The whole `count` process, with each kind of tokenizer, beside the fastest peer's call alone."""

import functools
import subprocess
import sys
from pathlib import Path

import references
from harness import CACHE, TESSERA, Bench, Command, Contestant, corpus, process, require, self_timed
from published import Published, all_published
from tokenizing import PEER_SCRIPT

ROWS = (
    "GPT-2", "o200k", "Llama 3", "Qwen", "SmolLM2", "GPT-NeoX", "DeepSeek", "Tekken",
    "Llama 2 JSON", "Llama 2 .model", "T5", "XLM-R", "BERT",
)  # fmt: skip


def as_json(tokenizer: Published) -> Path:
    """The tokenizer.json that the peers read. transformers converts one from ranks, once."""
    if tokenizer.path.suffix == ".model" and not tokenizer.encoding:
        return tokenizer.path.with_name(f"{tokenizer.path.stem}-tokenizer.json")
    if not tokenizer.encoding:
        return tokenizer.path
    path = CACHE / "converted" / f"{tokenizer.name}.json"
    if not path.exists():
        from transformers.convert_slow_tokenizer import TikTokenConverter

        path.parent.mkdir(exist_ok=True)
        encoding = tokenizer.encoding()
        ranks = references.write_ranks(path.with_suffix(".tiktoken"), encoding._mergeable_ranks)
        TikTokenConverter(str(ranks), encoding._pat_str, extra_special_tokens=[]).converted().save(str(path))
    return path


def command(peer: str, job: str, path: Path, text: Path | str, threads: int) -> Command:
    return [sys.executable, "-B", PEER_SCRIPT, peer, job, path, text, "", threads]


@functools.cache
def loads(peer: str, path: Path) -> bool:
    tried = subprocess.run(list(map(str, command(peer, "hello", path, "a", 1))), capture_output=True)
    require(b"ModuleNotFoundError" not in tried.stderr, f"{peer} is installed")
    return tried.returncode == 0


def peers(bench: Bench, tokenizer: Published, source: Path) -> dict[str, Contestant]:
    json = as_json(tokenizer)
    paths = {
        "tokenizers 1.0": json,
        "gigatoken": tokenizer.path if tokenizer.name in ("o200k", "Llama 2 .model") else json,
        "snaptokens": json,
    }
    found = {}
    for peer, path in paths.items():
        environment = {"RAYON_NUM_THREADS": str(bench.threads)}
        if peer == "tokenizers 1.0":
            environment["PYTHONPATH"] = str(references.package_apart("tokenizers==1.0.1", "--no-deps"))
        elif not loads(peer, path):
            print(f"\nskipped: {peer} does not load {tokenizer.name}")
            continue
        words = command(peer, "count", path, source, bench.threads)
        found[f"{peer}, its call"] = self_timed(process(words, environment))
    return found


def race(bench: Bench, tokenizer: Published, text: str) -> None:
    title, source = f"count, {tokenizer.name}, {text}", corpus(f"{text}.jsonl")
    if not bench.wants(title):
        return
    # The peers find the special tokens of a tokenizer.json, and those that we converted have none.
    given = "gpt2" if tokenizer.name == "GPT-2" else tokenizer.path
    special = ["--allow-special"] if tokenizer.path.suffix == ".json" and not tokenizer.encoding else []
    contestants = {
        "tessera": process([TESSERA, "count", "-q", "-j", bench.threads, "-t", given, *special, source])
    }
    contestants |= peers(bench, tokenizer, source)
    results = bench.race(f"{title}, {source.stat().st_size / 1e6:.0f} MB", contestants, rounds=1)
    if bench.rounds > 1:
        # Only the peers that are near the lead run again.
        lead = min(result.seconds for name, result in results.items() if name != "tessera")
        near = {
            name: contestants[name]
            for name in results
            if name == "tessera" or results[name].seconds < 1.25 * lead
        }
        for name, result in bench.race(f"{title}, again", near, rounds=bench.rounds - 1).items():
            results[name].samples.extend(result.samples)
    ours = results.pop("tessera")
    tokens = int(ours.output.split()[0])
    for peer, result in results.items():
        # tools/check/run tokenizer_ids holds us to the references. The peers stray from them a little.
        if surplus := int(result.output) - tokens:
            print(f"  {peer} gives {surplus:+,} tokens, of {tokens:,}")
        require(abs(surplus) <= tokens / 100, f"{title}: the counts are within 1%")
    fastest = min(results, key=lambda peer: results[peer].seconds)
    bench.goal(title, fastest, results[fastest].seconds / ours.seconds, 2.7)


def check_memory(bench: Bench, tokenizers: list[Published]) -> None:
    title, source = "count, memory for 1 GB in one document", bench.scratch / "one-document.txt"
    if not bench.wants(title):
        return
    with source.open("wb") as file:
        file.writelines([corpus("prose.txt").read_bytes()] * 9)
    contestants = {
        each.name: process([TESSERA, "count", "-q", "-j", bench.threads, "-t", each.path, source])
        for each in tokenizers
    }
    peak = max(result.peak_mb or 0 for result in bench.race(title, contestants, rounds=1).values())
    bench.goal(title, "the most of any tokenizer", peak, 256, " MB", at_most=True)
    source.unlink()


def run(bench: Bench) -> None:
    at_hand = {tokenizer.name: tokenizer for tokenizer in all_published()}
    tokenizers = [at_hand[row] for row in ROWS if row in at_hand]
    for tokenizer in tokenizers:
        for name in "prose", "multilingual":
            race(bench, tokenizer, name)
    check_memory(bench, tokenizers)
