"""Compares our ids with those that llama.cpp's tests expect, for each of its test vocabularies.
A vocabulary that comes with no cases must load, unless it is Aquila's, which names no pre-tokenizer."""

import json
import subprocess
import sys
from pathlib import Path

from harness import TESSERA
from references import llama_cpp_source

SEPARATOR = "\n__ggml_vocab_test__\n"


def cases_of(vocabulary: Path) -> list[tuple[str, list[str]]]:
    if not Path(f"{vocabulary}.inp").exists():
        return []
    cases = Path(f"{vocabulary}.inp").read_bytes().decode()
    texts = cases.removesuffix(SEPARATOR).split(SEPARATOR)
    return list(zip(texts, map(str.split, Path(f"{vocabulary}.out").read_text().splitlines()), strict=True))


def passes(vocabulary: Path) -> bool:
    cases = cases_of(vocabulary)
    records = "".join(json.dumps({"text": text}) + "\n" for text, _ in cases)
    ours = subprocess.run(
        [TESSERA, "encode", "-t", vocabulary, "--jsonl"], input=records, capture_output=True, text=True
    )
    if ours.returncode != 0:
        print(ours.stderr, end="")
        return "aquila" in vocabulary.name and "names no pre-tokenizer" in ours.stderr
    lines = ours.stdout.splitlines()
    wrong = [text for (text, ids), line in zip(cases, lines, strict=True) if line.split() != ids]
    print(f"{vocabulary.name}: {len(wrong)} of {len(cases)} cases differ", *map(repr, wrong[:3]))
    return not wrong


if __name__ == "__main__":
    results = [passes(path) for path in sorted(llama_cpp_source().glob("models/ggml-vocab-*.gguf"))]
    sys.exit(not results or not all(results))
