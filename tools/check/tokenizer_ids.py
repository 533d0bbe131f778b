"""Compares our ids and decoded text with those of the references."""

# needs: gguf

import argparse
import filecmp
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import references
from gguf_vocabulary import GGUF_SOURCES, write_gguf
from harness import TESSERA, corpus, public_data
from published import LLAMA3, QWEN35, Published, all_published, of_json
from references import Reference, hub_file

ATOMS = [
    *" " * 6, *"\n\n\r\t'''sStdAaZ12.;/-=<_\0\x1c", "  ", "    ", "the", " The", "ll", "RE", "4567", "##",
    *"éÉſǅʰдД猫の。🦉\u0301\u0323\ufe0f²½٣\u00a0\u3000\u0085\u180e\U00010d4a",
    *"\u1100\u1161\u11a8ﬁ\u2126\u32ff\u1df6", "[L]", "[R]", "[LR]",
    "<|endoftext|>", "<|endofprompt|>", "<s>", "<mask>", "<|padding|>", "|||IP_ADDRESS|||",
    *"⺀〇々・\u3099\u9fa6\u200d\u212a▁İ$!\U00011de0", "</s>", "e\u0323", "[INST]", "[MASK]",
    "<|eot_id|>", "<|image|>", "<think>",
]  # fmt: skip
# Patterns whose meaning differs between engines. Each must give its reference's ids in both dialects.
PATTERNS = [
    r"\w+|\d{2}|[^\s\w]|\s$", r"\p{Han}+|\p{Cyrillic}|\P{L}\b", r"\p{N}{,3}[a-z]|\h+|[\w&&[^a-z]]{2}",
    r"(?m)^.|.$|a.", r"(?i)s|k|'[dt]|\B\W", r"[\P{Lu}&&\p{L}]+?t|(.)\1|(?<=\s)\S|\x{3000}|\u00e9",
]  # fmt: skip

# Threads and chunk sizes. The first run is compared with the reference, and the others with the first.
SHORT_RUNS = ["-j 1", "-j 2 --chunk-bytes 1", "-j 3 --chunk-bytes 23"]
LONG_RUNS = ["-j 1", "-j 2", "-j 3 --chunk-bytes 1000"]


@dataclass(frozen=True)
class Case:
    name: str
    options: list[str | Path]
    reference: Callable[[], Reference]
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
    yield "Qwen 3.5's pattern, NFC", steps(split(QWEN35)) | {"normalizer": {"type": "NFC"}}
    for number, pattern in enumerate(PATTERNS):
        # The prefix space shows where each piece starts.
        yield f"Oniguruma pattern {number}", steps(split(pattern), prefix=True)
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
        added("<s>", "special"), added("s>a"), added("\u1eb9", "normalized"),
        added("the"), added("the The"),
    ]  # fmt: skip
    yield "added tokens", {"added_tokens": tokens, "normalizer": {"type": "NFC"}}


def published_cases(tokenizer: Published, real: bool = True) -> Iterator[Case]:
    """Hugging Face's Unigram finds special tokens by itself, so the long texts go with --allow-special."""
    options: list[str | Path] = ["-t", tokenizer.path]
    if tokenizer.with_special:
        yield Case(f"{tokenizer.name}, special", [*options, "--allow-special"], tokenizer.with_special, real)
    if tokenizer.name not in ("T5", "XLM-R"):
        yield Case(tokenizer.name, options, tokenizer.reference, real and not tokenizer.with_special)


def cases(scratch: Path) -> Iterator[Case]:
    r50k = references.write_r50k(scratch)

    def with_pattern(pattern: str | None = None) -> Callable[[], Reference]:
        return lambda: references.with_tiktoken(references.tiktoken_encoding(r50k, pattern))

    yield Case("built in", [], with_pattern())
    yield Case("r50k", ["-t", r50k], with_pattern(), False)
    for number, pattern in enumerate([*PATTERNS, QWEN35]):
        yield Case(
            f"tiktoken pattern {number}", ["-t", r50k, "--pattern", pattern], with_pattern(pattern), False
        )
    for tokenizer in all_published():
        yield from published_cases(tokenizer, tokenizer.name != "GPT-2")
        if tokenizer.name in GGUF_SOURCES:
            path = write_gguf(tokenizer, scratch / "vocabulary.gguf")
            yield Case(f"{tokenizer.name} as GGUF", ["-t", path], tokenizer.reference, False)

    roberta = hub_file("FacebookAI/roberta-base", "tokenizer.json")
    reference = partial(references.with_tokenizers, roberta)
    if dictionary := public_data("tokenizers/roberta-dict.txt"):
        yield Case(dictionary.name, ["--dict", dictionary], reference, False)
    (scratch / "pair").mkdir()
    for source, target in (("vocab.json", "encoder.json"), ("merges.txt", "vocab.bpe")):
        shutil.copy(roberta.parent / source, scratch / "pair" / target)
    yield Case("encoder.json and vocab.bpe", ["-t", scratch / "pair"], reference, False)

    gpt2 = json.loads(hub_file("openai-community/gpt2", "tokenizer.json").read_text())
    for name, changes in json_variants():
        if changes.pop("ignore_merges", False):
            merges = [merge.split(" ") for merge in gpt2["model"]["merges"][:900]]
            changes["model"] = gpt2["model"] | {"ignore_merges": True, "merges": merges}
        (scratch / "variant.json").write_text(json.dumps(gpt2 | changes))
        variant = of_json(name, scratch / "variant.json")
        if "added_tokens" in changes:
            yield from published_cases(variant, False)
        else:
            yield Case(name, ["-t", variant.path], variant.reference, False)


def tricky_texts() -> list[str]:
    chooser = random.Random(1)
    return ["".join(chooser.choices(ATOMS, k=chooser.randrange(40))) for _ in range(1500)]


def scalar_texts() -> list[str]:
    """Every Unicode scalar value on each side of a letter, a digit, a space and an apostrophe.

    Past the first two planes nearly all are ideographs or unassigned, so those get one place each.
    """

    def in_context(code: int) -> str:
        c = chr(code)
        return f"a{c}a1{c}1 {c} '{c}'s\n" if code < 0x20000 or code >> 12 == 0xE0 else f"a{c} "

    codes = [code for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    return ["".join(map(in_context, codes[at : at + 256])) for at in range(0, len(codes), 256)]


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


def difference(ours: Sequence[Any], theirs: Sequence[Any]) -> str:
    at = next(
        (i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b), min(len(ours), len(theirs))
    )
    return f"from {at}, after {ours[max(at - 6, 0) : at]!r}: {ours[at:][:6]!r} for {theirs[at:][:6]!r}"


def first_fault(
    case: Case, reference: Reference, texts: list[str], runs: list[str], scratch: Path
) -> str | None:
    def run(command: str, source: str, output: str, options: str) -> Path:
        words = [
            TESSERA,
            command,
            "-q",
            *case.options,
            *options.split(),
            scratch / source,
            "-o",
            scratch / output,
        ]
        subprocess.run(words, check=True)
        return scratch / output

    with (scratch / "texts.jsonl").open("w") as out:
        out.writelines(json.dumps({"text": text}) + "\n" for text in texts)
    encoded = run("encode", "texts.jsonl", "first.ids", runs[0])
    for options in runs[1:]:
        if not filecmp.cmp(encoded, run("encode", "texts.jsonl", "other.ids", options), shallow=False):
            return f"other ids with {options}"

    decoded = []
    with encoded.open() as lines:
        for text, line in zip(texts, lines, strict=True):
            ours, theirs = list(map(int, line.split())), reference.encode(text)
            if ours != theirs:
                return f"ids of {text[:200]!r} {difference(ours, theirs)}"
            decoded.append(reference.decode(theirs))
    with run("decode", "first.ids", "decoded.jsonl", "--jsonl").open("rb") as records:
        for record, expected in zip(records, decoded, strict=True):
            if (text := json.loads(record)["text"]) != expected:
                return f"decoded text {difference(text, expected)}"
    return None


def check(case: Case, texts: dict[str, list[str]], only: str, scratch: Path) -> Iterator[bool]:
    load = cache(case.reference)
    for name, documents in texts.items():
        is_short = name == "tricky text"
        if (case.real or is_short) and re.search(only, title := f"{case.name}, {name}"):
            fault = first_fault(case, load(), documents, SHORT_RUNS if is_short else LONG_RUNS, scratch)
            print(f"DIFFERENT {title}: {fault}" if fault else f"equal     {title}", flush=True)
            yield fault is None


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/run tokenizer_ids", description=__doc__)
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
            result for case in cases(Path(scratch)) for result in check(case, texts, args.only, Path(scratch))
        ]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
