"""Compares our ids with those of the references. Start it through tools/check/tokenizers."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import references
from harness import TESSERA, corpus, public_data
from references import Reference, hub_file

ATOMS = [
    *" " * 6, *"\n\n\r\t'''sStdAaZ12.;/-=<_\0\x1c", "  ", "    ", "the", " The", "ll", "RE", "4567", "##",
    *"éÉſǅʰдД猫の。🦉\u0301\u0323\ufe0f²½٣\u00a0\u3000\u0085\u180e\U00010d4a",
    *"\u1100\u1161\u11a8ﬁ\u2126\u32ff\u1df6", "[L]", "[R]", "[LR]",
    "<|endoftext|>", "<|endofprompt|>", "<s>", "<mask>", "<|padding|>", "|||IP_ADDRESS|||",
]  # fmt: skip
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@dataclass(frozen=True)
class Case:
    name: str
    options: list[str | Path]
    reference: Reference
    real: bool = True  # a published tokenizer, worth the long texts


def json_variants() -> Iterator[tuple[str, dict[str, Any]]]:
    """Changes to GPT-2's tokenizer.json that between them use every part that Tessera implements."""

    def steps(*before: dict[str, Any], prefix: bool = False, regex: bool = False) -> dict[str, Any]:
        last = {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True, "use_regex": regex}
        return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [*before, last]}}

    def split(
        regex: str, behavior: str = "Isolated", invert: bool = False, kind: str = "Regex"
    ) -> dict[str, Any]:
        return {"type": "Split", "pattern": {kind: regex}, "behavior": behavior, "invert": invert}

    def added(text: str, *flags: str) -> dict[str, Any]:
        names = ("single_word", "lstrip", "rstrip", "normalized", "special")
        return {"id": 50257, "content": text, **{name: name in flags for name in names}}

    def digits(individual: bool) -> dict[str, Any]:
        return {"type": "Digits", "individual_digits": individual}

    yield "Llama 3's pattern, ignore_merges", steps(split(LLAMA3)) | {"ignore_merges": True}
    yield "Qwen's pattern, NFC", steps(split(LLAMA3.replace("{1,3}", ""))) | {"normalizer": {"type": "NFC"}}
    yield "prefix space, NFKC", steps(prefix=True, regex=True) | {"normalizer": {"type": "NFKC"}}
    yield "single digits", steps(digits(True), regex=True)
    yield "digit runs, prefix space", steps(digits(False), prefix=True, regex=True)
    yield (
        "three splits",
        steps(split(r"\p{N}{1,3}"), split("[一-龥\u3040-ゟ]+"), split(r" ?[\p{P}\p{S}]+|\s+$|\d")),
    )
    yield (
        "inverted",
        steps(split(r"\p{Lu}?\P{Lu}{1,4}", "Removed", True), split(r"[^\W_]+", "Contiguous", True)),
    )
    yield (
        "delimiters",
        steps(split(" ", "MergedWithNext", kind="String"), split("[.;=]", "MergedWithPrevious")),
    )
    tokens = [
        added("[L]", "lstrip"), added("[R]", "rstrip", "normalized"),
        added("[LR]", "lstrip", "rstrip", "special"),
        added("<s>", "special"), added("s>a"), added("e\u0301", "normalized"),
        added("the"), added("the The"),
    ]  # fmt: skip
    yield "added tokens", {"added_tokens": tokens, "normalizer": {"type": "NFC"}}


def cases(scratch: Path) -> Iterator[Case]:
    def json_cases(name: str, given: str | Path, path: Path, real: bool = True) -> Iterator[Case]:
        yield Case(name, ["-t", given], references.with_tokenizers(path), real)
        if '"special": true' in path.read_text().replace('":t', '": t'):
            special = references.with_tokenizers(path, True)
            yield Case(f"{name}, special", ["-t", given, "--allow-special"], special, False)

    r50k = references.write_r50k(scratch)
    yield Case("gpt2", [], references.with_tiktoken(references.tiktoken_encoding(r50k)))
    shared = [public_data(f"tokenizers/{name}_base.tiktoken") for name in ("p50k", "cl100k", "o200k")]
    for path in filter(None, [r50k, *shared]):
        encoding = references.tiktoken_encoding(path)
        yield Case(path.name, ["-t", path], references.with_tiktoken(encoding), path != r50k)
        special = references.with_tiktoken(encoding, True)
        yield Case(f"{path.name}, special", ["-t", path, "--allow-special"], special, False)
    pattern = r"\w+|\d{2}|[^\s\w]|\s$"
    encoding = references.tiktoken_encoding(r50k, pattern)
    yield Case("--pattern", ["-t", r50k, "--pattern", pattern], references.with_tiktoken(encoding), False)

    if neox := public_data("tokenizers/gpt-neox-tokenizer.json"):
        yield from json_cases(neox.name, neox, neox)
    roberta = hub_file("FacebookAI/roberta-base", "tokenizer.json")
    yield from json_cases("roberta-base", "FacebookAI/roberta-base", roberta)
    if dictionary := public_data("tokenizers/roberta-dict.txt"):
        yield Case(dictionary.name, ["--dict", dictionary], references.with_tokenizers(roberta))
    (scratch / "pair").mkdir()
    for source, target in (("vocab.json", "encoder.json"), ("merges.txt", "vocab.bpe")):
        shutil.copy(roberta.parent / source, scratch / "pair" / target)
    yield Case(
        "encoder.json and vocab.bpe", ["-t", scratch / "pair"], references.with_tokenizers(roberta), False
    )

    models = [
        public_data("tokenizers/mistral-v1.model"),
        hub_file("google-t5/t5-small", "spiece.model"),
        hub_file("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
    ]
    for path in filter(None, models):
        yield Case(path.name, ["-t", path], references.with_sentencepiece(path))

    for name, changes in json_variants():
        file = json.loads(hub_file("openai-community/gpt2", "tokenizer.json").read_text())
        if changes.pop("ignore_merges", False):
            file["model"] |= {
                "ignore_merges": True,
                "merges": [m.split(" ") for m in file["model"]["merges"][:900]],
            }
        (scratch / "variant.json").write_text(json.dumps(file | changes))
        yield from json_cases(name, scratch / "variant.json", scratch / "variant.json", False)


def tricky_texts() -> list[str]:
    chooser = random.Random(1)
    return ["".join(chooser.choices(ATOMS, k=chooser.randrange(40))) for _ in range(3000)]


def scalar_texts() -> list[str]:
    """Every Unicode scalar value on each side of a letter, a digit, a space and an apostrophe."""
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    return [
        "".join(f"a{c}a1{c}1 {c} '{c}'s\n" for c in characters[at : at + 256])
        for at in range(0, len(characters), 256)
    ]


def long_texts(megabytes: float) -> Iterator[tuple[str, list[str]]]:
    for name in ("wikitext2-test.txt", "tinyshakespeare.txt", "lambada-test.jsonl"):
        if path := public_data(f"text/{name}"):
            text = path.read_text()
            yield (
                name,
                [json.loads(line)["text"] for line in text.splitlines()] if "jsonl" in name else [text],
            )
    for name in ("prose", "code", "multilingual"):
        path = corpus(f"{name}.jsonl")
        chooser, share = random.Random(2), megabytes * 1e6 / path.stat().st_size
        with path.open("rb") as lines:
            yield name, [json.loads(line)["text"] for line in lines if chooser.random() < share]


def agrees(case: Case, name: str, texts: list[str], scratch: Path) -> bool:
    records, output = scratch / "texts.jsonl", scratch / "ids.txt"
    with records.open("w") as out:
        out.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    subprocess.run([TESSERA, "encode", "-q", *case.options, records, "-o", output], check=True)
    tokens = 0
    with output.open() as lines:
        for text, line in zip(texts, lines, strict=True):
            ours, theirs = list(map(int, line.split())), case.reference([text])[0]
            if ours != theirs:
                at = len(os.path.commonprefix([ours, theirs]))  # type: ignore[type-var, unused-ignore]
                print(f"DIFFERENT {case.name}, {name}: {text[:200]!r}")
                print(f"          from token {at}: {ours[at:][:6]} for {theirs[at:][:6]}")
                return False
            tokens += len(ours)
    print(f"equal     {case.name}, {name}: {tokens:,} tokens", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/tokenizers", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="short, tricky texts only")
    parser.add_argument("--megabytes", type=float, default=20, help="of each corpus (default: 20)")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help='just the checks whose "tokenizer, text" matches'
    )
    args = parser.parse_args()
    texts = {"tricky text": tricky_texts()}
    if not args.quick:
        texts |= {"every scalar value": scalar_texts(), **dict(long_texts(args.megabytes))}
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            agrees(case, name, documents, Path(scratch))
            for case in cases(Path(scratch))
            for name, documents in texts.items()
            if (case.real or name == "tricky text") and re.search(args.only, f"{case.name}, {name}")
        ]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
