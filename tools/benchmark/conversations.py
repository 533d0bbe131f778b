"""Conversations to labelled Parquet, beside apply_chat_template under datasets.map."""

import json
import random
import sys
from pathlib import Path

import pyarrow.parquet
from harness import TESSERA, Bench, Command, corpus, process, public_data, require, self_timed
from references import hub_file, trl_template

MEGABYTES = 100


def write_conversations(path: Path, megabytes: float = MEGABYTES) -> None:
    """One to four exchanges each, of short questions and longer replies. No text repeats."""
    choose = random.Random(0)
    with corpus("prose.txt").open(encoding="utf-8") as prose, path.open("w", encoding="utf-8") as out:

        def says(role: str, most: int) -> dict[str, str]:
            text = prose.read(choose.randrange(most // 10, most))
            if not text:
                sys.exit("the prose corpus is too short")
            # transformers would turn the text of a special token into its id.
            return {"role": role, "content": text.strip().replace("<", "(")}

        while out.tell() < megabytes * 1e6:
            messages = [says("system", 200)] if choose.random() < 0.3 else []
            for _ in range(choose.randint(1, 4)):
                messages += [says("user", 400), says("assistant", 1600)]
            print(json.dumps({"messages": messages}, ensure_ascii=False), file=out)


def race(bench: Bench, title: str, tokenizer: Path, template: str) -> None:
    """transformers makes masks only from generation tags, so it gets TRL's template that has them."""
    source, ours, theirs = (bench.scratch / name for name in ("chat.jsonl", "ours.parquet", "theirs.parquet"))
    if not source.exists():
        write_conversations(source)
    tagged = trl_template(f"{template}_training")
    encode: Command = [
        TESSERA,
        "encode",
        "-q",
        "-j",
        bench.threads,
        "-t",
        tokenizer,
        source,
        "-o",
        ours,
        "--chat-template",
    ]
    peer: Command = [
        sys.executable,
        Path(__file__).with_name("conversations_peer.py"),
        tokenizer,
        tagged,
        source,
        theirs,
    ]
    contestants = {
        "tessera, the published template": process([*encode, trl_template(template)], fresh=[ours]),
        "tessera, with generation tags": process([*encode, tagged], fresh=[ours]),
    }
    results = bench.race(title, contestants).values()
    transformers = self_timed(process([*peer, bench.threads], fresh=[theirs]))
    (peers,) = bench.race(title, {"transformers": transformers}, rounds=1).values()
    tables = [pyarrow.parquet.read_table(path, columns=["input_ids", "labels"]) for path in (ours, theirs)]
    require(
        tables[0].cast(tables[1].schema).equals(tables[1]), f"{title} equals transformers' ids and labels"
    )
    bench.goal(title, "apply_chat_template", peers.seconds / max(result.seconds for result in results), 30)
    bench.goal(
        title, "resident memory", max(result.peak_mb or 0 for result in results), 400, " MB", at_most=True
    )


def run(bench: Bench) -> None:
    if bench.wants(title := f"{MEGABYTES} MB of conversations to Parquet, SmolLM2"):
        race(
            bench, title, hub_file("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json").parent, "smollm2"
        )
    title = f"{MEGABYTES} MB of conversations to Parquet, Qwen 3"
    if bench.wants(title) and (ranks := public_data("tokenizers/qwen.tiktoken")):
        process([sys.executable, Path(__file__).with_name("qwen_folder.py"), ranks, bench.scratch / "qwen"])()
        race(bench, title, bench.scratch / "qwen", "qwen3")
