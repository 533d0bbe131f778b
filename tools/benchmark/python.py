"""The Python package beside its peers' calls, and beside the command."""

import json
import sys
import time
from functools import partial
from typing import Any

import numpy as np
import pyarrow
import pyarrow.json
import references
import tessera
from conversations import write_conversations
from harness import TESSERA, Bench, Command, Sample, call, corpus, process, require, self_timed
from tokenizing import BATCH_BYTES, CORPORA, PEER_SCRIPT

SHORT_TEXTS = {
    "two words": "Hello world",
    "a sentence": "The tide went out at noon, and by evening it was back.",
}
SHORT_CALLS = 20_000
CHAT_MEGABYTES = 20


def race_batch(bench: Bench, name: str) -> None:
    """Each call is the first of a new process, on a list of str: no cache has seen the texts."""
    title, sample = f"encode_batch, GPT-2, {name}", bench.scratch / "sample.jsonl"
    if not bench.wants(title):
        return
    with corpus(f"{name}.jsonl").open("rb") as whole:
        sample.write_bytes(b"".join(whole.readlines(BATCH_BYTES)))
    tokenizer = references.hub_file("openai-community/gpt2", "tokenizer.json")
    threads = {"RAYON_NUM_THREADS": str(bench.threads)}
    newer = {"PYTHONPATH": str(references.package_apart("tokenizers==1.0.1", "--no-deps"))}
    contestants = {}
    for peer, environment in {"tessera": {}, "gigatoken": threads, "tokenizers 1.0": threads | newer}.items():
        command: Command = [
            sys.executable,
            "-B",
            PEER_SCRIPT,
            peer,
            "batch",
            tokenizer,
            sample,
            "",
            bench.threads,
        ]
        contestants[peer] = self_timed(process(command, environment))
    results = bench.race(f"{title}, {sample.stat().st_size / 1e6:.0f} MB", contestants)
    ours = results.pop("tessera")
    require(all(peer.output == ours.output for peer in results.values()), f"{title}: the counts are equal")
    fastest = min(results, key=lambda peer: results[peer].seconds)
    bench.goal(title, fastest, results[fastest].seconds / ours.seconds, 2)


def race_column(bench: Bench) -> None:
    """Both map the same Arrow file. Each call has a new tokenizer, whose caches are empty."""
    title, table, output = (
        "encode_batch of an Arrow column",
        bench.scratch / "prose.arrow",
        bench.scratch / "prose.bin",
    )
    if not bench.wants(title):
        return
    with corpus("prose.jsonl").open("rb") as whole:
        lines = pyarrow.BufferReader(b"".join(whole.readlines(BATCH_BYTES)))
    texts = pyarrow.json.read_json(lines, pyarrow.json.ReadOptions(block_size=8 << 20)).select(["text"])
    with pyarrow.ipc.new_file(table, texts.schema) as writer:
        writer.write_table(texts)

    def encode() -> tessera.Batch:
        column = pyarrow.ipc.open_file(pyarrow.memory_map(str(table))).read_all()["text"]
        return tessera.Tokenizer(eos=True).encode_batch(column, threads=bench.threads)

    command: Command = [TESSERA, "encode", "-q", "-j", bench.threads, table, "--eos", "-o", output]
    contestants = {
        "encode_batch": call(encode),
        "tessera encode": process(command, fresh=[output], memory=False),
    }
    module, program = bench.race(f"{title}, {texts.nbytes / 1e6:.0f} MB", contestants, warm_up=True).values()
    require(np.array_equal(encode().ids, np.fromfile(output, np.uint16)), f"{title}: the ids are equal")
    bench.goal(title, "the command's time", module.seconds / program.seconds, 1.15, at_most=True)


def race_chats(bench: Bench) -> None:
    """From a list of conversations, with a newly loaded tokenizer. transformers makes masks only from
    generation tags, so both get TRL's template that has them."""
    title, source = "encode_chats, SmolLM2", bench.scratch / "some_chats.jsonl"
    if not bench.wants(title):
        return
    from transformers import PreTrainedTokenizerFast

    write_conversations(source, CHAT_MEGABYTES)
    chats = [json.loads(line)["messages"] for line in source.read_bytes().splitlines()]
    path = references.hub_file("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json")
    template = references.trl_template("smollm2_training")
    # AutoTokenizer would drop a step of SmolLM2's tokenizer.json.
    peer = PreTrainedTokenizerFast(tokenizer_file=str(path))
    made: dict[str, Any] = {}

    def encode() -> Sample:
        tokenizer, start = tessera.Tokenizer(path.parent), time.perf_counter()
        made["batch"] = tokenizer.encode_chats(chats, chat_template=template, threads=bench.threads)
        return Sample(time.perf_counter() - start)

    def apply() -> None:
        options = {"return_dict": True, "return_assistant_tokens_mask": True}
        made.update(peer.apply_chat_template(chats, chat_template=template.read_text(), **options))

    sized = f"{title}, {CHAT_MEGABYTES} MB"
    (ours,) = bench.race(sized, {"tessera": encode}).values()
    (theirs,) = bench.race(sized, {"transformers": call(apply)}, rounds=1).values()
    require(
        np.array_equal(made["batch"].ids, np.concatenate(made["input_ids"])), f"{title}: the ids are equal"
    )
    masks = np.concatenate(made["assistant_masks"])
    require(np.array_equal(made["batch"].trained, masks), f"{title}: the masks are equal")
    bench.goal(title, "apply_chat_template with masks", theirs.seconds / ours.seconds, 20)


def race_short(bench: Bench, name: str) -> None:
    title, text = f"encode, GPT-2, {name}", SHORT_TEXTS[name]
    if not bench.wants(title):
        return
    encoders = {
        "tessera": tessera.Tokenizer().encode,
        "tiktoken": references.tiktoken_encoding(references.write_r50k(bench.scratch)).encode_ordinary,
    }
    require(encoders["tessera"](text) == encoders["tiktoken"](text), f"{title}: the ids are equal")
    contestants = {
        peer: call(partial(lambda encode: sum(map(len, map(encode, [text] * SHORT_CALLS))), encode))
        for peer, encode in encoders.items()
    }
    ours, theirs = bench.race(f"{title}, {SHORT_CALLS:,} times", contestants, warm_up=True).values()
    bench.goal(title, "tiktoken's encode_ordinary", theirs.seconds / ours.seconds, 1)


def race_score(bench: Bench, title: str, **shapes: tuple[int, int]) -> None:
    if not bench.wants(title):
        return
    random = np.random.default_rng(0)
    arrays = {name: random.standard_normal(shape, np.float32) / 3 for name, shape in shapes.items()}
    targets = random.integers(0, 50257, len(next(iter(arrays.values()))))
    command = [TESSERA, "score", "--json", f"--threads={bench.threads}"]
    for name, array in [*arrays.items(), ("targets", targets)]:
        np.save(bench.scratch / f"{name}.npy", array)
        command.append(f"--{name}={bench.scratch / name}.npy")
    score = partial(tessera.score, **arrays, targets=targets, threads=bench.threads)  # type: ignore[arg-type]
    contestants = {"tessera.score": call(score), "tessera score": process(command, memory=False)}
    module, program = bench.race(title, contestants, warm_up=True).values()
    require(score() == json.loads(program.output), f"{title}: the summaries are equal")
    bench.goal(title, "the command's time", module.seconds / program.seconds, 1.1, at_most=True)


def run(bench: Bench) -> None:
    for name in CORPORA:
        race_batch(bench, name)
    race_column(bench)
    race_chats(bench)
    for name in SHORT_TEXTS:
        race_short(bench, name)
    race_score(bench, "score(hidden), 2,048 × 768 × 50,257", hidden=(2048, 768), weights=(50257, 768))
    race_score(bench, "score(logits), 2,048 × 50,257", logits=(2048, 50257))
